// Small tools with which a tile's blinks and residuals are summed up.
#pragma once

#include <algorithm>
#include <span>

#include "punctum/engine/model.hpp"
#include "support/quantile.hpp"

namespace punctum::blinks {

inline constexpr float kLogTwoPi = 1.837877f;
inline constexpr float kMedianOfSquare = 0.455f;  // of a standard normal value

/// What is assumed beforehand weighs as much as so many blinks.
inline constexpr float kAssumedBlinks = 10;

/// Mixes what `count` blinks show with what was assumed.
inline float weighed(float shown, std::size_t count, float assumed) {
    return (count * shown + kAssumedBlinks * assumed) / (count + kAssumedBlinks);
}

/// The weight that `blur` gives a cell's own value, and the sum of its squared weights.
inline constexpr float kOwnShareInBlur = 1.0f / 4;
inline constexpr float kSquaresInBlur = 9.0f / 64;

/// Filters with [1 2 1] / 4 along both axes. There is nothing beyond the edges.
inline void blur(float* values, Box size) {
    const auto along = [&](int count, int step, int first) {
        float before = 0;
        for (int i = 0, cell = first; i < count; ++i, cell += step) {
            const float own = values[cell];
            values[cell] = 0.25f * (before + 2 * own + (i + 1 < count ? values[cell + step] : 0));
            before = own;
        }
    };
    for (int row = 0; row < size.rows; ++row) along(size.columns, 1, row * size.columns);
    for (int column = 0; column < size.columns; ++column) along(size.rows, size.columns, column);
}

}  // namespace punctum::blinks
