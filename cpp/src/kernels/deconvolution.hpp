// The kernels of Richardson-Lucy and of the bleaching sampler.
#pragma once

#include "kernels/dispatch.hpp"
#include "punctum/deconvolution.hpp"

namespace punctum {

template <Simd>
void residual_kernel(const Comparison& job, Range range, float* out);
template <Simd>
double loss_kernel(const Comparison& job, Range range);
template <Simd>
void advance_kernel(const Advance& job, Range range);

/// Floats that must be readable past the end of each row of a `Patch`, and hold no light in its footprints.
inline constexpr int kPatchSlack = 16;

/// A change to a rectangle of one frame's mean: the sum of two footprints, each times its weight.
struct Patch {
    const float* counts;
    float* mean;
    std::ptrdiff_t stride;
    Box size;
    const float* footprints[2];
    std::ptrdiff_t footprint_stride;
    float weights[2];
    float floor;
};

/// Returns the sum of counts ln(new mean / mean).
template <Simd>
float patch_gain_kernel(const Patch& patch);

/// Replaces the mean by the new one.
template <Simd>
void patch_apply_kernel(const Patch& patch);

}  // namespace punctum
