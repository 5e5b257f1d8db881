// The loops of punctum/sensor_frames.hpp, which describes their arguments. `line` has room for a row of the frames.
#pragma once

#include "kernels/dispatch.hpp"
#include "punctum/sensor_frames.hpp"

namespace punctum {

/// Adds a frame's readings to the sums of their columns, and returns how many are zero.
template <Simd>
std::int64_t survey_kernel(const Stack& frames, std::ptrdiff_t frame, float* line, float* column_sums);

/// Floats after a line. They hold the end of its last vector, and keep the lines from sharing a few sets of the cache.
inline constexpr int kLinePadding = 16;

/// `lines` has room for the row in every frame, each with its padding.
template <Simd>
void dark_row_kernel(const Stack& frames, int row, const float* base, const float* shifts, float* lines, double* powers,
                     float* highest);

/// `line` holds the row's slopes.
template <Simd>
void trend_row_kernel(const Stack& frames, int row, const float* offset, const float* trend, float* line,
                      float* residuals, float* moments);

/// The rows must be taken in order, and their sums start at zero.
template <Simd>
void lit_row_kernel(float* residuals, std::ptrdiff_t frames, Box box, int row, const float* share, const float* scale,
                    float* sums);

}  // namespace punctum
