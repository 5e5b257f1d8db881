// Separable linear filters on a stack of images: correlation, and resampling by banded weights.
#pragma once

#include "punctum/stack.hpp"

namespace punctum {

/// Above kMaxImageSide, as a reconstruction is many times finer than a camera's image.
inline constexpr int kMaxFilterSide = 1 << 17;

/// The weights along one axis. One set slides along it, unless `first` is given. Then they are a band: result i, of
/// `results`, has the weights from data[i * size] on, for the pixels from first[i] on. `first` must never fall.
struct Taps {
    const float* data;
    int size;
    const int* first = nullptr;
    int results = 0;
};

/// out[image][r][c] = sum of down[i] * across[j] * images[image][step * r + i][step * c + j], wherever all the taps
/// fall within the image. NaN spreads to every result that it touches. `step` and `mirror` do not apply to a band.
struct FilterJob {
    Stack images;
    Taps down, across;
    int step = 1;
    bool mirror = false;   ///< centre tap size / 2 on every pixel, and continue the image as d c b a | a b c d
    float* out = nullptr;  ///< packed, with images of `filtered_size`
};

/// Throws std::invalid_argument if the taps do not fit in the images.
Box filtered_size(const FilterJob& job);

void filter(const FilterJob& job, const Execution& execution = {});

}  // namespace punctum
