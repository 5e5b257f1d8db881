// The kernels of the search for particles, and of the corners of rings.
#pragma once

#include "kernels/dispatch.hpp"

namespace punctum::particles {

/// The widest vector, in floats. The kernels' rows are padded to a multiple of it.
inline constexpr int kPadding = 16;

/// Adds `value` times an image of `size` to the one at `to`, whose rows lie `stride` apart.
template <Simd>
void stamp_kernel(const float* stamp, Box size, float value, float* to, std::ptrdiff_t stride);

/// Some blinks of a ring, as columns. Lengths are in units of the corners' spacing.
struct ArcBlock {
    static constexpr int kRoom = 4 * kPadding;
    int size;
    float offset[kRoom];  ///< from the first of the corners that are near it
    float variance[kRoom];
    float odds[kRoom];
};

/// Writes the odds that each blink came from each of `corners` successive ones, as [corner][kRoom].
template <Simd>
void corner_odds_kernel(const ArcBlock& block, int corners, float lobe, float* odds);

}  // namespace punctum::particles
