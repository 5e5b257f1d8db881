#pragma once

#include "kernels/dispatch.hpp"
#include "punctum/artifacts.hpp"

namespace punctum {

template <Simd>
void mean_shift_kernel(const MeanShiftJob& job, Range rows);

template <Simd>
void reweight_kernel(const ReweightJob& job, Range rows);

/// The job's image has this many pixels on each side of it, and rows of padded_columns(job), that match no value.
static constexpr int padding(const MeanShiftJob& job) { return int(job.radius); }
static constexpr std::ptrdiff_t padded_columns(const MeanShiftJob& job) {
    return job.box.columns + 2 * padding(job) + 16;
}

}  // namespace punctum
