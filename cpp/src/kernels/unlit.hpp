// The kernel that averages each pixel over the frames in which no spot lights it.
#pragma once

#include "kernels/dispatch.hpp"
#include "punctum/localize.hpp"

namespace punctum {

/// Frame t is expected to hold the `background` and `rests[t]`. It is left out if its first scale is 0.
struct UnlitJob {
    Background background;  ///< its images are packed, and the first is the one to be improved
    const float* rests;
    float pedestal;
    const float* taps;  ///< of an even blur like a spot, with `2 * reach + 1` of them whose squares sum to 1
    int reach;
    float lit_height;  ///< in standard deviations; a pixel is lit where the blurred residual passes it
    float* next_image;
    float* weights;  ///< as how many frames of scale 1 each pixel of the next image is known
};

/// Writes these rows of the next image and of its weights. A pixel that is lit in every frame keeps its value.
template <Simd>
void unlit_kernel(const LocalizeJob& job, const UnlitJob& unlit, Range rows);

}  // namespace punctum
