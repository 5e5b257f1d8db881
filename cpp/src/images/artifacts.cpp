// The drivers of the artifact maps' kernels, and the bilinear histogram.
#include "punctum/artifacts.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/artifacts.hpp"
#include "support/checks.hpp"
#include "support/parallel.hpp"

namespace punctum {

void mean_shift(const MeanShiftJob& job, const Execution& execution) {
    constexpr float kFar = 1e30f;  // fills the padding: no pixel's value comes within `range` of it
    constexpr int kRowsPerTask = 32;
    check_box(job.box, kMaxImageSide, "an image");
    if (!(job.radius >= 0 && job.radius <= kMaxMeanShiftRadius && job.range >= 0 && job.range < kFar / 2)) {
        throw std::invalid_argument("the mean shift's radius must be from 0 to " + std::to_string(kMaxMeanShiftRadius) +
                                    ", and its range finite and not negative");
    }
    const std::ptrdiff_t reach = padding(job);
    const std::ptrdiff_t stride = padded_columns(job);
    const std::ptrdiff_t columns = job.box.columns;
    std::vector<float> padded((job.box.rows + 2 * reach) * stride, kFar);
    for (std::ptrdiff_t row = 0; row < job.box.rows; ++row) {
        const float* from = job.image + row * columns;
        if (!std::all_of(from, from + columns, [](float value) { return std::abs(value) < kFar / 4; })) {
            throw std::invalid_argument("the mean shift needs a finite image");
        }
        std::copy_n(from, columns, padded.begin() + (row + reach) * stride + reach);
    }
    MeanShiftJob padded_job = job;
    padded_job.image = padded.data();
    parallel_for(job.box.rows, kRowsPerTask, execution,
                 [&](Range rows) { with_simd([&](auto simd) { mean_shift_kernel<simd>(padded_job, rows); }); });
}

std::ptrdiff_t deposit(const double* x, const double* y, std::ptrdiff_t size, double scale, Box box, float* image) {
    check_box(box, 2 * kMaxImageSide, "an image");
    std::ptrdiff_t inside = 0;
    for (std::ptrdiff_t i = 0; i < size; ++i) {
        const double across = x[i] * scale;
        const double down = y[i] * scale;
        if (!(across >= 0 && across < box.columns && down >= 0 && down < box.rows)) continue;
        // u and v count from the first pixel's centre. The share that would fall beyond an edge stays within it.
        const double u = std::max(across - 0.5, 0.0);
        const double v = std::max(down - 0.5, 0.0);
        const int column = int(u);
        const int row = int(v);
        const int right = column + 1 < box.columns ? 1 : 0;
        const float east = float(u - column);
        const float south = float(v - row);
        float* upper = image + std::ptrdiff_t(row) * box.columns + column;
        float* lower = row + 1 < box.rows ? upper + box.columns : upper;
        upper[0] += (1 - south) * (1 - east);
        upper[right] += (1 - south) * east;
        lower[0] += south * (1 - east);
        lower[right] += south * east;
        ++inside;
    }
    return inside;
}

void reweight(const ReweightJob& job, const Execution& execution) {
    constexpr int kRowsPerTask = 512;
    parallel_for(2 * std::ptrdiff_t(job.box.rows), kRowsPerTask, execution,
                 [&](Range rows) { with_simd([&](auto simd) { reweight_kernel<simd>(job, rows); }); });
}

}  // namespace punctum
