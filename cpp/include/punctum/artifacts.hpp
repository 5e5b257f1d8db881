// The inner loops of the artifact maps. All images are packed, and lengths are in pixels.
#pragma once

#include "punctum/stack.hpp"

namespace punctum {

inline constexpr int kMaxMeanShiftRadius = 64;

/// The mean-shift filter (Comaniciu and Meer 2002). From each pixel, move to the mean place and value of the pixels
/// within `radius` whose value is within `range`, until the step is at most half a unit. The result is the last value.
struct MeanShiftJob {
    const float* image;
    Box box;
    float radius, range;
    float* out;
};

void mean_shift(const MeanShiftJob& job, const Execution& execution = {});

/// Adds points to an image, each shared between the four nearest pixel centres so that mass and centroid are kept.
/// Pixel (r, c) covers x * scale in [c, c + 1) and y * scale in [r, r + 1). Returns how many points fell on the image.
std::ptrdiff_t deposit(const double* x, const double* y, std::ptrdiff_t size, double scale, Box box, float* image);

/// One step, with momentum, on the factors by which each pixel of `fine` is made brighter:
/// factor += (gradient - stiffness * (factor - 1)) / (curvature + stiffness), kept within [1 / limit, limit].
struct ReweightJob {
    Box box;  ///< the size of `stiffness`; the other images have twice the rows and columns
    const float *fine, *curvature, *stiffness;
    float limit, momentum;
    float *factor, *previous;
    float* gradient;  ///< is replaced by factor * fine
};

void reweight(const ReweightJob& job, const Execution& execution = {});

}  // namespace punctum
