// The shifted Poisson law, which is the default and gives every fit its p-value.
//
// (reading + shift) / excess is taken as a Poisson count. With no shift and no excess this is the Poisson law itself;
// a shift stands in for read noise, and an excess of 2 for the multiplication register of an EMCCD.
#pragma once

#include "punctum/noise/readings.hpp"

namespace punctum {

template <class T>
struct ShiftedPoisson {
    Readings<T> data;
    T dispersion;

    /// Raises the readings that would make a negative count.
    explicit ShiftedPoisson(const Readings<T>& readings) : data(readings), dispersion(readings.excess) {
        for (int i = 0; i < data.box.pixels(); ++i) data.photons[i] = max(data.photons[i], -data.shift[i]);
    }

    static T weight(const T& mean, const T& shift) { return rough_reciprocal(mean + shift); }

    Term<T> operator()(int pixel, const T& mean) const {
        return {weight(mean, data.shift[pixel]), data.photons[pixel] - mean};
    }

    T lowest_background(const T& background, const T& bound) const {
        return max(T(kLeastBackgroundKept) * (background + data.least_shift) - data.least_shift, bound);
    }

    template <class Image, int N>
    Matrix<T, N> covariance(const Image&, const Ldlt<T, N>& factor) const {
        return factor.inverse() * dispersion;
    }

    /// Twice the log-likelihood that the pixel loses against a perfect fit, times `dispersion`. Zero if it is unusable.
    T deviance(int pixel, const T& mean) const {
        const T observed = data.photons[pixel] + data.shift[pixel];
        const T expected = mean + data.shift[pixel];
        return 2 * (observed * log_ratio(max(observed, T(kTinyPositive)), expected) - (observed - expected));
    }
};

/// The log-likelihood of one reading, constants included.
inline double shifted_poisson_log_likelihood(double photons, double mean, double shift, double excess) {
    const double observed = max(0.0, photons + shift) / excess;
    const double expected = (mean + shift) / excess;
    return (observed == 0 ? 0 : observed * std::log(expected)) - expected - std::lgamma(observed + 1);
}

}  // namespace punctum
