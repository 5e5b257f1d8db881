// What the models that tell z from their shape have in common.
#pragma once

#include <concepts>

#include "punctum/engine/model.hpp"

namespace punctum {

/// The range of z over which a model holds, and how a fit searches it.
struct Depth {
    static constexpr int kMaxPlanes = 48;

    float lowest, highest;  ///< the range of z
    int planes;             ///< a fit starts from the best of this many z, spread evenly over the range
    float sigma;            ///< the typical width

    [[gnu::always_inline]] float spacing() const { return (highest - lowest) / float(planes); }
    [[gnu::always_inline]] ShapeParameter parameter() const {
        return {(lowest + highest) / 2, lowest, highest, spacing()};
    }
};

template <class Model>
concept HasDepth = std::same_as<decltype(Model::depth), Depth>;

}  // namespace punctum
