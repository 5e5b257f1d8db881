// Compares a grid of a frame's pixels with the same pixels of an image.
#include "background/levels.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "kernels/photons.hpp"
#include "support/quantile.hpp"

namespace punctum {
namespace {

// A grid of this size gives the level of a background of 100 photons to 0.5%.
constexpr int kGridRows = 8;
constexpr int kGridColumns = 64;
constexpr int kMedianStep = 5;    // the median only has to tell spots from the background, so fewer pixels will do
constexpr float kOutlier = 2.5f;  // standard deviations
constexpr float kBrightestShare = 0.08f;  // of the grid; a cell covers more, and beads cover less
// For normal values: 1.48 for their standard deviation, 1.25 for a median's error, and 1.41 for a difference of two.
constexpr float kErrorPerMedianMiss = 2.6f;

/// At most `count` indices, spread evenly.
std::vector<int> spread(int length, int count) {
    count = std::min(count, length);
    std::vector<int> indices(count);
    for (int i = 0; i < count; ++i) indices[i] = (2 * i + 1) * length / (2 * count);
    return indices;
}

}  // namespace

float pedestal_of(const Camera& camera) { return camera.read_variance.typical / camera.excess + 1; }

LevelMeter::LevelMeter(const LocalizeJob& job, const float* image)
    : job_(job),
      pedestal_(pedestal_of(job.camera)),
      rows_(spread(job.frames.box.rows, kGridRows)),
      columns_(spread(job.frames.box.columns, kGridColumns)),
      line_(2 * job.frames.box.columns) {
    for (const int row : rows_) {
        for (const int column : columns_) {
            const float photons = image[row * job.frames.box.columns + column];
            expected_.push_back(std::max(photons + pedestal_, 1.0f));
        }
    }
    seen_.resize(expected_.size());
}

void LevelMeter::read(std::ptrdiff_t frame) {
    float* seen = seen_.data();
    for (const int row : rows_) {
        float* scratch = line_.data() + job_.frames.box.columns;
        with_simd([&](auto simd) { photons_kernel<simd>(job_, frame, row, line_.data(), scratch); });
        for (const int column : columns_) *seen++ = line_[column] + pedestal_;
    }
}

float LevelMeter::level(std::ptrdiff_t frame) {
    read(frame);
    values_.clear();
    for (std::size_t i = 0; i < seen_.size(); i += kMedianStep) {
        if (!std::isnan(seen_[i])) values_.push_back(seen_[i] / expected_[i]);
    }
    if (values_.empty()) return 1;
    const float median = median_of(values_);

    float total_seen = 0;
    float total_expected = 0;
    for (std::size_t i = 0; i < seen_.size(); ++i) {
        const float residual = seen_[i] - median * expected_[i];
        const float variance = job_.camera.excess * std::max(median * expected_[i], pedestal_);
        const bool is_background = residual * residual < kOutlier * kOutlier * variance;
        total_seen += is_background ? seen_[i] : 0;
        total_expected += is_background ? expected_[i] : 0;
    }
    return std::max(total_expected > 0 ? total_seen / total_expected : median, 0.0f);
}

LevelMeter::Reading LevelMeter::level_and_contrast(std::ptrdiff_t frame) {
    const float level = this->level(frame);
    if (rising_.empty()) {
        rising_.resize(expected_.size());
        std::iota(rising_.begin(), rising_.end(), 0);
        std::ranges::stable_sort(rising_, {}, [&](int i) { return expected_[i]; });
    }
    const auto seen_in = [&](std::span<const int> part, int step) {
        values_.clear();
        for (std::size_t i = 0; i < part.size(); i += step) {
            if (!std::isnan(seen_[part[i]])) values_.push_back(seen_[part[i]]);
        }
        return median_of(values_);
    };
    const auto expected_in = [&](std::span<const int> part) { return expected_[part[part.size() / 2]]; };
    const auto dark = std::span(rising_).first((rising_.size() + 1) / 2);
    const auto bright = std::span(rising_).last(std::size_t(std::ceil(kBrightestShare * float(rising_.size()))));
    const float rise = expected_in(bright) - expected_in(dark);
    if (!(rise > 0)) return {level, 0, INFINITY};
    const float seen = seen_in(bright, 1);
    const float contrast = (seen - seen_in(dark, kMedianStep)) / rise;
    // The error follows from the pixels' own scatter, to which a crowd of molecules adds.
    values_.clear();
    for (const int i : bright) {
        const float miss = seen_[i] - seen - contrast * (expected_[i] - expected_in(bright));
        if (!std::isnan(miss)) values_.push_back(std::abs(miss));
    }
    return {level, contrast, kErrorPerMedianMiss * median_of(values_) / std::sqrt(float(bright.size())) / rise};
}

float LevelMeter::rest(std::ptrdiff_t frame, float scale) {
    read(frame);
    values_.clear();
    for (std::size_t i = 0; i < seen_.size(); ++i) {
        if (!std::isnan(seen_[i])) values_.push_back(seen_[i] - pedestal_ - scale * (expected_[i] - pedestal_));
    }
    return median_of(values_);
}

}  // namespace punctum
