// The score of a Poisson count with Gaussian read noise: E[count | reading] / mean - 1.
#pragma once

#include "punctum/scalar.hpp"

namespace punctum {

template <class T>
T poisson_gaussian_score(const T& reading, const T& mean, const T& variance) {
    // Where neighbouring counts blur together, or are huge, the saddle point replaces the sum over counts.
    const Mask<T> smooth = variance >= T(6.25f) || reading > 300;

    // Newton's method for the likeliest count, in its logarithm over the mean.
    const T half = select(smooth, T(0), T(0.5f)), target = reading + half;
    T count = max(reading, mean) + T(0.5f), logarithm = log_ratio(count, mean);
    const auto improve = [&] {
        const T step = (variance * logarithm + count - target) * reciprocal(variance + count);
        return logarithm -= step, step;
    };
    for (int i = 0; i < 2; ++i) improve(), count = mean * exp(logarithm);
    const T last = min(improve(), T(1));
    count *= 1 - last * (1 - last * (T(0.5f) - last * T(1.0 / 6)));

    T expected(0);
    if (any(smooth)) {
        const T per_spread = reciprocal(count + variance);
        expected = count * (1 - T(0.5f) * variance * per_spread * per_spread);
    }
    if (any(!smooth)) {
        const T peak = max(round(count - T(0.5f)), T(0)), sharpness = reciprocal(variance), fall = exp(-sharpness);
        const T lead = (reading - peak) * sharpness, reach = select(smooth, T(-1), 16 * variance);
        T up = mean * exp(min(lead - T(0.5f) * sharpness, T(40))), above(1), total(1), moment(0);
        T down = reciprocal(mean) * exp(min(-lead - T(0.5f) * sharpness, T(40))), below(1);
        for (T j(0); any(j * j <= reach); up *= fall, down *= fall) {
            above = select(j * j <= reach, above * up * rough_reciprocal(peak + j + 1), T(0));
            below = select(j * j <= reach, below * (down * (peak - j)), T(0));
            j += T(1), total += above + below, moment += j * (above - below);
        }
        expected = select(smooth, expected, peak + moment * reciprocal(total));
    }
    return expected * reciprocal(mean) - 1;
}

}  // namespace punctum
