// The sums from which each pixel's offset and read noise are measured.
#pragma once

#include <span>

namespace punctum {

/// `readings` is [frame][pixel], and each frame's `shift` is first taken from its readings. Adds their first three
/// powers to `powers`, which is [power][pixel], and raises each pixel's `highest` to its highest reading.
void add_dark_powers(std::span<const float> readings, std::span<const float> shifts, std::span<double> powers,
                     std::span<float> highest);

}  // namespace punctum
