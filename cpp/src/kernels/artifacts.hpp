// The kernels of the artifact maps.
#pragma once

#include "kernels/dispatch.hpp"
#include "punctum/artifacts.hpp"

namespace punctum {

template <Simd>
void mean_shift_kernel(const MeanShiftJob& job, Range rows);

template <Simd>
void reweight_kernel(const ReweightJob& job, Range rows);

/// The kernel's image is surrounded by this many pixels that match no value, and its rows are padded_columns apart.
static constexpr int padding(const MeanShiftJob& job) { return int(job.radius); }
static constexpr std::ptrdiff_t padded_columns(const MeanShiftJob& job) {
    constexpr int kWidestVector = 16;  // floats, so that the last load of a row stays within it
    return job.box.columns + 2 * padding(job) + kWidestVector;
}

}  // namespace punctum
