// Merging, rendering, drift and clusters.
#include <cstdint>
#include <utility>

#include "measure.hpp"
#include "punctum/blinks.hpp"
#include "punctum/clusters.hpp"
#include "punctum/drift.hpp"
#include "punctum/render.hpp"

namespace punctum::bench {
namespace {

/// Blinks of three frames on average at random sites, in nm.
struct Table {
    vector<double> x, y, error;
    vector<std::int64_t> frame;

    Table(int rows, int frames, double side, int sites, double precision) : error(rows, precision) {
        vector<double> places(2 * sites);
        for (double& place : places) place = uniform(0, side);
        int site = 0;
        int time = 0;
        for (int row = 0; row < rows; ++row, ++time) {
            if (row == 0 || uniform(0, 3) < 1) {  // a new blink begins
                site = int(uniform(0, sites));
                time = int(double(frames) * row / rows);
            }
            x.push_back(places[2 * site] + normal(precision));
            y.push_back(places[2 * site + 1] + normal(precision));
            frame.push_back(time);
        }
    }
    Points positions() const { return {std::ssize(x), {x.data(), y.data()}}; }
    Points with_errors() const { return {std::ssize(x), {x.data(), y.data()}, {error.data(), error.data()}}; }
};

void time_steps(int rows, int frames, int pixels, int sites) {
    const Table table(rows, frames, 10.0 * pixels, sites, 8);
    Points by_frame = table.with_errors();
    by_frame.layer = table.frame.data();
    Blinks blinks;
    const auto merge = [&] {
        blinks = link(by_frame, {.reach = 45, .chi_square = 16, .most_lag = 2});
        for (const auto* column : {&table.x, &table.y}) {
            vector<double> sums(blinks.detections.size()), weights(sums.size());
            add_up(blinks, column->data(), table.error.data(), sums.data(), weights.data());
        }
    };
    time_task("Merge", rows, "rows", merge, [&] { return counted(std::ssize(blinks.detections), "blinks"); });
    for (const auto& [name, points] :
         {std::pair{"Render a histogram", table.positions()}, {"Render", table.with_errors()}}) {
        time_task(name, rows, "rows", [&, &points = points] {
            vector<float> image(pixels * pixels);
            render(points, nullptr, {image.data(), pixels, {pixels, pixels, 1}, {0, 0, 0}, {10, 10, 1}});
        });
    }
    vector<double> time(rows);
    std::ranges::transform(table.frame, time.begin(),
                           [&](auto frame) { return std::min(double(frame) / frames, 1.0); });
    time_task("One pass of drift correction", rows, "", [&] {
        score_under_density({.points = table.with_errors(),
                             .time = time.data(),
                             .own_time = 10.0 / frames,
                             .blur = {0, 0, 0},
                             .reach = 40,
                             .bins = 256,
                             .periods = 8,
                             .folds = 4,
                             .tile = 500});
    });
}

void time_clusters(int rows) {
    const Table table(rows, 1, 25600, rows / 50, 5);
    vector<int> labels(rows);
    time_task(
        "Cluster", rows, "rows", [&] { dbscan(table.positions(), 10, 10, {}, labels.data()); },
        [&] { return counted(std::ranges::max(labels) + 1, "clusters"); });
}

}  // namespace

void time_tables() {
    time_steps(20'000, 2000, 640, 480);
    time_steps(1'000'000, 20'000, 2560, 24'000);
    for (const int rows : {10'000, 1'000'000}) time_clusters(rows);
}

}  // namespace punctum::bench
