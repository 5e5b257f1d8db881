// What all the ways to start a fit share.
#pragma once

#include "punctum/noise/readings.hpp"

namespace punctum {

/// The caller's value of parameter p if bit p of `known` is set, and else `own`.
template <class Model, class T>
T prefer_given(int p, const T& own, const Parameters<Model, T>& given, unsigned known, FreeMask free) {
    if (!(known >> p & 1)) return own;
    // A free background or photon count that started at zero could not leave it.
    const bool signal = p == kPhotons || p == kBackground<Model>;
    return (free >> p & 1) && signal ? max(given[p], T(0.05f) * own) : given[p];
}

/// The centre of the patch that holds the most light, for a spot of this width. `table` has room for a summed-area
/// table, with a row and a column more than the box.
template <class T>
void find_patch(const Readings<T>& data, float width, T* table, T& x, T& y) {
    const Box box = data.box;
    int patch = 2 * int(0.9f * width + 0.5f) + 1;
    if (patch < 3 && width > 0.4f) patch = 3;
    const int stride = box.columns + 1;
    const int wide = patch <= box.columns ? patch : 1, tall = patch <= box.rows ? patch : 1;
    for (int column = 0; column < stride; ++column) table[column] = T(0);
    for (int row = 0, pixel = 0; row < box.rows; ++row) {
        T* line = table + (row + 1) * stride;
        T running = line[0] = T(0);
        for (int column = 1; column < stride; ++column, ++pixel) {
            running += data.photons[pixel];
            line[column] = line[column - stride] + running;
        }
    }
    T best(-kUnusable), at_y(tall / 2 + 0.5f);
    for (int row = 0; row + tall <= box.rows; ++row, at_y += T(1)) {
        const T *top = table + row * stride, *bottom = top + tall * stride;
        T line_best(-kUnusable), at_x(wide / 2 + 0.5f), line_x = at_x;
        for (int column = 0; column + wide < stride; ++column, at_x += T(1)) {
            const T light = (bottom[column + wide] - bottom[column]) - (top[column + wide] - top[column]);
            line_x = select(light > line_best, at_x, line_x), line_best = max(light, line_best);
        }
        x = select(line_best > best, line_x, x), y = select(line_best > best, at_y, y);
        best = max(line_best, best);
    }
}

}  // namespace punctum
