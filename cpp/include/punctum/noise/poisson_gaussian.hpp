// The score of a Poisson count with Gaussian read noise: E[count | reading] / mean - 1.
#pragma once

#include "punctum/engine/scalar.hpp"

namespace punctum {

/// Where neighbouring counts blur together, or are huge, the saddle point replaces the sum over counts.
template <class T>
Mask<T> is_smooth(const T& reading, const T& variance) {
    constexpr float kBlurringVariance = 2.5f * 2.5f;  // the sum would need more terms than it is given
    constexpr int kHugeCount = 300;  // the mean changes so little from count to count that the saddle point will do
    return variance >= T(kBlurringVariance) || reading > kHugeCount;
}

/// The likeliest count behind a reading, by three steps of Newton's method in the logarithm of count over mean.
template <class T>
T likeliest_count(const T& reading, const T& mean, const T& variance) {
    const T half = select(is_smooth(reading, variance), T(0), T(0.5f));
    const T target = reading + half;
    T count = max(reading, mean) + T(0.5f);
    T logarithm = log_ratio(count, mean);
    const auto improve = [&] {
        const T step = (variance * logarithm + count - target) * reciprocal(variance + count);
        logarithm -= step;
        return step;
    };
    for (int i = 0; i < 2; ++i) {
        improve();
        count = mean * exp(logarithm);
    }
    // The last step is short, so a cubic stands for its exponential.
    const T last = min(improve(), T(1));
    return count * (1 - last * (1 - last * (T(0.5f) - last * T(1.0 / 6))));
}

/// The score, given the `count` that likeliest_count found.
template <class T>
T poisson_gaussian_score(const T& reading, const T& mean, const T& variance, const T& count) {
    constexpr int kMaxTerms = 16;             // on each side of the peak
    constexpr float kNegligibleTerm = 2e-3f;  // as a share of the peak's; less is more exact, and slower
    const Mask<T> is_blurred = is_smooth(reading, variance);
    T expected(0);
    if (any(is_blurred)) {
        const T per_spread = reciprocal(count + variance);
        expected = count * (1 - T(0.5f) * variance * per_spread * per_spread);
    }
    if (any(!is_blurred)) {
        const T peak = max(round(count - T(0.5f)), T(0));
        const T sharpness = reciprocal(variance);
        const T fall = exp(-sharpness);
        const T lead = (reading - peak) * sharpness;
        T up = mean * exp(min(lead - T(0.5f) * sharpness, T(kLargestExponent)));
        T down = reciprocal(mean) * exp(min(-lead - T(0.5f) * sharpness, T(kLargestExponent)));
        T above(1);
        T below(1);
        T total(1);
        T moment(0);
        // The sum goes outwards from the peak, until the terms no longer count.
        Mask<T> is_open = !is_blurred;
        for (int j = 1; j < kMaxTerms && any(is_open); ++j, up *= fall, down *= fall) {
            above = select(is_open, above * (up * rough_reciprocal(peak + T(j))), T(0));
            below = select(is_open, below * (down * (peak - T(j - 1))), T(0));
            total += above + below;
            moment += T(j) * (above - below);
            is_open = above + below > T(kNegligibleTerm) * min(mean, T(1));
        }
        expected = select(is_blurred, expected, peak + moment * reciprocal(total));
    }
    return expected * reciprocal(mean) - 1;
}

}  // namespace punctum
