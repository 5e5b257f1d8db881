#include "punctum/drift.hpp"

#include <array>
#include <cmath>
#include <stdexcept>

#include "kernels/drift.hpp"
#include "support/parallel.hpp"

namespace punctum {
namespace {

using Run = Neighbours::Run;

int part(double time, int parts) { return time > 0 ? int(std::min(time * parts, parts - 1.0)) : 0; }

int fold_of(float x, float y, const DensityJob& job) {
    const auto tile = [&](float at) { return std::uint64_t(at / job.tile + 1e13); };
    const std::uint64_t mixed = (tile(x) * 0x9e3779b97f4a7c15 ^ tile(y)) * 0xbf58476d1ce4e5b9;
    return int(((mixed ^ mixed >> 29) * 0x94d049bb133111eb >> 32) * job.folds >> 32);
}

}  // namespace

void count_coincidences(const Points& points, int layers, std::span<const int> lags, double reach, int bins,
                        float* votes, const Execution& execution) {
    constexpr int kMostVotes = 64;  // of a point in one run, so that a bead neither drowns nor delays the rest
    const Neighbours search(points, reach);
    std::vector<std::array<double, 2>> at(search.size());  // in bins, and in the order in which they are visited
    for (int place = 0; place < search.size(); ++place) {
        for (const int axis : {0, 1}) at[place][axis] = points.position[axis][search.row(place)] * (bins / (2 * reach));
    }
    parallel_for(layers * std::ssize(lags), 1, execution, [&](Range task) {
        const std::ptrdiff_t layer = task.begin / std::ssize(lags);
        float* histogram = votes + task.begin * bins * bins;
        const Run later = search.layer(layer + lags[task.begin % lags.size()]);
        search.sweep(search.layer(layer), later, [&](int place, std::span<const Run> runs) {
            const double left = at[place][0] - bins / 2.0, top = at[place][1] - bins / 2.0;
            for (const Run run : runs) {
                const int step = (run.end - run.begin) / kMostVotes + 1;
                for (int other = run.begin + (step > 1 ? place % step : 0); other < run.end; other += step) {
                    const double u = at[other][0] - left, v = at[other][1] - top;
                    if (u >= 0 && u < bins && v >= 0 && v < bins) ++histogram[int(v) * bins + int(u)];
                }
            }
        });
    });
}

DensitySums score_under_density(const DensityJob& job, const Execution& execution) {
    const Points& points = job.points;
    const int axes = points.position[2] ? 3 : 2;
    if (!points.error[axes - 1] || std::min({job.bins, job.periods, job.folds}) < 1 || !(job.tile >= 1)) {
        throw std::invalid_argument("a density needs an error for each position, and at least one part of each kind");
    }
    const Neighbours search(points, job.reach);
    const std::size_t length = search.size() + kBlock;
    std::vector<float> columns((2 * axes + 1) * length, 1);
    SortedPoints sorted{axes, {}, {}, nullptr, float(job.own_time)};
    auto take = [&, next = columns.data()](const double* from, auto&& convert) mutable {
        for (int place = 0; place < search.size(); ++place) next[place] = float(convert(from[search.row(place)]));
        return (next += length) - length;
    };
    for (int axis = 0; axis < axes; ++axis) {
        const double extra = job.blur[axis] * job.blur[axis] / 2;
        sorted.position[axis] =
            take(points.position[axis], [](double at) { return std::max(-1e12, std::min(1e12, at)); });
        sorted.variance[axis] = take(points.error[axis], [&](double error) { return error * error + extra; });
    }
    sorted.time = take(job.time, [](double time) { return time; });

    constexpr int kChunk = 1024, kBatch = 64 * kChunk;
    DensitySums sums{std::vector<double>(std::size_t(job.folds) * job.bins * axes * DensitySums::kTerms),
                     std::vector<double>(std::size_t(job.periods) * job.periods * 2)};
    std::vector<Score> scores(std::min(kBatch, search.size()));
    for (const auto& layer : search.layers()) {
        for (int batch = layer.places.begin; batch < layer.places.end; batch += kBatch) {
            const int size = std::min(kBatch, layer.places.end - batch);
            parallel_for(size, kChunk, execution, [&](Range chunk) {
                const Run from{batch + int(chunk.begin), batch + int(chunk.end)};
                Candidates candidates[kChunk]{};
                search.sweep(from, layer.places, [&](int place, std::span<const Run> runs) {
                    Candidates& found = candidates[place - from.begin];
                    for (std::size_t i = 0; i < runs.size(); ++i)
                        found.begin[i] = runs[i].begin, found.end[i] = runs[i].end;
                });
                with_simd([&](auto simd) {
                    density_kernel<simd>(sorted, from.begin, from.end - from.begin, candidates, &scores[chunk.begin]);
                });
            });
            for (int place = batch; place < batch + size; ++place) {  // on one thread, so that the sums never vary
                const Score& point = scores[place - batch];
                if (point.partner_time < 0) continue;
                const float time = sorted.time[place];
                const double lateral = point.curvature[0] + point.curvature[1];
                const int pair = part(time, job.periods) * job.periods + part(point.partner_time, job.periods);
                sums.partners[2 * pair] += lateral;
                sums.partners[2 * pair + 1] += lateral * lateral;
                const std::size_t fold = fold_of(sorted.position[0][place], sorted.position[1][place], job);
                double* terms = &sums.terms[(fold * job.bins + part(time, job.bins)) * axes * DensitySums::kTerms];
                for (int axis = 0; axis < axes; ++axis, terms += DensitySums::kTerms) {
                    const double score = point.score[axis], curvature = point.curvature[axis];
                    terms[DensitySums::kScore] += score;
                    terms[DensitySums::kPrecision] += point.precision[axis];
                    terms[DensitySums::kCurvature] += curvature;
                    terms[DensitySums::kScoreSquared] += score * score;
                    terms[DensitySums::kCurvatureSquared] += curvature * curvature;
                }
            }
        }
    }
    return sums;
}

}  // namespace punctum
