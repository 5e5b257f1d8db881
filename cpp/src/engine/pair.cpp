#include "punctum/psf/pair.hpp"

#include <numbers>

namespace punctum {

float Pair::width() const {
    return std::visit([](const auto& model) { return model.width(); }, emitter);
}

ShapeParameter Pair::shape(int p, Box box) const {
    constexpr float kAny = 1e6f;
    if (p == kDistance) return {2 * width(), 0.02f * width(), kAny, has_z ? 2 * width() : width(), true};
    if (p == kImbalance) return {0, -0.98f, 0.98f, 0.2f};
    if (p == kTilt || p == kAngle) return {p == kTilt ? std::numbers::pi_v<float> / 2 : 0, -kAny, kAny, 0.4f};
    return std::visit(
        [&]<class Model>(const Model& model) {
            const int own = p - kShared + kShape;
            ShapeParameter shared = own < kBackground<Model> ? model.shape(own, box) : ShapeParameter{0, -1, 1, 0};
            if (shared.even) shared.lower = -shared.upper, shared.even = false;
            return shared;
        },
        emitter);
}

std::ptrdiff_t Pair::scratch_size(Box box) const {
    return std::ptrdiff_t(kCount - 1) * box.pixels() +
           std::visit([&](const auto& model) -> std::ptrdiff_t { return model.scratch_size(box); }, emitter);
}

}  // namespace punctum
