// The moments of one pixel's Poisson deviance D under the camera's true noise, against the pixel's mean.
// At high counts D is chi-square with one degree of freedom; below a few photons it is not.
#pragma once

#include "punctum/noise/octaves.hpp"

namespace punctum {

/// With k the shifted count and m its expectation, each function is a quadratic in the mean within an octave.
struct DevianceMoments {
    static constexpr float kHighestMean = 128;  ///< a brighter pixel has the moments of this one

    float shift;              ///< the read variance over the excess, for which the tables hold
    OctaveTable mean;         ///< E[D]
    OctaveTable variance;     ///< Var[D]
    OctaveTable with_count;   ///< Cov[D, k]
    OctaveTable with_square;  ///< Cov[D, (k - E[k])^2] / m

    /// A pixel with another shift is read as one with the tables' shift and the same variance.
    template <class T>
    OctaveReader<T> at(const T& pixel_mean, const T& pixel_shift) const {
        return OctaveReader<T>(clamp(pixel_mean + (pixel_shift - T(shift)), T(0), T(kHighestMean)));
    }
};

/// The tables are computed on first use, and remembered. An excess above 1 stands for the gamma law of a
/// multiplication register.
DevianceMoments deviance_moments(float read_variance, float excess);

}  // namespace punctum
