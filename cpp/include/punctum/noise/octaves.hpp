// A smooth function of a pixel's mean, as one quadratic an octave. Sixteen octaves are read without a gather.
#pragma once

#include "punctum/engine/scalar.hpp"

namespace punctum {

/// The octaves begin at 2 to this power, about a thousandth of a photon.
inline constexpr int kLowestOctave = -10;

/// The constant, linear and quadratic coefficients in each octave.
using OctaveTable = float[3][kOctaves];

/// The three Chebyshev nodes of an octave, in units of its lower end. A quadratic through them errs least.
inline constexpr double kOctaveNodes[] = {1.067, 1.5, 1.933};

/// Finds a mean's octave once, and then reads any number of tables there.
template <class T>
struct OctaveReader {
    T photons;
    decltype(octave(T(), 0)) index;

    explicit OctaveReader(const T& mean) : photons(mean), index(octave(mean, kLowestOctave)) {}

    T operator()(const OctaveTable& table) const {
        return T(lookup(table[0], index)) +
               photons * (T(lookup(table[1], index)) + photons * T(lookup(table[2], index)));
    }
};

/// Sets one octave to the quadratic through three points.
inline void fill_octave(OctaveTable& table, int octave, const double (&x)[3], const double (&y)[3]) {
    const double slope = (y[1] - y[0]) / (x[1] - x[0]);
    const double bend = ((y[2] - y[1]) / (x[2] - x[1]) - slope) / (x[2] - x[0]);
    table[0][octave] = float(y[0] - x[0] * (slope - bend * x[1]));
    table[1][octave] = float(slope - bend * (x[0] + x[1]));
    table[2][octave] = float(bend);
}

}  // namespace punctum
