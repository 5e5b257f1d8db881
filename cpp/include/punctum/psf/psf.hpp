// The models that the compiled library runs.
#pragma once

#include "punctum/psf/pair.hpp"

namespace punctum {

using Psf = EmitterOr<Pair>;
static_assert(sizeof(Pair) <= 256, "past this, std::visit brings code that throws into every kernel");

inline constexpr int kMaxParameters = Pair::kCount;

inline int parameter_count(const Psf& psf) {
    return std::visit([](const auto& model) { return model.kCount; }, psf);
}

}  // namespace punctum
