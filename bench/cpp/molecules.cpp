// The inner loops of sites, particles, rings, tracks and bleaching steps. Their models are given, where Python learns
// them in many such passes.
#include <cmath>
#include <memory>
#include <numbers>

#include "measure.hpp"
#include "punctum/dye_counts.hpp"
#include "punctum/particles.hpp"
#include "punctum/sites.hpp"
#include "punctum/tracking.hpp"

namespace punctum::bench {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

/// Where each of `groups` runs of `size` items starts, and the last ends.
vector<std::int64_t> even_starts(int groups, int size) {
    vector<std::int64_t> starts;
    for (int group = 0; group <= groups; ++group) starts.push_back(std::int64_t(group) * size);
    return starts;
}

/// Origami of 4 x 3 sites, each with 20 blinks. Lengths are in errors.
void time_sites(int origami) {
    constexpr int kSites = 12, kBlinks = 20;
    vector<double> x, y;
    for (int site = 0; site < origami * kSites; ++site) {
        for (int blink = 0; blink < kBlinks; ++blink) {
            x.push_back(100 * (site / kSites % 25) + 6 * (site % 4) + normal(1));
            y.push_back(100 * (site / kSites / 25) + 6 * (site % kSites / 4) + normal(1));
        }
    }
    const vector<double> errors(x.size(), 1);
    const auto is_fitted = std::make_unique<bool[]>(x.size());
    std::fill_n(is_fitted.get(), x.size(), true);
    const Points blinks{std::ssize(x), {x.data(), y.data()}, {errors.data(), errors.data()}};
    FoundSites found;
    time_task(
        "Fit sites to blinks", std::ssize(x), "", [&] { found = find_sites(blinks, is_fitted.get()); },
        [&] { return counted(std::ssize(found.sites), "of ") + std::to_string(origami * kSites); });
}

/// Each particle is the reference, turned at random.
void time_alignment(int count) {
    using namespace particles;
    constexpr int kBlobs = 12, kTurns = 72;
    const auto turn = [](double angle) {
        return Rotation{std::cos(angle), -std::sin(angle), 0, std::sin(angle), std::cos(angle), 0, 0, 0, 1};
    };
    vector<Blob> design(kBlobs);
    for (Blob& blob : design) blob = {{uniform(-35, 35), uniform(-25, 25), 0}, 1};
    vector<Blob> blobs;
    for (int particle = 0; particle < count; ++particle) {
        const Rotation own = turn(uniform(0, kTurn));
        for (const auto& [at, weight] : design) {
            blobs.push_back({{own[0] * at[0] + own[1] * at[1], own[3] * at[0] + own[4] * at[1], 0}, weight});
        }
    }
    vector<Rotation> turns;
    for (int step = 0; step < kTurns; ++step) turns.push_back(turn(kTurn * step / kTurns));
    const auto starts = even_starts(count, kBlobs);
    vector<double> scores(count);
    time_task("One pass of aligning particles", count, "", [&] {
        vector<Pose> poses(count, {turn(0), {}});
        align({design, true, 60, 2, 4, 1e-5}, blobs, {starts}, turns, {}, poses, scores);
    });
}

void time_rings(int count) {
    using namespace particles;
    constexpr int kBlinks = 45;
    constexpr double kRadius = 53.7, kError = 11;
    vector<Blink> blinks(count * kBlinks);
    for (Blink& blink : blinks) {
        const double angle = uniform(0, kTurn);
        const Triple at{kRadius * std::cos(angle) + normal(kError), kRadius * std::sin(angle) + normal(kError), 0};
        blink = {at, kError * kError, 1};
    }
    const RingModel model{true, kRadius, 0, 4, 4, 0, kBlinks, 1e-4, 1};
    const auto starts = even_starts(count, kBlinks);
    vector<RingEvidence> evidence(count);
    vector<RingBlink> placed(blinks.size());
    time_task("One pass of fitting rings", count, "", [&] {
        vector<RingPose> poses(count, {{5, -5, 0}, {0, 0, 1}});
        fit_ring_poses(model, blinks, {starts}, 10, {}, poses, evidence, placed);
    });
}

/// 400 molecules on 20 x 20 µm diffuse at 1 µm²/s through frames of 10 ms, and each is replaced after 8 on average.
void time_links(int frames) {
    constexpr int kLit = 400;
    constexpr double kSide = 20'000, kJumpVariance = 20'000, kGoingOn = 7 / 8.0;
    vector<double> x, y;
    vector<std::int64_t> frame;
    for (int row = 0; row < kLit * frames; ++row) {
        const bool goes_on = row >= kLit && uniform(0, 1) < kGoingOn;
        x.push_back(goes_on ? x[row - kLit] + normal(std::sqrt(kJumpVariance)) : uniform(0, kSide));
        y.push_back(goes_on ? y[row - kLit] + normal(std::sqrt(kJumpVariance)) : uniform(0, kSide));
        frame.push_back(row / kLit);
    }
    const vector<double> errors(x.size(), 25);
    const vector<double> density(x.size(), kLit / (kSide * kSide));
    Points points{std::ssize(x), {x.data(), y.data()}, {errors.data(), errors.data()}};
    points.layer = frame.data();
    Tracks tracks;
    const auto call = [&] {
        TrackLinker linker(points, density.data(), {{650}, 12, 1e-3}, {{1, kGoingOn, kJumpVariance, 0}});
        linker.propagate(20);
        tracks = linker.likeliest();
    };
    time_task("Link a crowd whose jumps are known", points.size, "", call,
              [&] { return counted(std::ranges::max(tracks.track) + 1, "tracks"); });
}

/// Spots of four dyes that bleach in 100 frames on average. The unit is one dye's brightness.
void time_steps(int count) {
    constexpr int kFrames = 600, kDyes = 4;
    constexpr double kNoise = 0.2, kDarkening = 0.01;
    vector<double> values;
    for (int trace = 0; trace < count; ++trace) {
        for (int frame = 0, lit = kDyes; frame < kFrames; ++frame) {
            values.push_back(lit + normal(kNoise));
            lit -= uniform(0, 1) < lit * kDarkening;
        }
    }
    const auto starts = even_starts(count, kFrames);
    const vector<double> units(count, 1);
    const vector<double> peaks(count, kDyes);
    vector<std::int8_t> dyes(values.size());
    vector<double> scores(count);
    time_task("One pass of counting bleaching steps", count, "", [&] {
        dye_counts::decode({values, starts, units, peaks}, {kNoise * kNoise, 0, 0.1, kDarkening, 1e-3}, dyes, scores);
    });
}

}  // namespace

void time_molecules() {
    for (const int origami : {25, 500}) time_sites(origami);
    for (const int count : {20, 400}) time_alignment(count);
    for (const int count : {100, 1000}) time_rings(count);
    for (const int frames : {75, 750}) time_links(frames);
    for (const int count : {30, 1800}) time_steps(count);
}

}  // namespace punctum::bench
