// The entry points for the background: learns its states, and joins them into a pattern.
#include "punctum/background.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "background/changes.hpp"
#include "background/levels.hpp"
#include "background/stages.hpp"
#include "engine/check_model.hpp"
#include "localize/check_job.hpp"
#include "support/parallel.hpp"

namespace punctum {
namespace {

constexpr std::ptrdiff_t kFramesPerTask = 64;
constexpr float kFlashBrightness = 2;  // times that of every other frame
// A pattern without landmarks cannot be checked against a frame, and a larger scale could make spots of its errors.
constexpr float kMostUncheckedScale = 2;
constexpr float kManyDiffer = 0.25f;  // of the teachers; fewer are left out as lit where they differ, and do no harm
// In widths of the PSF. The slopes describe a shift only while it is smaller than the background's finest detail.
constexpr float kLongestShift = 0.6f;
constexpr int kMostHalvings = 3;  // of the teachers; a few dozen do not serve for more states
constexpr int kImagesOfMean = 3;  // itself and its two slopes
static_assert(kImagesOfMean + (1 << kMostHalvings) <= kMaxBackgroundImages);

/// A frame far brighter than all others, as the first one of a camera often is, would outweigh them with another
/// pattern. The last frame is no flash, since it may show a light that was switched on.
Teachers all_but_a_flash(const LocalizeJob& job) {
    Teachers teachers(job.frames.size);
    std::iota(teachers.begin(), teachers.end(), 0);
    if (job.frames.size < 3) return teachers;
    const Image even(job.frames.box);
    LevelMeter meter(job, even.pixels.data());
    std::vector<float> levels;
    for (const int frame : teachers) levels.push_back(meter.level(frame));
    const std::ptrdiff_t brightest = std::ranges::max_element(levels) - levels.begin();
    const float highest = std::exchange(levels[brightest], 0.0f);
    if (brightest < job.frames.size - 1 && highest > kFlashBrightness * std::ranges::max(levels)) {
        teachers.erase(teachers.begin() + brightest);
    }
    return teachers;
}

void append(Pattern& pattern, const Image& image) {
    pattern.photons.insert(pattern.photons.end(), image.pixels.begin(), image.pixels.end());
}

/// Fits one frame after another to a pattern.
class ScaleMeter {
public:
    ScaleMeter(const LocalizeJob& job, std::span<const float> photons, std::span<const std::int32_t> landmarks)
        : images_(photons.size() / job.frames.box.pixels()),
          most_scale_(landmarks.empty() ? kMostUncheckedScale : INFINITY),
          level_(job, photons.data()),
          fit_(job, photons, landmarks) {}

    /// Most frames show the mean background, as bright as their own level. Says whether this one differs.
    bool measure(std::ptrdiff_t frame, float* scales) {
        std::fill_n(scales, images_, 0.0f);
        scales[0] = std::min(level_.level(frame), most_scale_);
        return fit_.improve(frame, scales);
    }

    bool do_many_differ(const Teachers& teachers) {
        std::vector<float> scales(images_);
        const auto differs = [&](int frame) { return measure(frame, scales.data()); };
        return float(std::ranges::count_if(teachers, differs)) > kManyDiffer * float(teachers.size());
    }

    /// Half of the way that the background drifts from the first teacher to the last, in pixels.
    float shift_over(const Teachers& teachers) {
        std::vector<float> first(images_), last(images_);
        measure(teachers.front(), first.data());
        measure(teachers.back(), last.data());
        return std::hypot(last[1] - first[1], last[2] - first[2]) / 2;
    }

    Rests rests_of(const Teachers& teachers) {
        Rests rests;
        std::vector<float> scales(images_);
        for (const int frame : teachers) {
            measure(frame, scales.data());
            rests.push_back(fit_.rests(scales.data()));
        }
        return rests;
    }

private:
    const std::size_t images_;
    const float most_scale_;
    LevelMeter level_;
    LandmarkFit fit_;
};

class PatternLearner {
public:
    PatternLearner(const Emitter& psf, const LocalizeJob& job, const Execution& execution)
        : psf_(psf), job_(job), execution_(execution) {
        job_.background = {};
    }

    Pattern learn() const {
        const Teachers teachers = all_but_a_flash(job_);
        Pattern pattern = pattern_of(learn_state(teachers, {}));
        // What changed was taken for spots, and left out. Now that the landmarks are known, it can be followed.
        if (ScaleMeter(job_, pattern.photons, pattern.landmarks).do_many_differ(teachers)) {
            pattern = pattern_of(learn_state(teachers, pattern.landmarks));
        }
        const std::vector<State> states = states_within(pattern, teachers, kMostHalvings);
        if (states.empty()) return pattern;
        pattern.noise_share = 0;
        for (const State& state : states) {
            append(pattern, state.photons);
            pattern.noise_share += state.noise_share / float(states.size());
        }
        // The mean's own landmarks stay if the states have none, since only landmarks tell the states apart.
        if (auto landmarks = choose_landmarks(job_.camera, states); !landmarks.empty()) pattern.landmarks = landmarks;
        return pattern;
    }

private:
    struct Half {
        Teachers teachers;
        State state;
    };

    State learn_state(const Teachers& teachers, std::span<const std::int32_t> landmarks) const {
        Average average = average_unlit(job_, teachers, landmarks, width_of(psf_), execution_);
        remove_still_emitters(psf_, job_, average, execution_);
        return denoise(job_.camera, average, execution_);
    }

    Pattern pattern_of(const State& state) const {
        const Image& image = state.photons;
        Pattern pattern{image.pixels, choose_landmarks(job_.camera, {&state, 1}), state.noise_share};
        if (!pattern.landmarks.empty()) pattern.photons = with_slopes(image, execution_);
        return pattern;
    }

    /// The states that these teachers pass through, or none if their `pattern` describes them all.
    std::vector<State> states_within(const Pattern& pattern, const Teachers& teachers, int halvings) const {
        if (halvings == 0 || pattern.landmarks.empty()) return {};
        ScaleMeter meter(job_, pattern.photons, pattern.landmarks);
        const Rests before = meter.rests_of(teachers);
        for (const Parting& parting : find_partings(before)) {
            const std::vector<Half> halves = learn_halves(parting, pattern, teachers);
            Pattern finer = pattern;
            for (const Half& half : halves) append(finer, half.state.photons);
            const Rests after = ScaleMeter(job_, finer.photons, finer.landmarks).rests_of(teachers);
            const auto gains = [&](const Party& party) { return is_described_better(party, before, after); };
            if (std::ranges::any_of(parting, gains)) return states_within(halves, halvings - 1);
        }
        const std::vector<Parting> in_time = halves_in_time(int(teachers.size()));
        if (in_time.empty() || meter.shift_over(teachers) < kLongestShift * width_of(psf_)) return {};
        return states_within(learn_halves(in_time[0], pattern, teachers), halvings - 1);
    }

    std::vector<State> states_within(const std::vector<Half>& halves, int halvings) const {
        std::vector<State> all;
        for (const Half& half : halves) {
            const std::vector<State> within = states_within(pattern_of(half.state), half.teachers, halvings);
            if (within.empty()) all.push_back(half.state);
            all.insert(all.end(), within.begin(), within.end());
        }
        return all;
    }

    std::vector<Half> learn_halves(const Parting& parting, const Pattern& pattern, const Teachers& teachers) const {
        std::vector<Half> halves;
        for (const Party& party : parting) {
            Teachers own;
            for (const int index : party) own.push_back(teachers[index]);
            halves.push_back({own, learn_state(own, pattern.landmarks)});
        }
        return halves;
    }

    const Emitter& psf_;
    LocalizeJob job_;
    const Execution& execution_;
};

void check_pattern(Box size, std::span<const float> photons, std::span<const std::int32_t> landmarks) {
    const std::size_t images = photons.size() / size.pixels();
    if (images < 1 || images > kMaxBackgroundImages || images * size.pixels() != photons.size()) {
        throw std::invalid_argument("a pattern has 1 to " + std::to_string(kMaxBackgroundImages) +
                                    " images of the frames' size");
    }
    for (const std::int32_t corner : landmarks) {
        const bool ends_inside = corner / size.columns + kLandmarkBox.rows <= size.rows &&
                                 corner % size.columns + kLandmarkBox.columns <= size.columns;
        if (corner < 0 || !ends_inside) throw std::invalid_argument("a landmark must lie within the frame");
    }
}

}  // namespace

Pattern learn_pattern(const Emitter& psf, const LocalizeJob& job, const Execution& execution) {
    check_model(psf);
    check_job(job);
    if (job.frames.size < 1 || job.frames.size > kMaxTeachingFrames) {
        throw std::invalid_argument("a pattern is learnt from 1 to " + std::to_string(kMaxTeachingFrames) + " frames");
    }
    return PatternLearner(psf, job, execution).learn();
}

std::vector<float> pattern_scales(const LocalizeJob& job, std::span<const float> photons,
                                  std::span<const std::int32_t> landmarks, const Execution& execution) {
    LocalizeJob bare = job;
    bare.background = {};
    check_job(bare);
    check_pattern(job.frames.box, photons, landmarks);
    const std::size_t images = photons.size() / job.frames.box.pixels();
    std::vector<float> scales(job.frames.size * images);
    parallel_for(job.frames.size, kFramesPerTask, execution, [&](Range frames) {
        ScaleMeter meter(bare, photons, landmarks);
        for (std::ptrdiff_t frame = frames.begin; frame < frames.end; ++frame) {
            meter.measure(frame, &scales[frame * images]);
        }
    });
    return scales;
}

}  // namespace punctum
