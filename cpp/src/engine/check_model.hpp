// Refuses the models, which are plain structs, whose members would lead a kernel out of bounds.
#pragma once

#include "punctum/psf/psf.hpp"
#include "support/checks.hpp"

namespace punctum {

template <class Model>
void check_model(const Model& model) {
    if constexpr (requires { model.valueless_by_exception(); }) {
        std::visit([](const auto& chosen) { check_model(chosen); }, model);
    } else if constexpr (std::same_as<Model, Pair>) {
        check_model(model.emitter);
    } else {
        constexpr float kWidest = 1e9f;  // pixels; sizes derived from a width must fit into an int
        if (!(model.width() > 0 && model.width() < kWidest)) {
            throw std::invalid_argument("a PSF's width must be positive and finite, not " +
                                        std::to_string(model.width()) + " pixels");
        }
        if constexpr (requires { model.widths.sigma_y; }) {
            if (!(model.widths.sigma_x > 0 && model.widths.sigma_y > 0)) {
                throw std::invalid_argument("a Gaussian needs a positive width along both x and y");
            }
        }
        if constexpr (HasDepth<Model>) {
            const Depth& depth = model.depth;
            if (depth.planes < 1 || depth.planes > Depth::kMaxPlanes || !(depth.lowest < depth.highest)) {
                throw std::invalid_argument("a depth needs a range, and from 1 to " +
                                            std::to_string(Depth::kMaxPlanes) + " planes");
            }
        }
        if constexpr (requires { model.optics; }) {
            if (Model::kAlpha > Model::kZ && model.optics.series.orders < 2) {
                throw std::invalid_argument("the series has no defocus");
            }
        }
    }
}

}  // namespace punctum
