// Sums rows of a few images, of which most frames need only the first.
#include "kernels/mix.hpp"

#include "punctum/engine/lanes.hpp"

namespace punctum {
namespace {

struct Terms {
    int count = 0;
    float scales[kMaxBackgroundImages];
    const float* images[kMaxBackgroundImages];
    std::ptrdiff_t row_stride;
};

template <int Width>
void mix_run(const Terms& terms, std::ptrdiff_t first, float* __restrict to) {
    for (int i = 0; i < Width; ++i) to[i] = terms.scales[0] * terms.images[0][first + i];
    for (int k = 1; k < terms.count; ++k) {
        for (int i = 0; i < Width; ++i) to[i] += terms.scales[k] * terms.images[k][first + i];
    }
}

/// The last vector of a row overlaps its neighbour, so that short rows have no scalar tail.
template <int Width>
void mix_rows(const Terms& terms, Box size, float* to, std::ptrdiff_t stride) {
    if constexpr (Width > 1) {
        if (size.columns < Width) return mix_rows<Width / 2>(terms, size, to, stride);
    }
    const int last = size.columns - Width;
    for (int row = 0; row < size.rows; ++row, to += stride) {
        for (int i = 0; i < last; i += Width) mix_run<Width>(terms, row * terms.row_stride + i, to + i);
        mix_run<Width>(terms, row * terms.row_stride + last, to + last);
    }
}

}  // namespace

template <Simd>
[[gnu::flatten]] void mix_kernel(const Background& background, std::ptrdiff_t frame, int top, int left, Box size,
                                 float* to, std::ptrdiff_t stride) {
    const Stack& pattern = background.pattern;
    const float* corner = static_cast<const float*>(pattern.data) + top * pattern.row_stride + left;
    Terms terms;
    terms.row_stride = pattern.row_stride;
    for (int k = 0; k < pattern.size; ++k) {
        const float scale = background.scales[frame * pattern.size + k];
        if (k > 0 && scale == 0) continue;
        terms.scales[terms.count] = scale;
        terms.images[terms.count] = corner + k * pattern.image_stride;
        ++terms.count;
    }
    mix_rows<kWidth<Lanes>>(terms, size, to, stride);
}

template void mix_kernel<PUNCTUM_ISA::kSimd>(const Background&, std::ptrdiff_t, int, int, Box, float*, std::ptrdiff_t);

}  // namespace punctum
