// What a noise law is, and the data it is given.
//
// A law is a template on the scalar, built from the readings of a box. It has
//   operator()(pixel, mean)     the pixel's Term, with the weight multiplied by `dispersion`
//   or terms(image, scores)     which looks at the whole image, and returns such a function
//   dispersion                  the variance of a reading of unit weight
//   lowest_background(b, at)    how far one step may lower the background from b, given that it must stay above `at`
//   covariance(image, factor)   the covariance of the estimates, given the factorized sum of its weights
#pragma once

#include "punctum/engine/model.hpp"

namespace punctum {

/// The shift of a pixel that carries no count (saturated, NaN, or off the sensor). Its weight vanishes.
inline constexpr float kUnusable = 1e30f;

/// The least shift, which keeps weights finite where the mean is zero.
inline constexpr float kLeastShift = 1e-6f;

/// One step may lower the background to this share of its height above the pole of the weights. Weights soar as a mean
/// nears zero, and a fit that jumped there would look converged.
inline constexpr float kLeastBackgroundKept = 0.1f;

/// A box in photons. Pixel i has variance excess * (mean + shift[i]).
template <class T>
struct Readings {
    Box box;
    T* photons;
    T* shift;
    T excess;
    T least_shift;  ///< the least shift in the box
    T level;        ///< the mean of the usable pixels
    T usable;       ///< how many pixels carry a count

    Mask<T> is_usable(int pixel) const { return shift[pixel] < T(kUnusable); }
};

}  // namespace punctum
