// Gaussian taps, and separable filters on one image.
#include "background/image.hpp"

#include <cmath>
#include <numeric>

#include "punctum/filter.hpp"

namespace punctum {

Weights gaussian_taps(float sigma, int reach) {
    if (reach == 0) reach = int(std::ceil(3 * sigma));
    Weights taps(2 * reach + 1);
    for (int i = -reach; i <= reach; ++i) taps[i + reach] = std::exp(-0.5f * i * i / (sigma * sigma));
    const float total = std::accumulate(taps.begin(), taps.end(), 0.0f);
    for (float& tap : taps) tap /= total;
    return taps;
}

float overlap_of(const Weights& a, const Weights& b) {
    if (a.size() > b.size()) return overlap_of(b, a);
    return std::inner_product(a.begin(), a.end(), b.begin() + (b.size() - a.size()) / 2, 0.0f);
}

Image filtered(const Image& image, const Weights& down, const Weights& across, const Execution& execution) {
    Image result(image.size);
    const FilterJob job{.images = image.stack(),
                        .down = {down.data(), int(down.size())},
                        .across = {across.data(), int(across.size())},
                        .mirror = true,
                        .out = result.pixels.data()};
    filter(job, execution);
    return result;
}

std::vector<float> with_slopes(const Image& image, const Execution& execution) {
    const Weights slope = {-0.5f, 0, 0.5f};
    const Weights same = {0, 1, 0};
    std::vector<float> images = image.pixels;
    for (const Image& next : {filtered(image, same, slope, execution), filtered(image, slope, same, execution)}) {
        images.insert(images.end(), next.pixels.begin(), next.pixels.end());
    }
    return images;
}

}  // namespace punctum
