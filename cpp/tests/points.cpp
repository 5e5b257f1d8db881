// What is done with a table: rendering, clusters, blinks and drift.
#include "common.hpp"
#include "punctum/blinks.hpp"
#include "punctum/clusters.hpp"
#include "punctum/drift.hpp"
#include "punctum/render.hpp"
#include "punctum/screen.hpp"

using namespace punctum;

namespace {

struct Table {
    std::vector<double> x, y, z, error;
    std::vector<std::int64_t> layer;

    void add(double at_x, double at_y, double at_z = 0, std::int64_t in_layer = 0, double width = 1) {
        x.push_back(at_x);
        y.push_back(at_y);
        z.push_back(at_z);
        layer.push_back(in_layer);
        error.push_back(width);
    }
    int size() const { return int(x.size()); }
    Points points(int axes, bool errors, bool layers = false) const {
        Points view{size(), {x.data(), y.data(), axes == 3 ? z.data() : nullptr}, {}, layers ? layer.data() : nullptr};
        for (int axis = 0; errors && axis < axes; ++axis) view.error[axis] = error.data();
        return view;
    }
};

std::vector<float> picture(const Points& points, int columns, int rows, int planes = 1) {
    const int stride = std::max(columns, kLeastStride);
    std::vector<float> pixels(stride * rows * planes);
    render(points, nullptr, {pixels.data(), stride, {columns, rows, planes}, {0, 0, 0}, {1, 1, 1}}, kTwoThreads);
    return pixels;
}

}  // namespace

TEST_CASE("a picture holds the mass that falls on it") {
    Table table;
    for (int i = 0; i < 99; ++i) table.add(15 + 7 * scatter(i), 15 + 120 * scatter(i * i), 15, 0, 0.01 + 0.04 * i);
    for (const double lost : {double(NAN), double(INFINITY), -1e300, 1e9}) {
        table.add(lost, 5);
        table.add(5, lost);
    }
    for (const int axes : {2, 3}) {
        for (const bool errors : {false, true})
            CHECK_NEAR(total(picture(table.points(axes, errors), 37, 150, axes == 3 ? 30 : 1)), 99, 0.01);
    }
    CHECK(total(picture(Table().points(2, true), 1, 1)) == 0);
    CHECK_REFUSED(picture(table.points(2, false), 0, 1));
}

TEST_CASE("a Gaussian on a corner leaves a quarter of itself") {
    for (const int side : {1, 15, 16, 17, 33}) {
        Table table;
        for (int i = 0; i < 4; ++i) table.add(i % 2 * side, i / 2 * side, 0, 0, side / 4.0);
        const std::vector<float> pixels = picture(table.points(2, true), side, side);
        double sum = 0;
        for (int i = 0; i < side * side; ++i) sum += pixels[i / side * std::max(side, kLeastStride) + i % side];
        CHECK_NEAR(sum, 1, 0.005);
    }
}

TEST_CASE("a screen shows the rows within its bounds, by kind or in colour") {
    Table table;
    for (int i = 0; i < 600; ++i) table.add(i % 6 - 1, i / 6 % 5 - 1, i < 300 ? 0 : 1);
    table.add(NAN, 0);
    const Bounds bounds[] = {{0, 4}, {0, 3}, {0, 1}};
    std::vector<std::ptrdiff_t> rows(121), few(7);
    CHECK(rows_within(table.points(3, false), bounds, rows) == 120);
    CHECK(rows_within(table.points(3, false), bounds, few) == -1);

    std::vector<std::uint16_t> codes(table.size());
    for (int i = 0; i < table.size(); ++i) codes[i] = i / 30 % 3;
    const std::vector<float> palette(2 * 4, 0.5f);
    std::vector<float> kinds(2 * 12), colours(4 * 12);
    tally(table.points(3, false), bounds[2], codes.data(), 2, nullptr, {kinds.data(), 4, {4, 3, 2}, {}, {1, 1, 1}});
    tally(table.points(2, false), {}, codes.data(), 2, palette.data(), {colours.data(), 4, {4, 3, 1}, {}, {1, 1, 1}});
    CHECK(total(kinds) == 7 * 12);
    CHECK(colours == std::vector<float>(4 * 12, 14 * 0.5f));
}

TEST_CASE("folding keeps the weight of each half") {
    Table table;
    for (int i = 0; i < 30; ++i) table.add(1e4 * (scatter(i) - 0.5), -50.0 * i, 0, i % 3 == 0);
    table.add(NAN, 0);
    const std::vector<double> weights(table.size(), 2);
    std::vector<float> images(2 * 64);
    fold(table.points(2, false, true), weights.data(), 10, 0.3, 3, images.data());
    CHECK(total(images) == 60);
    CHECK(std::accumulate(images.begin() + 64, images.end(), 0.f) == 20);
}

TEST_CASE("neighbours are counted as by comparing every pair") {
    for (const int size : {0, 1, 2, 300}) {
        Table table;
        for (int i = 0; i < size; ++i) table.add(40 * scatter(i) - 20, 30 * scatter(i * i) - 20, 9 * scatter(i * 7));
        for (const int axes : {2, 3}) {
            std::vector<int> counts(size), expected(size);
            count_neighbours(table.points(axes, false), 3, 1000, kTwoThreads, counts.data());
            for (int i = 0; i < size * size; ++i) {
                const int a = i / size;
                const int b = i % size;
                const double along_z = (axes - 2) * (table.z[a] - table.z[b]);
                expected[a] += std::hypot(table.x[a] - table.x[b], table.y[a] - table.y[b], along_z) <= 3;
            }
            CHECK(counts == expected);
        }
    }
}

TEST_CASE("DBSCAN joins chains and leaves strays out") {
    Table table;
    for (int i = 0; i < 100; ++i) table.add(0.4 * (i / 2), i % 2 * 5.0);
    table.add(-9, 0);
    table.add(NAN, 0);
    for (const int axes : {2, 3}) {
        std::vector<int> labels(table.size());
        dbscan(table.points(axes, false), 1, 4, kTwoThreads, labels.data());
        for (int i = 0; i < 100; ++i) CHECK(labels[i] == labels[i % 2]);
        CHECK(labels[0] + labels[1] == 1);
        CHECK(labels[100] == -1);
        CHECK(labels[101] == -1);
        std::vector<int> in_bands(table.size());
        dbscan(table.points(axes, false), 1, 4, kTwoThreads, in_bands.data(), 10);
        CHECK(in_bands == labels);
    }
    CHECK_NOTHROW(dbscan(Table().points(2, false), 1, 4, {}, nullptr));
    CHECK_REFUSED(dbscan(table.points(2, false), 0, 4, {}, nullptr));
}

TEST_CASE("blinks bridge a gap only as long as allowed") {
    Table table;
    for (const int frame : {0, 1, 3, 7}) {
        for (int site = 0; site < 50; ++site) table.add(site % 7 * 20 + 0.1 * frame, site / 7 * 20, 0, frame);
    }
    table.add(NAN, 0);
    table.add(0, 0, 0, -1);
    for (const int axes : {2, 3}) {
        CHECK(link(table.points(axes, false, true), {.reach = 2}).detections.size() == 150);
        const Blinks blinks =
            link(table.points(axes, true, true), {.reach = 2, .chi_square = 9, .most_lag = 2}, kTwoThreads);
        REQUIRE(blinks.detections.size() == 100);
        std::vector<double> sums(100), weights(100);
        add_up(blinks, table.y.data(), table.error.data(), sums.data(), weights.data());
        CHECK(total(weights) == 200);
        CHECK(total(sums) == total(table.y));
    }
    CHECK(link(Table().points(2, false, true), {.reach = 2}).detections.empty());
}

TEST_CASE("a shift between two times shows in the votes and in the scores") {
    Table table;
    std::vector<double> time;
    for (int i = 0; i < 2 * 601; ++i) {
        table.add(i / 2 % 25 * 30 + 0.75 * (i % 2), i / 50 * 30, 0, i % 2);
        time.push_back(i % 2);
    }
    const int lags[] = {1};
    const std::vector<Shift> shifts = shifts_between_windows(table.points(2, false, true), 2, lags, 4.5, kTwoThreads);
    CHECK(shifts[0].is_clear);
    CHECK_NEAR(shifts[0].x, 0.75, 0.11);  // half a bin
    CHECK_NEAR(shifts[0].y, 0, 0.01);
    CHECK(!shifts[1].is_clear);
    CHECK(!shifts_between_windows(Table().points(2, false, true), 2, lags, 4.5)[0].is_clear);

    for (const int axes : {2, 3}) {
        const DensityJob job{.points = table.points(axes, true),
                             .time = time.data(),
                             .own_time = 0.1,
                             .blur = {0, 0, 0},
                             .reach = 6,
                             .bins = 2,
                             .periods = 2,
                             .folds = 1,
                             .tile = 100};
        const std::vector<double> terms = score_under_density(job, kTwoThreads).by_bin;
        const auto along = [&](int term, int axis) { return &terms[(term * axes + axis) * job.bins]; };
        const double early = along(DensitySums::kScore, 0)[0];
        const double late = along(DensitySums::kScore, 0)[1];
        CHECK_NEAR(std::abs(early) / along(DensitySums::kPrecision, 0)[0], 0.75, 0.01);
        CHECK_NEAR(early, -late, 0.01);
        CHECK(along(DensitySums::kScore, 1)[0] == 0);
    }
}

TEST_CASE("a square counts as visited in its own layer, and for a span of time") {
    Table table;
    const double time[] = {0, 1, 2, 2, 2, 9};
    const bool expected[] = {false, false, true, false, false, false};
    table.add(-1, 1);
    table.add(-2, 2);  // too soon
    table.add(-3, 3);
    table.add(3, 3);         // in the next square
    table.add(-3, 3, 0, 1);  // in another layer
    table.add(-4, 4);        // too late
    VisitJob job{table.points(2, false, true), time, 1.5, 5, 10, {0, 0}};
    bool is_visited[6];
    find_visited(job, is_visited);
    CHECK(std::ranges::equal(is_visited, expected));
    job.shift[0] = -10;
    find_visited(job, is_visited);
    CHECK((is_visited[3] && !is_visited[2]));
}
