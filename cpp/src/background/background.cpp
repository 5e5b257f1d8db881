// The entry points for the background, and its first stage.
#include "punctum/background.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "background/levels.hpp"
#include "background/stages.hpp"
#include "engine/check_model.hpp"
#include "kernels/unlit.hpp"
#include "localize/check_job.hpp"
#include "support/parallel.hpp"

namespace punctum {
namespace {

// The plain mean includes the spots. Each round leaves out those that stand above the last, and so comes nearer.
constexpr int kRounds = 3;
// Noise passes this many standard deviations in 0.6% of the pixels, which lowers their mean by next to nothing.
constexpr float kLitHeight = 2.5f;
// In standard deviations of one frame. Leaving out other frames of mere noise hardly ever moves a mean so far.
constexpr float kUnsettledFall = 3;
constexpr float kBlurReachInWidths = 2;
constexpr int kRowsPerBand = 32;  // a band of a wide frame stays in the cache, and the blur's margins add a fifth
constexpr std::ptrdiff_t kFramesPerTask = 64;
constexpr float kFlashBrightness = 2;  // times that of every other frame

/// A frame far brighter than all others, as the first one of a camera often is, would outweigh them with another
/// pattern. The last frame is no flash, since it may show a light that was switched on.
std::optional<std::ptrdiff_t> find_flash(const LocalizeJob& job) {
    if (job.frames.size < 3) return {};
    const Image even(job.frames.box);
    LevelMeter meter(job, even.pixels.data(), 0);
    std::vector<float> levels(job.frames.size);
    for (std::ptrdiff_t frame = 0; frame < job.frames.size; ++frame) levels[frame] = meter.level(frame);
    const std::ptrdiff_t brightest = std::ranges::max_element(levels) - levels.begin();
    const float highest = std::exchange(levels[brightest], 0.0f);
    if (brightest == job.frames.size - 1 || highest <= kFlashBrightness * std::ranges::max(levels)) return {};
    return brightest;
}

}  // namespace

float width_of(const Emitter& psf) {
    return std::visit([](const auto& model) { return model.width(); }, psf);
}

float variance_at(const Camera& camera, float photons) {
    return camera.excess * (std::max(photons, 0.0f) + pedestal_of(camera));
}

Average average_unlit(const LocalizeJob& job, float width, const Execution& execution) {
    const Box size = job.frames.box;
    const float pedestal = pedestal_of(job.camera);
    const int reach = std::clamp(int(std::ceil(kBlurReachInWidths * width)), 1, kMaxReach);
    Weights taps = gaussian_taps(width, reach);
    const float norm = std::sqrt(overlap_of(taps, taps));
    for (float& tap : taps) tap /= norm;

    Average average{Image(size), Image(size)};
    Image next(size);
    std::vector<float> levels(job.frames.size, 1);
    const std::optional<std::ptrdiff_t> flash = find_flash(job);
    for (int round = 0; round <= kRounds; ++round) {
        const bool is_plain_mean = round == 0;
        if (!is_plain_mean) {
            LevelMeter meter(job, average.photons.pixels.data(), pedestal);
            for (std::ptrdiff_t frame = 0; frame < job.frames.size; ++frame) levels[frame] = meter.level(frame);
        }
        if (flash) levels[*flash] = 0;
        const UnlitJob unlit{.levels = levels.data(),
                             .pedestal = pedestal,
                             .pattern = average.photons.pixels.data(),
                             .taps = taps.data(),
                             .reach = is_plain_mean ? 0 : reach,
                             .lit_height = is_plain_mean ? std::numeric_limits<float>::infinity() : kLitHeight,
                             .next_pattern = next.pixels.data(),
                             .weights = average.frames.pixels.data()};
        parallel_for(size.rows, kRowsPerBand, execution,
                     [&](Range rows) { with_simd([&](auto simd) { unlit_kernel<simd>(job, unlit, rows); }); });
        std::swap(average.photons, next);
    }
    for (int i = 0; i < size.pixels(); ++i) {
        const float fall = std::max(next[i] - average.photons[i], 0.0f);
        average.photons[i] -= pedestal;
        if (fall * fall > kUnsettledFall * kUnsettledFall * variance_at(job.camera, average.photons[i])) {
            average.unsettled.push_back(i);
        }
    }
    return average;
}

Pattern learn_pattern(const Emitter& psf, const LocalizeJob& job, const Execution& execution) {
    check_model(psf);
    check_job(job);
    if (job.frames.size < 1 || job.frames.size > kMaxTeachingFrames) {
        throw std::invalid_argument("a pattern is learnt from 1 to " + std::to_string(kMaxTeachingFrames) + " frames");
    }
    Average average = average_unlit(job, width_of(psf), execution);
    remove_still_emitters(psf, job, average, execution);
    return denoise(job.camera, average, execution);
}

std::vector<float> pattern_scales(const LocalizeJob& job, const float* pattern, const Execution& execution) {
    check_job(job);
    std::vector<float> scales(job.frames.size);
    parallel_for(job.frames.size, kFramesPerTask, execution, [&](Range frames) {
        LevelMeter meter(job, pattern, 0);
        for (std::ptrdiff_t frame = frames.begin; frame < frames.end; ++frame) {
            const float level = meter.level(frame);
            scales[frame] = std::min(level, meter.highest_contrast(level));
        }
    });
    return scales;
}

}  // namespace punctum
