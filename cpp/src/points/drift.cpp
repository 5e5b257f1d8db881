// The score of each point under the density of the others.
#include "punctum/drift.hpp"

#include <cmath>
#include <stdexcept>

#include "kernels/drift.hpp"
#include "support/parallel.hpp"

namespace punctum {
namespace {

using Run = Neighbours::Run;

constexpr int kChunk = 1024;         // points in one thread's task
constexpr int kBatch = 64 * kChunk;  // points whose scores are held at once

/// Returns which of `parts` equal parts of [0, 1] holds the time.
int part_of(double time, int parts) { return time > 0 ? int(std::min(time * parts, parts - 1.0)) : 0; }

/// Deals a position's tile into a fold, by a hash with the multipliers of SplitMix64.
int fold_of(float x, float y, const DensityJob& job) {
    constexpr double kOffset = 1e13;  // beyond kFarthest, so that every tile's index is positive
    const auto tile = [&](float at) { return std::uint64_t(at / job.tile + kOffset); };
    const std::uint64_t mixed = (tile(x) * 0x9e3779b97f4a7c15 ^ tile(y)) * 0xbf58476d1ce4e5b9;
    const std::uint64_t hash = (mixed ^ mixed >> 29) * 0x94d049bb133111eb >> 32;
    return int(hash * job.folds >> 32);
}

/// Copies the job's columns into `storage`, as floats in the order of the search, and returns the kernel's view.
SortedPoints sort_columns(const DensityJob& job, const Neighbours& search, int axes, std::vector<float>& storage) {
    static constexpr double kFarthest = 1e12;  // the square of a distance still fits a float
    const std::size_t length = search.size() + kNeighbourBlock;
    storage.assign((2 * axes + 1) * length, 1);
    float* next = storage.data();
    const auto take = [&](const double* from, auto&& convert) {
        float* column = next;
        next += length;
        for (int place = 0; place < search.size(); ++place) column[place] = float(convert(from[search.row(place)]));
        return column;
    };
    SortedPoints sorted{.axes = axes, .position = {}, .variance = {}, .time = nullptr, .own_time = float(job.own_time)};
    for (int axis = 0; axis < axes; ++axis) {
        const double extra = job.blur[axis] * job.blur[axis] / 2;  // each point of a pair brings half of the blur
        sorted.position[axis] =
            take(job.points.position[axis], [](double at) { return std::max(-kFarthest, std::min(kFarthest, at)); });
        sorted.variance[axis] = take(job.points.error[axis], [&](double error) { return error * error + extra; });
    }
    sorted.time = take(job.time, [](double time) { return time; });
    return sorted;
}

/// Scores the places of `chunk`, at most kChunk, under the other points of their `layer`.
void score_chunk(const Neighbours& search, const SortedPoints& sorted, Run chunk, Run layer, Score* scores) {
    Candidates candidates[kChunk]{};
    search.sweep(chunk, layer, [&](int place, std::span<const Run> runs) {
        Candidates& found = candidates[place - chunk.begin];
        for (std::size_t i = 0; i < runs.size(); ++i) {
            found.begin[i] = runs[i].begin;
            found.end[i] = runs[i].end;
        }
    });
    with_simd(
        [&](auto simd) { density_kernel<simd>(sorted, chunk.begin, chunk.end - chunk.begin, candidates, scores); });
}

void add_score(const DensityJob& job, const SortedPoints& sorted, int place, const Score& point, DensitySums& sums) {
    if (point.partner_time < 0) return;
    const float time = sorted.time[place];
    const double lateral = point.curvature[0] + point.curvature[1];
    const int period = part_of(time, job.periods);
    const int pair = period * job.periods + part_of(point.partner_time, job.periods);
    sums.partners[2 * pair] += lateral;
    sums.partners[2 * pair + 1] += lateral * lateral;

    const std::size_t fold = fold_of(sorted.position[0][place], sorted.position[1][place], job);
    const int bin = part_of(time, job.bins);
    for (int axis = 0; axis < sorted.axes; ++axis) {
        const double score = point.score[axis];
        const double curvature = point.curvature[axis];
        const double terms[] = {score, point.precision[axis], curvature, score * score, curvature * curvature};
        for (int term = 0; term < DensitySums::kTerms; ++term) {
            const std::size_t series = std::size_t(term * sorted.axes + axis) * job.folds + fold;
            sums.by_period[series * job.periods + period] += terms[term];
            if (term < DensitySums::kFineTerms) sums.by_bin[series * job.bins + bin] += terms[term];
        }
    }
}

}  // namespace

DensitySums score_under_density(const DensityJob& job, const Execution& execution) {
    const int axes = job.points.position[2] ? 3 : 2;
    if (!job.points.error[axes - 1] || std::min({job.bins, job.periods, job.folds}) < 1 || !(job.tile >= 1)) {
        throw std::invalid_argument("a density needs an error for each position, and at least one part of each kind");
    }
    const Neighbours search(job.points, job.reach);
    std::vector<float> storage;
    const SortedPoints sorted = sort_columns(job, search, axes, storage);

    const std::size_t series = std::size_t(axes) * job.folds;
    DensitySums sums{.by_bin = std::vector<double>(DensitySums::kFineTerms * series * job.bins),
                     .by_period = std::vector<double>(DensitySums::kTerms * series * job.periods),
                     .partners = std::vector<double>(std::size_t(job.periods) * job.periods * 2)};
    std::vector<Score> scores(std::min(kBatch, search.size()));
    for (const auto& layer : search.layers()) {
        for (int first = layer.places.begin; first < layer.places.end; first += kBatch) {
            const int size = std::min(kBatch, layer.places.end - first);
            parallel_for(size, kChunk, execution, [&](Range range) {
                const Run chunk{first + int(range.begin), first + int(range.end)};
                score_chunk(search, sorted, chunk, layer.places, &scores[range.begin]);
            });
            // One thread adds them up, so that the sums never vary.
            for (int i = 0; i < size; ++i) add_score(job, sorted, first + i, scores[i], sums);
        }
    }
    return sums;
}

}  // namespace punctum
