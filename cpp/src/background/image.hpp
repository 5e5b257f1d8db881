// An image that owns its pixels, and the filters that the stages of the background share.
#pragma once

#include <vector>

#include "punctum/stack.hpp"

namespace punctum {

struct Image {
    Box size;
    std::vector<float> pixels;

    explicit Image(Box size, float value = 0) : size(size), pixels(size.pixels(), value) {}

    float& operator[](int pixel) { return pixels[pixel]; }
    float operator[](int pixel) const { return pixels[pixel]; }
    int count() const { return size.pixels(); }
    Stack stack() const { return Stack::packed(pixels.data(), 1, size); }
};

using Weights = std::vector<float>;

/// The taps of a Gaussian blur, which sum to 1. There are `2 * reach + 1`; by default they reach three sigmas.
Weights gaussian_taps(float sigma, int reach = 0);

/// The sum of the products of two sets of taps, each centred on its middle.
float overlap_of(const Weights& a, const Weights& b);

/// Filters along both axes, with mirrored edges.
Image filtered(const Image& image, const Weights& down, const Weights& across, const Execution& execution);

inline Image filtered(const Image& image, const Weights& taps, const Execution& execution) {
    return filtered(image, taps, taps, execution);
}

/// Three packed images: this one, and its slopes along x and y.
std::vector<float> with_slopes(const Image& image, const Execution& execution);

}  // namespace punctum
