// The kernel that averages each pixel over the frames in which no spot lights it.
#pragma once

#include "kernels/dispatch.hpp"
#include "punctum/localize.hpp"

namespace punctum {

/// Frame t is expected to hold `levels[t] * pattern - pedestal` photons. Images are packed.
struct UnlitJob {
    const float* levels;
    float pedestal;
    const float* pattern;
    const float* taps;  ///< of an even blur like a spot, with `2 * reach + 1` of them whose squares sum to 1
    int reach;
    float lit_height;  ///< in standard deviations; a pixel is lit where the blurred residual passes it
    float* next_pattern;
    float* weights;  ///< as how many frames of level 1 each pixel of the next pattern is known
};

/// Writes these rows of the next pattern and of its weights. A pixel that is lit in every frame keeps its value.
template <Simd>
void unlit_kernel(const LocalizeJob& job, const UnlitJob& unlit, Range rows);

}  // namespace punctum
