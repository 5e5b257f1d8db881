// Finding particles, aligning them, and fitting rings.
#include "punctum/particles.hpp"

#include <numbers>

#include "common.hpp"

using namespace punctum::particles;

namespace {

constexpr double kTurn = 2 * std::numbers::pi;

Rotation about_z(double angle) {
    return {std::cos(angle), -std::sin(angle), 0, std::sin(angle), std::cos(angle), 0, 0, 0, 1};
}

Triple moved(const Pose& pose, const Triple& point) {
    Triple result = pose.shift;
    for (int row = 0; row < 3; ++row)
        for (int column = 0; column < 3; ++column) result[row] += pose.rotation[3 * row + column] * point[column];
    return result;
}

}  // namespace

TEST_CASE("groups must cover their items in order") {
    const std::vector<std::int64_t> rising{0, 2, 5}, falling{0, 6, 5};
    CHECK_NOTHROW(Groups{rising}.check(5));
    CHECK_REFUSED(Groups{rising}.check(4));
    CHECK_REFUSED(Groups{falling}.check(5));
}

TEST_CASE("a sparse image is filtered, and summed in zones") {
    const std::int64_t centre = 10 * SparseImage::kRow + 10;
    const std::vector<std::int64_t> keys{centre - 1, centre, centre + SparseImage::kRow,
                                         centre + 50 * SparseImage::kRow};
    const std::vector<double> values{1, 4, 2, 0.1}, kernel{0, 1, 0, 1, 2, 1, 0, 1, 0};
    const SparseImage image{keys, values};

    const std::vector<Peak> peaks = filtered_peaks(image, {kernel, 1}, 1, kTwoThreads);
    REQUIRE(peaks.size() == 1);
    CHECK(peaks[0].key == centre);
    CHECK_NEAR(peaks[0].height, 11, 1e-6);

    const std::vector<int> zones{-1, 1, -1, 1, 0, 1, -1, 1, -1};
    std::vector<double> sums(2);
    sum_zones(image, std::span(&centre, 1), {zones, 1}, 2, kTwoThreads, sums);
    CHECK(sums == std::vector<double>{4, 3});
}

TEST_CASE("blobs are numbered from 0 in each particle") {
    const std::vector<Triple> points{{5, 0, 0}, {0, 0, 0}, {0.5, 0, 0}, {0, 0, 0}};
    const std::vector<std::int64_t> starts{0, 3, 4};
    std::vector<int> labels(points.size());
    gather_blobs(points, {starts}, kTwoThreads, labels);
    CHECK(labels == std::vector<int>{1, 0, 0, 0});
}

TEST_CASE("a turned and shifted particle is laid back on its reference") {
    const std::vector<Blob> shape{{{-20, -5, 0}, 1}, {{0, -5, 0}, 1}, {{25, -5, 0}, 1}, {{-20, 15, 0}, 1}};
    std::vector<Blob> particle;
    for (const Blob& blob : shape) particle.push_back({moved({about_z(2), {4, -3, 0}}, blob.at), 1});
    std::vector<Rotation> turns;
    for (int step = 0; step < 72; ++step) turns.push_back(about_z(kTurn * step / 72));
    const std::vector<std::int64_t> starts{0, 4};
    Pose pose{about_z(0), {}};
    double score = 0;

    const Reference reference{shape, true, 60, 2, 3, 1e-4};
    align(reference, particle, {starts}, turns, kTwoThreads, std::span(&pose, 1), std::span(&score, 1));
    CHECK(score > 0);
    for (std::size_t blob = 0; blob < shape.size(); ++blob)
        for (const int axis : {0, 1}) CHECK_NEAR(moved(pose, particle[blob].at)[axis], shape[blob].at[axis], 0.5);
}

TEST_CASE("a ring's centre is found from part of it, beside a stray") {
    std::vector<Blink> blinks;
    for (int corner = 0; corner < 6; ++corner)
        blinks.push_back({{3 + 50 * std::cos(kTurn * corner / 8), -2 + 50 * std::sin(kTurn * corner / 8), 0}, 16, 16});
    blinks.push_back({{0, 5, 0}, 16, 16});
    const std::vector<std::int64_t> starts{0, std::ssize(blinks)};
    RingPose pose{{0, 0, 0}, {0, 0, 1}};
    RingEvidence evidence{};
    std::vector<RingBlink> placed(blinks.size());

    const RingModel model{true, 50, 0, 1, 1, 0.01, 6, 1e-5, 100};
    fit_ring_poses(model, blinks, {starts}, 50, kTwoThreads, std::span(&pose, 1), std::span(&evidence, 1), placed);
    CHECK_NEAR(pose.centre[0], 3, 0.2);
    CHECK_NEAR(pose.centre[1], -2, 0.2);
    CHECK(placed.front().odds > 10);
    CHECK(placed.back().odds < 0.1);
}
