// The first stage of learning a background: the mean of each pixel while no spot lights it.
#include <algorithm>
#include <cmath>

#include "background/landmarks.hpp"
#include "background/levels.hpp"
#include "background/stages.hpp"
#include "kernels/unlit.hpp"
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
constexpr float kContrastErrors = 3;
// The teachers' contrasts average to 1 if the mean's bright part is background, and to less if it is made of blinks.
constexpr float kLeastMeanContrast = 0.8f;

/// How each frame shows an image: its scales, as in Background, and the even light beyond them.
struct Showing {
    std::vector<float> images, scales, rests;

    Showing(const LocalizeJob& job, std::vector<float> photons)
        : images(std::move(photons)),
          scales(job.frames.size * (images.size() / job.frames.box.pixels())),
          rests(job.frames.size) {}

    std::ptrdiff_t count() const { return std::ssize(scales) / std::ssize(rests); }
    float* scales_of(int frame) { return &scales[frame * count()]; }
};

/// A teacher's level, or its contrast where that plainly differs.
std::vector<float> rough_scales(const std::vector<LevelMeter::Reading>& readings) {
    float total_contrast = 0;
    for (const auto& reading : readings) total_contrast += reading.contrast;
    const bool has_contrast = total_contrast > kLeastMeanContrast * float(readings.size());
    std::vector<float> scales;
    for (const auto& [level, contrast, contrast_error] : readings) {
        const bool differs = has_contrast && std::abs(contrast - level) > kContrastErrors * contrast_error;
        scales.push_back(differs ? contrast : level);
    }
    return scales;
}

Showing compare(const LocalizeJob& job, const Teachers& teachers, const Image& mean,
                std::span<const std::int32_t> landmarks, const Execution& execution) {
    LevelMeter meter(job, mean.pixels.data());
    std::vector<LevelMeter::Reading> readings;
    for (const int frame : teachers) readings.push_back(meter.level_and_contrast(frame));
    const std::vector<float> rough = rough_scales(readings);

    Showing showing(job, landmarks.empty() ? mean.pixels : with_slopes(mean, execution));
    LandmarkFit fit(job, showing.images, landmarks);
    for (std::size_t i = 0; i < teachers.size(); ++i) {
        const int frame = teachers[i];
        float* scales = showing.scales_of(frame);
        scales[0] = rough[i];
        fit.improve(frame, scales);
        const bool has_its_level = scales[0] == readings[i].level;
        showing.rests[frame] = has_its_level ? (scales[0] - 1) * pedestal_of(job.camera) : meter.rest(frame, scales[0]);
    }
    return showing;
}

Showing all_alike(const LocalizeJob& job, const Teachers& teachers, const Image& image) {
    Showing showing(job, image.pixels);
    for (const int frame : teachers) *showing.scales_of(frame) = 1;
    return showing;
}

}  // namespace

float width_of(const Emitter& psf) {
    return std::visit([](const auto& model) { return model.width(); }, psf);
}

float variance_at(const Camera& camera, float photons) {
    return camera.excess * (std::max(photons, 0.0f) + pedestal_of(camera));
}

Average average_unlit(const LocalizeJob& job, const Teachers& teachers, std::span<const std::int32_t> landmarks,
                      float width, const Execution& execution) {
    const Box size = job.frames.box;
    const float pedestal = pedestal_of(job.camera);
    const int reach = std::clamp(int(std::ceil(kBlurReachInWidths * width)), 1, kMaxReach);
    Weights taps = gaussian_taps(width, reach);
    const float norm = std::sqrt(overlap_of(taps, taps));
    for (float& tap : taps) tap /= norm;

    Average average{int(teachers.size()), Image(size), Image(size)};
    Image next(size);
    for (int round = 0; round <= kRounds; ++round) {
        const bool is_plain_mean = round == 0;
        const Showing showing = is_plain_mean ? all_alike(job, teachers, average.photons)
                                              : compare(job, teachers, average.photons, landmarks, execution);
        const Stack images = Stack::packed(showing.images.data(), showing.count(), size);
        const UnlitJob unlit{.background = {.pattern = images, .scales = showing.scales.data()},
                             .rests = showing.rests.data(),
                             .pedestal = pedestal,
                             .taps = taps.data(),
                             .reach = is_plain_mean ? 0 : reach,
                             .lit_height = is_plain_mean ? std::numeric_limits<float>::infinity() : kLitHeight,
                             .next_image = next.pixels.data(),
                             .weights = average.frames.pixels.data()};
        parallel_for(size.rows, kRowsPerBand, execution,
                     [&](Range rows) { with_simd([&](auto simd) { unlit_kernel<simd>(job, unlit, rows); }); });
        std::swap(average.photons, next);
    }
    for (int i = 0; i < size.pixels(); ++i) {
        const float fall = std::max(next[i] - average.photons[i], 0.0f);
        if (fall * fall > kUnsettledFall * kUnsettledFall * variance_at(job.camera, average.photons[i])) {
            average.unsettled.push_back(i);
        }
    }
    return average;
}

}  // namespace punctum
