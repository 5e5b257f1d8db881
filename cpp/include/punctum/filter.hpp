// Separable correlation of a stack of images.
#pragma once

#include "punctum/stack.hpp"

namespace punctum {

struct Taps {
    const float* data;
    int size;
};

/// out[image][r][c] = sum of down[i] * across[j] * images[image][step * r + i][step * c + j], wherever all the taps
/// fall within the image. NaN spreads to every result that it touches.
struct FilterJob {
    Stack images;
    Taps down, across;
    int step = 1;
    float* out = nullptr;  ///< packed, with images of `filtered_size`
};

/// Throws std::invalid_argument if the taps do not fit in the images.
Box filtered_size(const FilterJob& job);

void filter(const FilterJob& job, const Execution& execution = {});

}  // namespace punctum
