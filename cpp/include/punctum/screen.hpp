// What a viewer needs to redraw a long table in one pass over it.
#pragma once

#include "punctum/render.hpp"

namespace punctum {

/// The floats of one colour in a palette.
inline constexpr int kPaletteChannels = 4;

/// The values from `low` up to, but without, `high`.
struct Bounds {
    double low, high;
};

/// Writes the rows whose positions all lie within their `bounds` to `rows`, and returns how many there are. Gives up,
/// and returns -1, once they fill `rows`.
std::ptrdiff_t rows_within(const Points& points, std::span<const Bounds, 3> bounds, std::span<std::ptrdiff_t> rows);

/// A histogram of the first two positions, for the points whose third, if they have one, lies within `slab`.
/// Each adds 1 to the plane that its code names or, given a `palette` of four floats a code, adds those to a canvas of
/// one plane and four floats a pixel. Points with a code of `kinds` or more are left out; null `codes` are all 0.
void tally(const Points& points, Bounds slab, const std::uint16_t* codes, int kinds, const float* palette,
           const Canvas& canvas);

}  // namespace punctum
