#include "kernels/sensor_frames.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "support/checks.hpp"
#include "support/parallel.hpp"

namespace punctum {
namespace {

std::size_t checked_pixels(Box box) {
    check_box(box, kMaxImageSide, "frames");
    return box.pixels();
}

}  // namespace

void survey_frames(const Stack& frames, const Execution& execution, std::span<double> means,
                   std::span<std::int64_t> zeros) {
    const std::size_t pixels = checked_pixels(frames.box);
    if (std::ssize(means) != frames.size || std::ssize(zeros) != frames.size) {
        throw std::invalid_argument("each frame needs room for its mean and its zeros");
    }
    parallel_for(frames.size, 1, execution, [&](Range range) {
        const std::ptrdiff_t frame = range.begin;
        std::vector<float> line(frames.box.columns), sums(frames.box.columns);
        with_simd([&](auto simd) { zeros[frame] = survey_kernel<simd>(frames, frame, line.data(), sums.data()); });
        means[frame] = std::reduce(sums.begin(), sums.end(), 0.0) / double(pixels);
    });
}

void add_dark_powers(const Stack& frames, std::span<const float> base, std::span<const float> shifts,
                     const Execution& execution, std::span<double> powers, std::span<float> highest) {
    const std::size_t pixels = checked_pixels(frames.box);
    if (base.size() != pixels || highest.size() != pixels || powers.size() != 3 * pixels ||
        std::ssize(shifts) != frames.size) {
        throw std::invalid_argument("each pixel needs a base and three sums, and each frame a shift");
    }
    constexpr int kRowsPerTask = 16;
    parallel_for(frames.box.rows, kRowsPerTask, execution, [&](Range range) {
        std::vector<float> lines(frames.size * (frames.box.columns + kLinePadding));
        for (int row = int(range.begin); row < range.end; ++row) {
            with_simd([&](auto simd) {
                dark_row_kernel<simd>(frames, row, base.data(), shifts.data(), lines.data(), powers.data(),
                                      highest.data());
            });
        }
    });
}

void remove_trends(const Stack& frames, std::span<const float> offset, std::span<const float> trend,
                   std::span<float> residuals, std::span<float> moments) {
    const std::size_t pixels = checked_pixels(frames.box);
    if (offset.size() != pixels || std::ssize(trend) != frames.size || residuals.size() != trend.size() * pixels ||
        moments.size() != 2 * pixels) {
        throw std::invalid_argument("each pixel needs an offset and room for its results, and each frame a trend");
    }
    std::vector<float> line(frames.box.columns);
    for (int row = 0; row < frames.box.rows; ++row) {
        with_simd([&](auto simd) {
            trend_row_kernel<simd>(frames, row, offset.data(), trend.data(), line.data(), residuals.data(),
                                   moments.data());
        });
    }
}

void sum_lit_residuals(std::span<float> residuals, Box box, std::span<const float> share, std::span<const float> scale,
                       std::span<float> sums) {
    const std::size_t pixels = checked_pixels(box);
    if (residuals.size() % pixels != 0 || share.size() != pixels || scale.size() != pixels ||
        sums.size() != kLitSums * pixels) {
        throw std::invalid_argument(
            "each pixel needs a residual in each frame, a share, a scale and room for its sums");
    }
    std::ranges::fill(sums, 0);
    const std::ptrdiff_t frames = residuals.size() / pixels;
    for (int row = 0; row < box.rows; ++row) {
        with_simd([&](auto simd) {
            lit_row_kernel<simd>(residuals.data(), frames, box, row, share.data(), scale.data(), sums.data());
        });
    }
}

}  // namespace punctum
