// The score of a Poisson count with Gaussian read noise: E[count | reading] / mean - 1.
#pragma once

#include "punctum/engine/scalar.hpp"

namespace punctum {

/// Where neighbouring counts blur together, or are huge, the saddle point replaces the sum over counts.
template <class T>
Mask<T> is_smooth(const T& reading, const T& variance) {
    return variance >= T(6.25f) || reading > 300;
}

/// By Newton's method, in the count's logarithm over the mean.
template <class T>
T likeliest_count(const T& reading, const T& mean, const T& variance) {
    const T half = select(is_smooth(reading, variance), T(0), T(0.5f)), target = reading + half;
    T count = max(reading, mean) + T(0.5f), logarithm = log_ratio(count, mean);
    const auto improve = [&] {
        const T step = (variance * logarithm + count - target) * reciprocal(variance + count);
        return logarithm -= step, step;
    };
    for (int i = 0; i < 2; ++i) improve(), count = mean * exp(logarithm);
    const T last = min(improve(), T(1));
    return count * (1 - last * (1 - last * (T(0.5f) - last * T(1.0 / 6))));
}

template <class T>
T poisson_gaussian_score(const T& reading, const T& mean, const T& variance, const T& count) {
    const Mask<T> smooth = is_smooth(reading, variance);
    T expected(0);
    if (any(smooth)) {
        const T per_spread = reciprocal(count + variance);
        expected = count * (1 - T(0.5f) * variance * per_spread * per_spread);
    }
    if (any(!smooth)) {
        const T peak = max(round(count - T(0.5f)), T(0)), sharpness = reciprocal(variance), fall = exp(-sharpness);
        const T lead = (reading - peak) * sharpness;
        T up = mean * exp(min(lead - T(0.5f) * sharpness, T(40))), above(1), total(1), moment(0);
        T down = reciprocal(mean) * exp(min(-lead - T(0.5f) * sharpness, T(40))), below(1);
        // Outwards from the peak, until the terms no longer count.
        Mask<T> open = !smooth;
        for (int j = 1; j < 16 && any(open); ++j, up *= fall, down *= fall) {
            above = select(open, above * (up * rough_reciprocal(peak + T(j))), T(0));
            below = select(open, below * (down * (peak - T(j - 1))), T(0));
            total += above + below, moment += T(j) * (above - below);
            open = above + below > T(2e-3f) * min(mean, T(1));
        }
        expected = select(smooth, expected, peak + moment * reciprocal(total));
    }
    return expected * reciprocal(mean) - 1;
}

}  // namespace punctum
