// The moments of one pixel's Poisson deviance D under the camera's true noise, against the pixel's mean.
// At high counts D is chi-square with one degree of freedom; below a few photons it is not.
#pragma once

#include "punctum/scalar.hpp"

namespace punctum {

/// With k the shifted count and m its expectation, each function is a quadratic in the mean within an octave.
struct DevianceMoments {
    static constexpr int kLowestOctave = -10;
    static constexpr float kHighestMean = 128;
    using Table = float[3][16];

    float shift;        ///< the read variance over the excess, for which the tables hold
    Table mean;         ///< E[D]
    Table variance;     ///< Var[D]
    Table with_count;   ///< Cov[D, k]
    Table with_square;  ///< Cov[D, (k - E[k])^2] / m

    template <class T>
    struct Reader {
        T photons;
        decltype(octave(T(), 0)) index;

        T operator()(const Table& table) const {
            return T(lookup(table[0], index)) +
                   photons * (T(lookup(table[1], index)) + photons * T(lookup(table[2], index)));
        }
    };

    /// A pixel with another shift is read as one with the tables' shift and the same variance.
    template <class T>
    Reader<T> at(const T& pixel_mean, const T& pixel_shift) const {
        const T photons = clamp(pixel_mean + (pixel_shift - T(shift)), T(0), T(kHighestMean));
        return {photons, octave(photons, kLowestOctave)};
    }
};

/// Computed on first use, and remembered. An excess above 1 stands for the gamma law of a multiplication register.
DevianceMoments deviance_moments(float read_variance, float excess);

}  // namespace punctum
