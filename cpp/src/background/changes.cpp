// A background that changes does so at all landmarks at once, while molecules blink each on their own. So the median
// over the landmarks sees the first and not the second.
#include "background/changes.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/quantile.hpp"

namespace punctum {
namespace {

// The share of the rests that one course in time must explain, times the root of the number of frames. Noise gives
// 0.04.
constexpr float kLeastCommonShare = 0.07f;
constexpr int kPowerRounds = 12;
constexpr float kPlainShare = 0.1f;  // molecules that stay lit for long give less, and are not worth a second try
// A new state must lower a landmark's chi-square by this much on average. No landmark counts for more than the second
// number, since a molecule that stays lit for long may pass into a state.
constexpr float kLeastImprovement = 2;
constexpr float kMostImprovement = 12;

/// The median correlation of each two frames' rests, as a packed matrix with zeros on its diagonal.
std::vector<float> likeness_of(const Rests& rests) {
    const std::size_t frames = rests.size();
    std::vector<float> likeness(frames * frames);
    std::vector<float> correlations;
    for (std::size_t i = 0; i < frames; ++i) {
        for (std::size_t j = 0; j < i; ++j) {
            correlations.clear();
            for (std::size_t place = 0; place < rests[i].size(); ++place) {
                const LandmarkFit::Rest& a = rests[i][place];
                const LandmarkFit::Rest& b = rests[j][place];
                if (!std::isfinite(a.variance + b.variance)) continue;
                const float sizes = std::sqrt(a.misfit + a.variance) * std::sqrt(b.misfit + b.variance);
                correlations.push_back(dot(a.detail, b.detail) / sizes);
            }
            likeness[i * frames + j] = median_of(correlations);
            likeness[j * frames + i] = likeness[i * frames + j];
        }
    }
    return likeness;
}

/// A number for each frame, with a mean of 0, and the share of the likeness that their products explain.
struct Course {
    std::vector<float> values;
    float share = 0;
};

/// The leading eigenvector, by powers of the likeness. They start from the frame that is most like some others.
Course leading_course(const std::vector<float>& likeness, int frames) {
    const auto start = likeness.begin() + (std::ranges::max_element(likeness) - likeness.begin()) / frames * frames;
    Course course{.values = {start, start + frames}};
    std::vector<float> next(frames);
    for (int round = 0; round < kPowerRounds; ++round) {
        std::vector<float>& values = course.values;
        const float mean = std::reduce(values.begin(), values.end()) / float(frames);
        for (float& value : values) value -= mean;
        const float length = std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0f));
        if (!(length > 0)) return {};
        for (float& value : values) value /= length;
        for (int i = 0; i < frames; ++i) {
            next[i] = std::inner_product(values.begin(), values.end(), likeness.begin() + i * frames, 0.0f);
        }
        course.share = std::inner_product(values.begin(), values.end(), next.begin(), 0.0f) / float(frames);
        values.swap(next);
    }
    return course;
}

/// Cuts the frames, in the order of their values, where the two parts' means differ most surely.
Parting part_by(const std::vector<float>& values) {
    const int frames = int(values.size());
    Party order(frames);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int frame) { return values[frame]; });
    const float mean = std::reduce(values.begin(), values.end()) / float(frames);
    float below = 0;
    float best = -1;
    int cut = kSmallestParty;
    for (int count = 1; count <= frames - kSmallestParty; ++count) {
        below += values[order[count - 1]] - mean;
        const float explained = below * below / float(count * (frames - count));
        if (count >= kSmallestParty && explained > best) {
            best = explained;
            cut = count;
        }
    }
    return {Party(order.begin(), order.begin() + cut), Party(order.begin() + cut, order.end())};
}

}  // namespace

std::vector<Parting> halves_in_time(int frames) {
    if (frames < 2 * kSmallestParty) return {};
    std::vector<float> times(frames);
    std::iota(times.begin(), times.end(), 0.0f);
    return {part_by(times)};
}

std::vector<Parting> find_partings(const Rests& rests) {
    const int frames = int(rests.size());
    if (frames < 2 * kSmallestParty) return {};
    const Course course = leading_course(likeness_of(rests), frames);
    if (!(course.share * std::sqrt(float(frames)) > kLeastCommonShare)) return {};
    const std::vector<float>& values = course.values;
    const bool is_gradual = std::inner_product(values.begin() + 1, values.end(), values.begin(), 0.0f) > 0;
    const bool is_plain = course.share > kPlainShare;
    // A gradual change may leave alike rests at both ends, which are not one state. So time is tried as well.
    std::vector<Parting> partings = is_gradual ? halves_in_time(frames) : std::vector<Parting>();
    if (is_plain || !is_gradual) partings.insert(partings.begin(), part_by(values));
    return partings;
}

bool is_described_better(const Party& party, const Rests& before, const Rests& after) {
    // A state holds more of each of its teachers' noise than the pattern of all does.
    const float own_noise = float(kLandmarkBox.pixels()) * (1 / float(party.size()) - 1 / float(before.size()));
    const auto gains = [&](int frame) {
        float total = 0;
        for (std::size_t place = 0; place < before[frame].size(); ++place) {
            const LandmarkFit::Rest& rest = after[frame][place];
            if (!std::isfinite(rest.variance)) continue;
            const float weight = weight_of(rest.misfit, rest.variance);
            const float improvement = weight * (before[frame][place].misfit - rest.misfit - own_noise * rest.variance);
            total += std::clamp(improvement, -kMostImprovement, kMostImprovement);
        }
        return total > kLeastImprovement * float(before[frame].size());
    };
    return std::ranges::count_if(party, gains) >= kSmallestParty;
}

}  // namespace punctum
