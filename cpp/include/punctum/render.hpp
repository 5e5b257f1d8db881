// Localizations drawn into images.
#pragma once

#include "punctum/neighbours.hpp"
#include "punctum/stack.hpp"

namespace punctum {

/// Rows of a canvas are at least this many floats apart.
inline constexpr int kLeastStride = 16;
/// Pixels along one axis: single precision places a Gaussian to a hundredth of a pixel this far out.
inline constexpr int kLongestSide = 1 << 18;
/// A Gaussian is cut off at this many standard deviations, and scaled so that it still adds up to its weight.
inline constexpr float kGaussianReach = 3.5f;

/// Packed [plane][row][column]. Each array describes the columns, the rows and the planes, in that order.
struct Canvas {
    float* data;
    std::ptrdiff_t stride;
    int size[3];
    double origin[3], step[3];
};

/// Adds each point's weight (1 if `weights` is null) to the pixel that holds it or, if the points have errors, spreads
/// it as a Gaussian of that width, integrated over each pixel. Without a third position all go to the first plane.
void render(const Points& points, const double* weights, const Canvas& canvas, const Execution& execution = {});

/// Adds a histogram of the points, turned by `angle` and wrapped around a square of 2^bits pixels a side, to the one
/// of `images` that each point's layer names, 0 or 1. The square's spectrum is a sample of the whole field's.
void fold(const Points& points, const double* weights, double pixel, double angle, int bits, float* images);

}  // namespace punctum
