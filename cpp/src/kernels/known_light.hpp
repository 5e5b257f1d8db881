// The kernel that moves a box's known background into its camera maps.
#pragma once

#include "kernels/dispatch.hpp"

namespace punctum {

/// Each array has one value for each pixel of the box.
struct KnownLightJob {
    int pixels;
    float noise_share;               ///< as in Background
    float* known;                    ///< the background, NaN off the frame; it becomes the light that is taken out
    float* offset;                   ///< holds the camera's map, if it has one, and gains the known light
    const float* photons_per_count;  ///< null if the camera has no such map
    float* read_variance;            ///< like `offset`
};

template <Simd>
void known_light_kernel(const Camera& camera, const KnownLightJob& job);

}  // namespace punctum
