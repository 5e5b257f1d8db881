// Chooses the landmarks, and fits a frame's scales to them by least squares in which a spot counts for little.
#include "background/landmarks.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace punctum {
namespace {

// If spots spoil half of them, the rest still give the background at the worst place to half of a frame's noise.
constexpr int kMostLandmarks = 32;
// In standard deviations of a frame, over the whole box. Fainter detail is far from passing for a spot.
constexpr float kLeastDetail = 3;
// A spot resembles a background's detail about as much as two of this many independent shapes resemble each other.
constexpr float kSmoothShapes = 8;
constexpr int kRounds = 3;
// The standard deviation of a scale before a frame is seen, in units of the frame's level if that is above 1. It only
// keeps images that are alike from cancelling.
constexpr double kScaleSpread = 2;
// Noise explains this much chi-square, with three scales, in one frame of a thousand.
constexpr double kLeastGain = 16;
// Molecules that crowd along the background's own structure explain up to this share of what they leave unexplained.
constexpr double kShareOfCrowd = 0.4;

/// Subtracts the mean, and returns it.
float centre(Detail& detail) {
    Detail ones;
    ones.fill(1);
    const float mean = dot(detail, ones) / float(detail.size());
    for (float& value : detail) value -= mean;
    return mean;
}

float beyond_noise(float misfit, float variance) {
    return std::max(misfit - float(kLandmarkBox.pixels()) * variance, 0.0f);
}

Detail cut(const float* image, int columns, int corner) {
    Detail detail;
    for (int row = 0; row < kLandmarkBox.rows; ++row) {
        std::copy_n(image + corner + row * columns, kLandmarkBox.columns, &detail[row * kLandmarkBox.columns]);
    }
    return detail;
}

}  // namespace

float dot(const Detail& a, const Detail& b) {
    std::array<float, kLandmarkBox.columns> sums{};  // a sum for each column lets the compiler use vectors
    for (std::size_t row = 0; row < a.size(); row += sums.size()) {
        for (std::size_t column = 0; column < sums.size(); ++column) sums[column] += a[row + column] * b[row + column];
    }
    return std::reduce(sums.begin(), sums.end());
}

float weight_of(float misfit, float variance) {
    return 1 / (variance + beyond_noise(misfit, variance) / kSmoothShapes);
}

std::vector<std::int32_t> choose_landmarks(const Camera& camera, std::span<const State> states) {
    const Box size = states[0].photons.size;
    std::vector<bool> has_hole(size.pixels());  // at each box's corner
    for (const State& state : states) {
        for (const int pixel : state.holes) {
            const int top = pixel / size.columns / kLandmarkBox.rows * kLandmarkBox.rows;
            has_hole[top * size.columns + pixel % size.columns / kLandmarkBox.columns * kLandmarkBox.columns] = true;
        }
    }
    std::vector<std::pair<float, std::int32_t>> ranked;
    for (int top = 0; top + kLandmarkBox.rows <= size.rows; top += kLandmarkBox.rows) {
        for (int left = 0; left + kLandmarkBox.columns <= size.columns; left += kLandmarkBox.columns) {
            const int corner = top * size.columns + left;
            if (has_hole[corner]) continue;
            float most = 0;
            for (const State& state : states) {
                Detail detail = cut(state.photons.pixels.data(), size.columns, corner);
                const float mean = centre(detail);
                most = std::max(most, dot(detail, detail) / variance_at(camera, mean));
            }
            if (most > kLeastDetail * kLeastDetail) ranked.emplace_back(most, corner);
        }
    }
    const auto chosen = ranked.begin() + std::min<std::size_t>(kMostLandmarks, ranked.size());
    std::partial_sort(ranked.begin(), chosen, ranked.end(), std::greater{});
    std::vector<std::int32_t> corners;
    for (auto entry = ranked.begin(); entry != chosen; ++entry) corners.push_back(entry->second);
    return corners;
}

LandmarkFit::LandmarkFit(const LocalizeJob& job, std::span<const float> photons,
                         std::span<const std::int32_t> landmarks)
    : job_(job), images_(int(photons.size() / job.frames.box.pixels())), boxes_(job, 0) {
    const Box size = job.frames.box;
    for (const std::int32_t corner : landmarks) {
        Landmark& landmark = landmarks_.emplace_back();
        landmark.top = corner / size.columns;
        landmark.left = corner % size.columns;
        for (int k = 0; k < images_; ++k) {
            centre(landmark.images.emplace_back(cut(&photons[std::size_t(k) * size.pixels()], size.columns, corner)));
            for (int j = 0; j <= k; ++j) {
                landmark.overlaps(k, j) = dot(landmark.images[k], landmark.images[j]);
                landmark.overlaps(j, k) = landmark.overlaps(k, j);
            }
        }
    }
}

void LandmarkFit::read(std::ptrdiff_t frame) {
    for (Landmark& landmark : landmarks_) {
        boxes_.clear(kLandmarkBox);
        boxes_.add({std::int32_t(frame), landmark.top, landmark.left});
        boxes_.photons(0, landmark.seen.data());
        landmark.variance = variance_at(job_.camera, centre(landmark.seen));
        landmark.seen_squares = dot(landmark.seen, landmark.seen);
        if (!std::isfinite(landmark.seen_squares)) {
            landmark.seen.fill(0);
            landmark.seen_squares = 0;
            landmark.variance = INFINITY;
        }
        for (int k = 0; k < images_; ++k) landmark.seen_overlaps[k] = dot(landmark.seen, landmark.images[k]);
    }
}

double LandmarkFit::misfit(const Landmark& landmark, const Scales& scales) const {
    double sum = landmark.seen_squares;
    for (int k = 0; k < images_; ++k) {
        sum -= 2 * scales[k] * landmark.seen_overlaps[k];
        for (int j = 0; j < images_; ++j) sum += scales[k] * landmark.overlaps(k, j) * scales[j];
    }
    return sum;
}

/// The chi-square that these scales leave beyond the noise.
double LandmarkFit::unexplained(const Scales& scales) const {
    double sum = 0;
    for (const Landmark& landmark : landmarks_) {
        const float left = float(misfit(landmark, scales));
        sum += weight_of(left, landmark.variance) * beyond_noise(left, landmark.variance);
    }
    return sum;
}

/// The normal equations for a step from the `expected` scales. The weights are those at `scales`.
Normal<double, kMaxBackgroundImages> LandmarkFit::weigh(const Scales& scales, const Scales& expected) const {
    Normal<double, kMaxBackgroundImages> normal;
    for (const Landmark& landmark : landmarks_) {
        const double weight = weight_of(float(misfit(landmark, scales)), landmark.variance);
        for (int k = 0; k < images_; ++k) {
            double rest = landmark.seen_overlaps[k];
            for (int j = 0; j < images_; ++j) {
                rest -= landmark.overlaps(k, j) * expected[j];
                normal.fisher(k, j) += weight * landmark.overlaps(k, j);
            }
            normal.score[k] += weight * rest;
        }
    }
    const double spread = kScaleSpread * std::max(expected[0], 1.0);
    for (int k = 0; k < images_; ++k) normal.fisher(k, k) += 1 / (spread * spread);
    return normal;
}

bool LandmarkFit::improve(std::ptrdiff_t frame, float* scales) {
    if (landmarks_.empty()) return false;
    read(frame);
    Scales expected = Scales::Zero();
    std::copy_n(scales, images_, expected.data());
    Scales best = expected;
    double gain = 0;
    for (int round = 0; round < kRounds; ++round) {
        const auto normal = weigh(best, expected);
        const Scales step = Ldlt<double, kMaxBackgroundImages>(normal.fisher, (1u << images_) - 1).solve(normal.score);
        best = expected + step;
        gain = step.dot(normal.score);
        if (gain < kLeastGain / kRounds) break;
    }
    const bool is_better = gain > kLeastGain && gain > kShareOfCrowd * unexplained(best);
    if (is_better) std::copy_n(best.data(), images_, scales);
    return is_better;
}

std::vector<LandmarkFit::Rest> LandmarkFit::rests(const float* scales) const {
    std::vector<Rest> rests;
    for (const Landmark& landmark : landmarks_) {
        Detail detail = landmark.seen;
        for (int k = 0; k < images_; ++k) {
            for (std::size_t i = 0; i < detail.size(); ++i) detail[i] -= scales[k] * landmark.images[k][i];
        }
        rests.push_back({detail, dot(detail, detail), landmark.variance});
    }
    return rests;
}

}  // namespace punctum
