// Converts the caller's pixel type and memory order to rows of floats.
#include <cstdint>

#include "kernels/dispatch.hpp"
#include "punctum/engine/lanes.hpp"

namespace punctum {
namespace {

template <int Width, class Pixel>
void convert_run(const Pixel* __restrict from, float* __restrict to) {
    // A loop that the compiler has unrolled first is converted one pixel at a time.
#pragma GCC unroll 1
    for (int i = 0; i < Width; ++i) to[i] = float(from[i]);
}

/// Converts whole vectors, the last of which overlaps its neighbour, so that short rows have no scalar tail.
template <int Width, class Pixel>
void convert_packed(const Pixel* from, std::ptrdiff_t length, float* to) {
    if constexpr (Width > 1) {
        if (length < Width) return convert_packed<Width / 2>(from, length, to);
    }
    for (std::ptrdiff_t i = 0; i < length - Width; i += Width) convert_run<Width>(from + i, to + i);
    convert_run<Width>(from + length - Width, to + length - Width);
}

/// What follows a packed run is mostly read next: the next spots of a stack, or the next rows of a frame. They are read
/// in bursts between long computations, which the processor's own prefetcher does not follow.
void prefetch_beyond(const void* run, std::size_t bytes) {
    constexpr std::size_t kCacheLine = 64;
    constexpr std::size_t kAhead = 4096;
    const auto first = reinterpret_cast<std::uintptr_t>(run) + kAhead;  // an address, since it may lie past the end
    for (std::size_t i = 0; i < bytes; i += kCacheLine) __builtin_prefetch(reinterpret_cast<const void*>(first + i));
}

template <class Pixel>
[[gnu::flatten]] void read(const Stack& stack, std::ptrdiff_t first, Box size, float* to, std::ptrdiff_t stride) {
    const Pixel* from = static_cast<const Pixel*>(stack.data) + first;
    if (stack.column_stride == 1 && stack.row_stride == size.columns && stride == size.columns) {
        prefetch_beyond(from, stride * size.rows * sizeof(Pixel));
        return convert_packed<kWidth<Lanes>>(from, stride * size.rows, to);
    }
    for (int row = 0; row < size.rows; ++row, from += stack.row_stride, to += stride) {
        if (stack.column_stride == 1) {
            convert_packed<kWidth<Lanes>>(from, size.columns, to);
        } else {
            for (int column = 0; column < size.columns; ++column) {
                to[column] = float(from[column * stack.column_stride]);
            }
        }
    }
}

}  // namespace

template <Simd>
void read_kernel(const Stack& stack, std::ptrdiff_t image, int top, int left, Box size, float* to,
                 std::ptrdiff_t stride) {
    const std::ptrdiff_t first = image * stack.image_stride + top * stack.row_stride + left * stack.column_stride;
    switch (stack.type) {
        case PixelType::uint8:
            return read<std::uint8_t>(stack, first, size, to, stride);
        case PixelType::uint16:
            return read<std::uint16_t>(stack, first, size, to, stride);
        case PixelType::int16:
            return read<std::int16_t>(stack, first, size, to, stride);
        case PixelType::uint32:
            return read<std::uint32_t>(stack, first, size, to, stride);
        case PixelType::int32:
            return read<std::int32_t>(stack, first, size, to, stride);
        case PixelType::float32:
            return read<float>(stack, first, size, to, stride);
        case PixelType::float64:
            return read<double>(stack, first, size, to, stride);
    }
}

template void read_kernel<PUNCTUM_ISA::kSimd>(const Stack&, std::ptrdiff_t, int, int, Box, float*, std::ptrdiff_t);

}  // namespace punctum
