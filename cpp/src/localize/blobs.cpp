// Starts a blob from the emitters that it is to stand for.
#include <cmath>

#include "localize/groups.hpp"

namespace punctum {

void Groups::merge_into_blob(Group& group) const {
    constexpr float kPixelVariance = 1.0f / 12;
    const auto member = [&](int k) { return group.fit.theta + k * parameters_per_emitter_; };
    float photons = 0, x = 0, y = 0;
    for (int k = 0; k < group.size; ++k) photons += member(k)[kPhotons];
    for (int k = 0; k < group.size; ++k) {
        x += member(k)[kPhotons] / photons * member(k)[kX];
        y += member(k)[kPhotons] / photons * member(k)[kY];
    }
    const float own_variance = context_.width * context_.width + kPixelVariance;
    float xx = own_variance, yy = own_variance, xy = 0;
    for (int k = 0; k < group.size; ++k) {
        const float share = member(k)[kPhotons] / photons;
        const float dx = member(k)[kX] - x;
        const float dy = member(k)[kY] - y;
        xx += share * dx * dx;
        yy += share * dy * dy;
        xy += share * dx * dy;
    }
    std::ranges::copy(std::array{x, y, photons, xx, yy, xy / std::sqrt(xx * yy)}, group.fit.theta);
    group.size = 1;
}

}  // namespace punctum
