// The sums over dark and lit frames from which each pixel's offset, read noise and gain are measured.
#pragma once

#include <cstdint>
#include <span>

#include "punctum/stack.hpp"

namespace punctum {

/// Writes each frame's mean, and how many of its readings are zero.
void survey_frames(const Stack& frames, const Execution& execution, std::span<double> means,
                   std::span<std::int64_t> zeros);

/// Takes each pixel's `base` and each frame's `shift` from the readings. Each pixel's `highest`, which starts at minus
/// infinity, keeps its highest reading, since a cosmic ray's would drown the others in a sum. The first three powers of
/// those others are added to `powers`, which is [power][pixel].
void add_dark_powers(const Stack& frames, std::span<const float> base, std::span<const float> shifts,
                     const Execution& execution, std::span<double> powers, std::span<float> highest);

/// Writes the `residuals`, [frame][pixel], of each pixel's readings about their mean and their `trend`. That has a
/// value for each frame, a sum of 0, and a length of 1 or 0. `moments` gets each pixel's mean above its `offset`, and
/// then each one's sum of squared residuals.
void remove_trends(const Stack& frames, std::span<const float> offset, std::span<const float> trend,
                   std::span<float> residuals, std::span<float> moments);

/// What `sum_lit_residuals` adds up over the frames. The last four are products of the scaled residuals of a pixel
/// with itself, and with the one before it across, down and diagonally.
enum LitSum { kSquares, kCubes, kWithItself, kAcross, kDown, kDiagonal, kLitSums };

/// Takes from each residual its pixel's `share` of its row's sum in that frame, and writes `sums`, [LitSum][pixel].
/// Pixels whose share is 0 are left out. The residuals are written over.
void sum_lit_residuals(std::span<float> residuals, Box box, std::span<const float> share, std::span<const float> scale,
                       std::span<float> sums);

}  // namespace punctum
