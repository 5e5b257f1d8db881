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

/// The density's kernel is (1 - d / kSupport)^8, of the squared distance d in widths. That is all but exp(-d / 2), and
/// it ends smoothly: a cut would pass for a peak.
constexpr float kSupport = 16;
/// The kernel's second derivative has the factor 8 * 7 where the square of its first has 8 * 8.
constexpr float kSecondDerivative = 7 / 8.f;

// Lots are drawn without state, from a point's place and its neighbour's time, so that they do not vary with threads.
constexpr unsigned kGoldenHash = 2654435761u;  // a prime near 2^32 over the golden ratio
constexpr float kTimeScramble = 7919.37f;      // large, so that nearby times get unrelated fractions
constexpr float kLeastDraw = 1e-3f;            // keeps a lot finite

/// Each axis has these sums over a point's neighbours.
enum AxisSum { kSlope, kPrecision, kSlopeSquared, kAxisSums };

/// Scores up to kLanes points. Each sums over its neighbours across the lanes; one transpose then totals all of them.
template <int Axes>
void score_points(const SortedPoints& points, int first, int count, const Candidates* candidates, Score* scores) {
    enum { kDensity = int(kAxisSums) * Axes, kSums };
    Lanes sums[kSums][kLanes];
    Lanes lots[kLanes];
    Lanes lot_times[kLanes];
    for (int i = 0; i < kLanes; ++i) {
        Lanes sum[kSums]{};
        Lanes best = 0;
        Lanes best_time = -1;
        const int own = first + i;
        const unsigned scrambled = unsigned(own) * kGoldenHash;
        const float phase = float(scrambled) * 0x1p-32f;
        for (int run = 0; run < 3 && i < count; ++run) {
            const int begin = candidates[i].begin[run];
            const int end = candidates[i].end[run];
            int step = kNeighbourBlock;
            int block = begin;
            if (end - begin > kMostBlocks * kNeighbourBlock) {
                step = (end - begin + kMostBlocks - 1) / kMostBlocks;
                block += int(scrambled % unsigned(step)) - kNeighbourBlock + 1;
            }
            const float share = float(step) / kNeighbourBlock;  // how many blocks each one stands for
            for (; block < end; block += step) {
                const int start = block > begin ? block : begin;
                const int stop = block + kNeighbourBlock < end ? block + kNeighbourBlock : end;
                for (int at = start; at < stop; at += kLanes) {
                    Lanes slope[Axes];
                    Lanes precision[Axes];
                    Lanes distance = 0;
                    for (int axis = 0; axis < Axes; ++axis) {
                        const Lanes apart = Lanes::load(points.position[axis] + at) - points.position[axis][own];
                        precision[axis] =
                            reciprocal(Lanes::load(points.variance[axis] + at) + points.variance[axis][own]);
                        slope[axis] = apart * precision[axis];
                        distance += apart * slope[axis];
                    }
                    const Lanes time = Lanes::load(points.time + at);
                    const LaneMask is_neighbour =
                        Lanes::load(kCounting) < stop - at && abs(time - points.time[own]) > points.own_time;
                    // The kernel is root^8. Its first and second derivatives have the seventh and sixth powers.
                    const Lanes root = select(is_neighbour, max(1 - distance * (1 / kSupport), 0), 0);
                    const Lanes cube = root * root * root;
                    const Lanes sixth = share * cube * cube;
                    const Lanes seventh = sixth * root;
                    const Lanes weight = seventh * root;
                    for (int axis = 0; axis < Axes; ++axis) {
                        sum[kAxisSums * axis + kSlope] += seventh * slope[axis];
                        sum[kAxisSums * axis + kPrecision] += seventh * precision[axis];
                        sum[kAxisSums * axis + kSlopeSquared] += sixth * slope[axis] * slope[axis];
                    }
                    sum[kDensity] += weight;
                    // A partner is drawn by lot, with chances that go as the weights.
                    const Lanes mixed = time * kTimeScramble + phase;
                    const Lanes draw = abs(mixed - ((mixed + kRounder) - kRounder));
                    const Lanes lot = weight * rough_reciprocal(draw + kLeastDraw);
                    best_time = select(lot > best, time, best_time);
                    best = max(lot, best);
                }
            }
        }
        for (int k = 0; k < kSums; ++k) sums[k][i] = sum[k];
        lots[i] = best;
        lot_times[i] = best_time;
    }

    Lanes totals[kSums]{};
    Lanes turned[kLanes];
    for (int k = 0; k < kSums; ++k) {
        transpose(reinterpret_cast<const float*>(sums[k]), kLanes, turned);
        for (const Lanes& part : turned) totals[k] += part;
    }
    Lanes turned_time[kLanes];
    Lanes best = 0;
    Lanes partner_time = -1;
    transpose(reinterpret_cast<const float*>(lots), kLanes, turned);
    transpose(reinterpret_cast<const float*>(lot_times), kLanes, turned_time);
    for (int k = 0; k < kLanes; ++k) {
        partner_time = select(turned[k] > best, turned_time[k], partner_time);
        best = max(turned[k], best);
    }
    const Lanes inverse = 1 / (totals[kDensity] + kFloor);
    for (int axis = 0; axis < Axes; ++axis) {
        const Lanes score = totals[kAxisSums * axis + kSlope] * inverse;
        const Lanes precision = totals[kAxisSums * axis + kPrecision] * inverse;
        const Lanes curvature =
            precision - kSecondDerivative * totals[kAxisSums * axis + kSlopeSquared] * inverse + score * score;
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
