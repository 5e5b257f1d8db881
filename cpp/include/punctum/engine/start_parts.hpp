// What all the ways to start a fit share.
#pragma once

#include "punctum/noise/readings.hpp"

namespace punctum {

/// A fit cannot leave zero photons or zero background. So each starts from at least this share of a rough estimate,
/// and the background from at least this many photons.
inline constexpr float kLeastStartShare = 0.05f;
inline constexpr float kLeastStartBackground = 0.002f;

/// The caller's value of parameter p if bit p of `given_mask` is set, and else `own`.
template <class Model, class T>
T prefer_given(int p, const T& own, const Parameters<Model, T>& given, unsigned given_mask, FreeMask free) {
    if (!(given_mask >> p & 1)) return own;
    const bool is_light = p == kPhotons || p == kBackground<Model>;
    return (free >> p & 1) && is_light ? max(given[p], T(kLeastStartShare) * own) : given[p];
}

/// The centre of the patch that holds the most light, for a spot of this width. `table` has room for a summed-area
/// table, with a row and a column more than the box.
template <class T>
void find_patch(const Readings<T>& data, float width, T* table, T& x, T& y) {
    const Box box = data.box;
    constexpr float kPatchReachInWidths = 0.9f;  // the patch covers the core of the spot
    constexpr float kOnePixelWidth = 0.4f;       // only a spot this narrow is sought in single pixels
    int patch = 2 * int(kPatchReachInWidths * width + 0.5f) + 1;
    if (patch < 3 && width > kOnePixelWidth) patch = 3;
    const int stride = box.columns + 1;
    const int wide = patch <= box.columns ? patch : 1;
    const int tall = patch <= box.rows ? patch : 1;
    for (int column = 0; column < stride; ++column) table[column] = T(0);
    for (int row = 0, pixel = 0; row < box.rows; ++row) {
        T* line = table + (row + 1) * stride;
        line[0] = T(0);
        T running(0);
        for (int column = 1; column < stride; ++column, ++pixel) {
            running += data.photons[pixel];
            line[column] = line[column - stride] + running;
        }
    }
    T best(-kUnusable);
    T at_y(tall / 2 + 0.5f);
    for (int row = 0; row + tall <= box.rows; ++row, at_y += T(1)) {
        const T* top = table + row * stride;
        const T* bottom = top + tall * stride;
        T line_best(-kUnusable);
        T at_x(wide / 2 + 0.5f);
        T line_x = at_x;
        for (int column = 0; column + wide < stride; ++column, at_x += T(1)) {
            const T light = (bottom[column + wide] - bottom[column]) - (top[column + wide] - top[column]);
            line_x = select(light > line_best, at_x, line_x);
            line_best = max(light, line_best);
        }
        x = select(line_best > best, line_x, x);
        y = select(line_best > best, at_y, y);
        best = max(line_best, best);
    }
}

}  // namespace punctum
