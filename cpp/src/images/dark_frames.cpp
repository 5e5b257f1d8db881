#include "punctum/dark_frames.hpp"

#include <algorithm>
#include <stdexcept>

namespace punctum {

void add_dark_powers(std::span<const float> readings, std::span<const float> shifts, std::span<double> powers,
                     std::span<float> highest) {
    const std::size_t pixels = highest.size();
    if (readings.size() != shifts.size() * pixels || powers.size() != 3 * pixels) {
        throw std::invalid_argument("each pixel needs a reading in each frame, and three sums");
    }
    constexpr std::size_t kTogether = 512;  // pixels, whose sums stay in the fastest cache through all frames
    for (std::size_t begin = 0; begin < pixels; begin += kTogether) {
        const std::size_t end = std::min(begin + kTogether, pixels);
        for (std::size_t frame = 0; frame < shifts.size(); ++frame) {
            const float shift = shifts[frame];
#pragma omp simd
            for (std::size_t pixel = begin; pixel < end; ++pixel) {
                const float reading = readings[frame * pixels + pixel] - shift;
                const float earlier = highest[pixel];
                highest[pixel] = reading > earlier ? reading : earlier;
                const double wide = reading;  // single precision would lose the other readings beside a cosmic ray's
                powers[pixel] += wide;
                powers[pixels + pixel] += wide * wide;
                powers[2 * pixels + pixel] += wide * wide * wide;
            }
        }
    }
}

}  // namespace punctum
