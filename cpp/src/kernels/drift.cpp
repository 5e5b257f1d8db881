#include "kernels/drift.hpp"

#include "punctum/engine/lanes.hpp"

namespace punctum {

using namespace PUNCTUM_ISA;

namespace {

constexpr float kCounting[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
/// The density's floor, against 1 for a neighbour at the same place: one that is 2.2 widths away counts half.
constexpr float kFloor = 0.05f;
/// Of a longer run, this many blocks are taken at equal steps, which keeps the time linear in dense places.
constexpr int kMostBlocks = 6;

/// Scores up to kLanes points. Each sums over its neighbours across the lanes; one transpose then totals all of them.
template <int Axes>
void score_points(const SortedPoints& points, int first, int count, const Candidates* candidates, Score* scores) {
    enum { kDensity = 3 * Axes, kSums };
    Lanes sums[kSums][kLanes], lots[kLanes], when[kLanes];
    for (int i = 0; i < kLanes; ++i) {
        Lanes sum[kSums]{}, best = 0, best_time = -1;
        const int own = first + i;
        const unsigned scrambled = unsigned(own) * 2654435761u;
        const float phase = float(scrambled) * 0x1p-32f;
        for (int run = 0; run < 3 && i < count; ++run) {
            const int begin = candidates[i].begin[run], end = candidates[i].end[run];
            int step = kBlock, block = begin;
            if (end - begin > kMostBlocks * kBlock) {
                step = (end - begin + kMostBlocks - 1) / kMostBlocks;
                block += int(scrambled % unsigned(step)) - kBlock + 1;
            }
            const float share = float(step) / kBlock;
            for (; block < end; block += step) {
                const int start = block > begin ? block : begin, stop = block + kBlock < end ? block + kBlock : end;
                for (int at = start; at < stop; at += kLanes) {
                    Lanes slope[Axes], precision[Axes], distance = 0;
                    for (int axis = 0; axis < Axes; ++axis) {
                        const Lanes apart = Lanes::load(points.position[axis] + at) - points.position[axis][own];
                        precision[axis] =
                            reciprocal(Lanes::load(points.variance[axis] + at) + points.variance[axis][own]);
                        slope[axis] = apart * precision[axis];
                        distance += apart * slope[axis];
                    }
                    const Lanes time = Lanes::load(points.time + at);
                    const LaneMask counts =
                        Lanes::load(kCounting) < stop - at && abs(time - points.time[own]) > points.own_time;
                    // (1 - d / 16)^8 is all but exp(-d / 2), and ends smoothly: a cut would pass for a peak.
                    const Lanes root = select(counts, max(1 - distance * (1 / 16.f), 0), 0), cube = root * root * root;
                    const Lanes second = share * cube * cube, pull = second * root, weight = pull * root;
                    for (int axis = 0; axis < Axes; ++axis) {
                        sum[3 * axis] += pull * slope[axis];
                        sum[3 * axis + 1] += pull * precision[axis];
                        sum[3 * axis + 2] += second * slope[axis] * slope[axis];
                    }
                    sum[kDensity] += weight;
                    // A partner is drawn by lot, with chances that go as the weights.
                    const Lanes mixed = time * 7919.37f + phase;
                    const Lanes lot = weight * rough_reciprocal(abs(mixed - ((mixed + kRounder) - kRounder)) + 1e-3f);
                    best_time = select(lot > best, time, best_time);
                    best = max(lot, best);
                }
            }
        }
        for (int k = 0; k < kSums; ++k) sums[k][i] = sum[k];
        lots[i] = best, when[i] = best_time;
    }

    Lanes totals[kSums]{}, turned[kLanes], turned_time[kLanes], best = 0, partner_time = -1;
    for (int k = 0; k < kSums; ++k) {
        transpose(reinterpret_cast<const float*>(sums[k]), kLanes, turned);
        for (const Lanes& part : turned) totals[k] += part;
    }
    transpose(reinterpret_cast<const float*>(lots), kLanes, turned);
    transpose(reinterpret_cast<const float*>(when), kLanes, turned_time);
    for (int k = 0; k < kLanes; ++k) {
        partner_time = select(turned[k] > best, turned_time[k], partner_time);
        best = max(turned[k], best);
    }
    const Lanes inverse = 1 / (totals[kDensity] + kFloor);
    for (int axis = 0; axis < Axes; ++axis) {
        const Lanes score = totals[3 * axis] * inverse, precision = totals[3 * axis + 1] * inverse;
        const Lanes curvature = precision - 7 / 8.f * totals[3 * axis + 2] * inverse + score * score;
        for (int i = 0; i < count; ++i) {
            scores[i].score[axis] = lane(score, i);
            scores[i].precision[axis] = lane(precision, i);
            scores[i].curvature[axis] = lane(curvature, i);
        }
    }
    for (int i = 0; i < count; ++i) scores[i].partner_time = lane(partner_time, i);
}

}  // namespace

template <Simd>
void density_kernel(const SortedPoints& points, int first, int count, const Candidates* candidates, Score* scores) {
    const auto score = points.axes == 3 ? score_points<3> : score_points<2>;
    for (int done = 0; done < count; done += kLanes) {
        score(points, first + done, count - done < kLanes ? count - done : kLanes, candidates + done, scores + done);
    }
}

template void density_kernel<kSimd>(const SortedPoints&, int, int, const Candidates*, Score*);

}  // namespace punctum
