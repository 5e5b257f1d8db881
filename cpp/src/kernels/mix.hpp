// The kernel that sums a background's images with one frame's scales.
#pragma once

#include "kernels/dispatch.hpp"
#include "punctum/localize.hpp"

namespace punctum {

/// Writes the photons of a part of the frame, with `stride` floats from one row to the next.
template <Simd>
void mix_kernel(const Background& background, std::ptrdiff_t frame, int top, int left, Box size, float* to,
                std::ptrdiff_t stride);

}  // namespace punctum
