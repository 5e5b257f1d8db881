// Views of the caller's pixels, and the camera that recorded them.
#pragma once

#include <cstddef>
#include <functional>
#include <limits>

namespace punctum {

/// The longest side of an image. An `int` can then index its pixels, with room to spare.
inline constexpr int kMaxImageSide = 16384;

/// The size of an image, in pixels.
struct Box {
    int rows, columns;
    constexpr int pixels() const { return rows * columns; }
};

enum class PixelType { uint8, uint16, int16, uint32, int32, float32, float64 };

/// Images of one size in any memory order. Strides count elements, and may be zero or negative.
struct Stack {
    const void* data = nullptr;
    PixelType type = PixelType::float32;
    std::ptrdiff_t size = 0;
    Box box{};
    std::ptrdiff_t image_stride = 0, row_stride = 0, column_stride = 0;

    static Stack packed(const float* data, std::ptrdiff_t size, Box box) {
        return {data, PixelType::float32, size, box, box.pixels(), box.columns, 1};
    }
};

/// A camera number: one for every pixel, or else a stack with the shape of the images.
struct Map {
    float typical = 0;
    Stack pixels{};
};

/// photons = (counts - offset) * photons_per_count, with variance excess * mean + read_variance.
struct Camera {
    Map offset{0};
    Map photons_per_count{1};
    Map read_variance{0};
    float excess = 1;                                           ///< 2 for an EMCCD
    float saturation = std::numeric_limits<float>::infinity();  ///< counts from here up are left out
};

/// How a long call runs. `poll` is called now and then on the calling thread, and may throw to stop the call.
struct Execution {
    int threads = 1;
    std::function<void()> poll;
};

}  // namespace punctum
