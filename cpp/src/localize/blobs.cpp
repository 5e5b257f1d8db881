// The photons, the centroid and the covariance of several emitters together.
#include "localize/blobs.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "localize/spots.hpp"

namespace punctum {

void start_blob(std::span<const float* const> emitters, float width, float* blob) {
    float photons = 0, x = 0, y = 0;
    for (const float* emitter : emitters) photons += emitter[kPhotons];
    for (const float* emitter : emitters) {
        x += emitter[kPhotons] / photons * emitter[kX];
        y += emitter[kPhotons] / photons * emitter[kY];
    }
    const float own_variance = width * width + kPixelVariance;
    float xx = own_variance, yy = own_variance, xy = 0;
    for (const float* emitter : emitters) {
        const float share = emitter[kPhotons] / photons;
        const float dx = emitter[kX] - x;
        const float dy = emitter[kY] - y;
        xx += share * dx * dx;
        yy += share * dy * dy;
        xy += share * dx * dy;
    }
    std::ranges::copy(std::array{x, y, photons, xx, yy, xy / std::sqrt(xx * yy)}, blob);
}

}  // namespace punctum
