// Tests of learning a background, and of localizing on top of it.
#include "punctum/background.hpp"

#include "models.hpp"

using namespace punctum;

namespace {

constexpr int kFrames = 12;
const FixedGaussian kPsf{{1.3, 1.3}};

double glow(int pixel, Box size) {
    return 60 + 25 * std::sin(0.3 * (pixel % size.columns)) * std::cos(0.25 * (pixel / size.columns));
}

double level_of(int frame) { return 1.1 - 0.2 * frame / (kFrames - 1); }

/// Noise-free frames of a fading glow, with a spot that jumps about and a bead that moves by `step` a frame.
std::vector<float> record(Box size, double bead_photons, double step) {
    std::vector<float> frames;
    for (int frame = 0; frame < kFrames; ++frame) {
        const std::vector<double> spot{size.columns * scatter(frame * frame), size.rows * scatter(frame), 2000, 0};
        const std::vector<double> bead{size.columns / 2.0 + step * frame, size.rows / 2.0, bead_photons, 0};
        const auto spot_light = expected_image(kPsf, size, spot);
        const auto bead_light = expected_image(kPsf, size, bead);
        for (int i = 0; i < size.pixels(); ++i) {
            frames.push_back(float(level_of(frame) * glow(i, size) + spot_light[i] + bead_light[i]));
        }
    }
    return frames;
}

LocalizeJob job_on(const std::vector<float>& frames, Box size) { return {view_images(frames, size), {}, {}, {}, {}}; }

double largest_miss(const Pattern& pattern, Box size) {
    double miss = 0;
    for (int i = 0; i < size.pixels(); ++i) miss = std::max(miss, std::abs(pattern.photons[i] - glow(i, size)));
    return miss;
}

}  // namespace

TEST_CASE("the pattern is the glow, without spots that blink and beads that stay or drift") {
    const Box size{45, 51};
    const double frame_noise = std::sqrt(60.0);
    const float still_limit = 1.5f * frame_noise;  // under a still bead, no frame shows the glow at all
    for (const double bead_photons : {0.0, 3000.0, 30000.0}) {
        INFO(bead_photons);
        CHECK(largest_miss(learn_pattern(kPsf, job_on(record(size, bead_photons, 0), size)), size) < still_limit);
    }
    // The glow under a bead's whole path is unknown. It may be missed by its own level, which is 2% of the bead's peak.
    CHECK(largest_miss(learn_pattern(kPsf, job_on(record(size, 30000, 0.15), size)), size) < 60);
}

TEST_CASE("each frame's scale follows its level, whatever the threads") {
    const Box size{70, 37};
    const std::vector<float> frames = record(size, 3000, 0);
    const LocalizeJob job = job_on(frames, size);
    const Pattern pattern = learn_pattern(kPsf, job);
    CHECK(pattern.photons == learn_pattern(kPsf, job, kTwoThreads).photons);
    const std::vector<float> scales = pattern_scales(job, pattern.photons, pattern.landmarks, kTwoThreads);
    const std::size_t images = scales.size() / kFrames;
    // A frame has its level, or a scale that also makes up for what smoothing took from the pattern.
    for (int frame = 0; frame < kFrames; ++frame) {
        CHECK_GT(scales[frame * images], level_of(frame) - 0.02);
        CHECK_LT(scales[frame * images], 1.15 * level_of(frame));
    }
}

TEST_CASE("a bead on a slope is found in its place once the background is known") {
    const Box size{45, 41};
    const std::vector<float> frames = record(size, 1500, 0);
    LocalizeJob job = job_on(frames, size);
    const auto nearest = [&] {
        double distance = INFINITY;
        for (const Localizations& part : localize(kPsf, job)) {
            const std::size_t rows = part.status.size();
            for (std::size_t row = 0; row < rows && part.frame[row] == 0; ++row) {
                const double x = part.left[row] + part.values[2 * kX * rows + row];
                const double y = part.top[row] + part.values[2 * kY * rows + row];
                distance = std::min(distance, std::hypot(x - size.columns / 2.0, y - size.rows / 2.0));
            }
        }
        return distance;
    };
    const double on_flat = nearest();
    const Pattern pattern = learn_pattern(kPsf, job);
    const std::vector<float> scales = pattern_scales(job, pattern.photons, pattern.landmarks);
    job.background = {view_images(pattern.photons, size), scales.data(), pattern.noise_share};
    CHECK(nearest() < on_flat / 4);
}

TEST_CASE("the scales of the slopes give each frame's drift") {
    const Box size{48, 56};
    const auto drift_of = [](int frame) { return 0.1 * (frame - (kFrames - 1) / 2.0); };
    std::vector<float> frames;
    for (int frame = 0; frame < kFrames; ++frame) {
        for (int i = 0; i < size.pixels(); ++i) {
            const double x = i % size.columns + drift_of(frame);
            frames.push_back(float(600 + 250 * std::sin(0.3 * x) * std::cos(0.25 * (i / size.columns))));
        }
    }
    const LocalizeJob job = job_on(frames, size);
    const Pattern pattern = learn_pattern(kPsf, job);
    const std::vector<float> scales = pattern_scales(job, pattern.photons, pattern.landmarks);
    REQUIRE(scales.size() == 3 * kFrames);
    for (int frame = 0; frame < kFrames; ++frame) {
        CHECK_NEAR(scales[3 * frame + 1], drift_of(frame), 0.06);  // a drift under that is not told from none
        CHECK_NEAR(scales[3 * frame + 2], 0, 0.01);
    }
    CHECK_REFUSED(pattern_scales(job, pattern.photons, std::vector<std::int32_t>{size.pixels() - 1}));
}

TEST_CASE("frames of any size and content give a finite pattern and finite scales") {
    for (const Box size : {Box{1, 1}, Box{1, 40}, Box{33, 2}, Box{17, 19}}) {
        for (const float spoilt : {NAN, INFINITY, -1e9f, 0.0f}) {
            for (const int every : {1, 7}) {
                INFO(size.rows, " x ", size.columns, ": ", spoilt, " in every ", every);
                std::vector<float> frames = record(size, 30000, 0.1);
                for (std::size_t i = 0; i < frames.size(); i += every) frames[i] = spoilt;
                const Pattern pattern = learn_pattern(kPsf, job_on(frames, size));
                CHECK(std::isfinite(total(pattern.photons) + pattern.noise_share));
                CHECK(std::isfinite(total(pattern_scales(job_on(frames, size), pattern.photons, pattern.landmarks))));
            }
        }
    }
    CHECK_REFUSED(learn_pattern(kPsf, job_on({}, {5, 5})));
}
