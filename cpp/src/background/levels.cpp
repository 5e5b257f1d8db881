// Compares a grid of a frame's pixels with the same pixels of a pattern.
#include "background/levels.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/photons.hpp"

namespace punctum {
namespace {

// A grid of this size gives the level of a background of 100 photons to 0.5%.
constexpr int kGridRows = 8;
constexpr int kGridColumns = 64;
constexpr int kMedianStep = 5;    // the median only has to tell spots from the background, so fewer pixels will do
constexpr float kOutlier = 2.5f;  // standard deviations
constexpr float kContrastErrors = 3;

/// At most `count` indices, spread evenly.
std::vector<int> spread(int length, int count) {
    count = std::min(count, length);
    std::vector<int> indices(count);
    for (int i = 0; i < count; ++i) indices[i] = (2 * i + 1) * length / (2 * count);
    return indices;
}

}  // namespace

float pedestal_of(const Camera& camera) { return camera.read_variance.typical / camera.excess + 1; }

LevelMeter::LevelMeter(const LocalizeJob& job, const float* pattern, float offset)
    : job_(job),
      pedestal_(pedestal_of(job.camera)),
      rows_(spread(job.frames.box.rows, kGridRows)),
      columns_(spread(job.frames.box.columns, kGridColumns)),
      line_(2 * job.frames.box.columns) {
    for (const int row : rows_) {
        for (const int column : columns_) {
            const float photons = pattern[row * job.frames.box.columns + column] - offset;
            expected_.push_back(std::max(photons + pedestal_, 1.0f));
        }
    }
    seen_.resize(expected_.size());
}

float LevelMeter::level(std::ptrdiff_t frame) {
    float* seen = seen_.data();
    for (const int row : rows_) {
        float* scratch = line_.data() + job_.frames.box.columns;
        with_simd([&](auto simd) { photons_kernel<simd>(job_, frame, row, line_.data(), scratch); });
        for (const int column : columns_) *seen++ = line_[column] + pedestal_;
    }
    ratios_.clear();
    for (std::size_t i = 0; i < seen_.size(); i += kMedianStep) {
        if (!std::isnan(seen_[i])) ratios_.push_back(seen_[i] / expected_[i]);
    }
    if (ratios_.empty()) return 1;
    const auto middle = ratios_.begin() + ratios_.size() / 2;
    std::ranges::nth_element(ratios_, middle);
    const float median = *middle;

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

float LevelMeter::highest_contrast(float level) const {
    // A straight line through the seen values against the expected ones, with spots cut off.
    const float brightest = level * std::ranges::max(expected_);
    const float ceiling = brightest + kOutlier * std::sqrt(job_.camera.excess * brightest);
    const float origin = expected_[0];  // it keeps the digits of the sums
    float count = 0, sum_x = 0, sum_y = 0, sum_xx = 0, sum_xy = 0, sum_yy = 0;
    for (std::size_t i = 0; i < seen_.size(); ++i) {
        if (std::isnan(seen_[i])) continue;
        const float x = expected_[i] - origin;
        const float y = std::min(seen_[i], ceiling) - level * origin;
        count += 1;
        sum_x += x;
        sum_y += y;
        sum_xx += x * x;
        sum_xy += x * y;
        sum_yy += y * y;
    }
    const float spread_x = sum_xx - sum_x * sum_x / count;
    if (!(spread_x > 0)) return level;
    const float slope = (sum_xy - sum_x * sum_y / count) / spread_x;
    const float unexplained = std::max(sum_yy - sum_y * sum_y / count - slope * slope * spread_x, 0.0f);
    return std::max(slope + kContrastErrors * std::sqrt(unexplained / count / spread_x), 0.0f);
}

}  // namespace punctum
