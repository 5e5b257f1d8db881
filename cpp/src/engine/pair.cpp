// The starts and limits of a pair's parameters.
#include "punctum/psf/pair.hpp"

#include <numbers>

namespace punctum {

float Pair::width() const {
    return std::visit([](const auto& model) { return model.width(); }, emitter);
}

ShapeParameter Pair::shape(int p, Box box) const {
    constexpr float kUnlimited = 1e6f;
    // At no distance, or with one emitter dark, the image would not determine the other parameters.
    constexpr float kLeastDistanceInWidths = 0.02f;
    constexpr float kMaxImbalance = 0.98f;
    // The image stays nearly linear over these steps.
    constexpr float kImbalanceStep = 0.2f;
    constexpr float kAngleStep = 0.4f;
    if (p == kDistance) {
        return {.start = 2 * width(),
                .lower = kLeastDistanceInWidths * width(),
                .upper = kUnlimited,
                .longest_step = has_z ? 2 * width() : width(),
                .is_even = true};
    }
    if (p == kImbalance) return {0, -kMaxImbalance, kMaxImbalance, kImbalanceStep};
    if (p == kTilt) return {std::numbers::pi_v<float> / 2, -kUnlimited, kUnlimited, kAngleStep};
    if (p == kAngle) return {0, -kUnlimited, kUnlimited, kAngleStep};
    return std::visit(
        [&]<class Model>(const Model& model) {
            const int own = p - kShared + kShape;
            ShapeParameter shared = own < kBackground<Model> ? model.shape(own, box) : ShapeParameter{0, -1, 1, 0};
            if (shared.is_even) {
                shared.lower = -shared.upper;
                shared.is_even = false;
            }
            return shared;
        },
        emitter);
}

std::ptrdiff_t Pair::scratch_size(Box box) const {
    return std::ptrdiff_t(kCount - 1) * box.pixels() +
           std::visit([&](const auto& model) -> std::ptrdiff_t { return model.scratch_size(box); }, emitter);
}

}  // namespace punctum
