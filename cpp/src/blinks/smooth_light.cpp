// Averages the residual over cells, and spreads the averages over the pixels again.
#include "blinks/smooth_light.hpp"

#include <algorithm>
#include <cmath>

#include "blinks/statistics.hpp"
#include "punctum/noise/readings.hpp"

namespace punctum::blinks {
namespace {

/// The share of these values' variance that is no noise. Each is a square, over its noise's variance. The median
/// leaves out the blinks that are still to be found.
float share_of_signal(std::vector<float>& squares) {
    const float median = median_of(squares);
    return median > kMedianOfSquare ? 1 - kMedianOfSquare / median : 0;
}

}  // namespace

SmoothLight::SmoothLight(Box size, int cell, int frames, Kind kind)
    : size_(size),
      cell_(cell),
      cells_{(size.rows + cell - 1) / cell, (size.columns + cell - 1) / cell},
      frames_per_image_(kind == Kind::same_in_all_frames ? std::max(frames, 1) : 1),
      values_(std::size_t(frames / frames_per_image_) * cells_.pixels()) {
    for (int column = 0; column < size.columns; ++column) along_x_.push_back(between(column, cells_.columns));
}

SmoothLight::Between SmoothLight::between(int pixel, int cells) const {
    const float place = std::clamp((pixel + 0.5f) / cell_ - 0.5f, 0.0f, cells - 1.0f);
    const int before = int(place);
    return {before, std::min(before + 1, cells - 1), place - before};
}

void SmoothLight::fit(std::span<const ShiftedFrame> frames, float dispersion) {
    const int cells = cells_.pixels();
    const int images = int(values_.size()) / cells;
    const auto frames_of = [&](int image) { return frames.subspan(image * frames_per_image_, frames_per_image_); };
    std::vector<float> means(values_.size()), weights(cells), squares;
    for (int image = 0; image < images; ++image) {
        float* sums = &means[image * cells];
        std::ranges::fill(weights, 0);
        sum_cells(frames_of(image), dispersion > 0, sums, weights.data());
        for (int cell = 0; cell < cells; ++cell) sums[cell] += weights[cell] * values_[image * cells + cell];
        blur(sums, cells_);
        blur(weights.data(), cells_);
        for (int cell = 0; cell < cells; ++cell) {
            if (weights[cell] == 0) continue;
            sums[cell] /= weights[cell];
            squares.push_back(sums[cell] * sums[cell] * weights[cell] / kSquaresInBlur);
        }
    }
    float share = 1;
    if (dispersion > 0 && cells > 1) {
        for (float& square : squares) square /= dispersion;
        share = share_of_signal(squares);
    }
    std::vector<float> change(cells);
    for (int image = 0; image < images; ++image) {
        for (int cell = 0, i = image * cells; cell < cells; ++cell, ++i) {
            change[cell] = share * means[i] - values_[i];
            values_[i] = share * means[i];
        }
        add(change.data(), frames_of(image));
    }
}

void SmoothLight::sum_cells(std::span<const ShiftedFrame> frames, bool is_weighted, float* sums, float* weights) const {
    std::vector<float> column_sums(size_.columns), column_weights(size_.columns);
    const float weighting = is_weighted;
    for (int top = 0; top < size_.rows; top += cell_) {
        std::ranges::fill(column_sums, 0);
        std::ranges::fill(column_weights, 0);
        for (const ShiftedFrame& frame : frames) {
            for (int row = top; row < std::min(top + cell_, size_.rows); ++row) {
                const float* observed = frame.observed + row * frame.stride;
                const float* expected = frame.expected + row * frame.stride;
                for (int i = 0; i < size_.columns; ++i) {
                    const float is_usable = expected[i] < kUnusable ? 1.0f : 0.0f;
                    const float weight = is_usable / std::max(weighting * expected[i], 1.0f);
                    column_sums[i] += weight * (observed[i] - expected[i]);
                    column_weights[i] += weight;
                }
            }
        }
        for (int left = 0, cell = top / cell_ * cells_.columns; left < size_.columns; left += cell_, ++cell) {
            for (int i = left; i < std::min(left + cell_, size_.columns); ++i) {
                sums[cell] += column_sums[i];
                weights[cell] += column_weights[i];
            }
        }
    }
}

void SmoothLight::add(const float* cells, std::span<const ShiftedFrame> frames) const {
    if (std::all_of(cells, cells + cells_.pixels(), [](float value) { return value == 0; })) return;
    std::vector<float> lines(cells_.rows * size_.columns);  // along each row of centres, at every column of pixels
    for (int row = 0; row < cells_.rows; ++row) {
        const float* own = cells + row * cells_.columns;
        for (int column = 0; column < size_.columns; ++column) {
            const Between x = along_x_[column];
            lines[row * size_.columns + column] = x.mix(own[x.before], own[x.after]);
        }
    }
    for (int row = 0; row < size_.rows; ++row) {
        const Between y = between(row, cells_.rows);
        const float* above = &lines[y.before * size_.columns];
        const float* below = &lines[y.after * size_.columns];
        for (const ShiftedFrame& frame : frames) {
            float* __restrict to = frame.expected + row * frame.stride;
            for (int i = 0; i < size_.columns; ++i) to[i] += y.mix(above[i], below[i]);
        }
    }
}

float SmoothLight::at(int frame, int row, int column) const {
    const float* image = &values_[std::size_t(frame / frames_per_image_) * cells_.pixels()];
    const Between x = along_x_[column];
    const Between y = between(row, cells_.rows);
    const auto in_row = [&](int cell_row) {
        const float* own = image + cell_row * cells_.columns;
        return x.mix(own[x.before], own[x.after]);
    };
    return y.mix(in_row(y.before), in_row(y.after));
}

}  // namespace punctum::blinks
