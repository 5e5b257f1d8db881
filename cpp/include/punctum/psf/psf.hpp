// The models that the compiled library runs. A new one joins this list and gets a binding.
#pragma once

#include <variant>

#include "punctum/psf/gaussian.hpp"

namespace punctum {

using Psf = std::variant<FixedGaussian, RoundGaussian, EllipticalGaussian>;

inline constexpr int kMaxParameters = 8;

inline int parameter_count(const Psf& psf) {
    return std::visit([](const auto& model) { return model.kCount; }, psf);
}

}  // namespace punctum
