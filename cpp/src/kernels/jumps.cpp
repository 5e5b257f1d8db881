// The Gaussian of one kind of jump, and its slopes.
#include "kernels/jumps.hpp"

#include "kernels/totals.hpp"

namespace punctum {
namespace {

using Landing = DepthProfile::Landing;

constexpr int kStep = kWidth<Lanes>;

/// One vector of a block's links, as jumps of one kind.
struct Jumps {
    Lanes weight[3], chi_square[3];  // along each axis; a weight is one over the variance
    Lanes chance;
    Lanes log_slope = 0;  // of the landing

    /// Along z, the Gaussian counts against its mean over all points, so that no share of it is lost where nothing is
    /// in view.
    Jumps(const JumpKind& kind, const Landing* landings, const JumpBlock& block, int first) {
        constexpr float kNegligible = 100;  // a chi-square whose exponential does not matter, even at the highest odds
        constexpr float kLeastVariance = 1e-12f;
        constexpr float kOverTwoPi = 0.159154943f;
        Lanes sum = 0;
        Lanes over_volume = 1;
        for (int axis = 0; axis < block.axes; ++axis) {
            const Lanes variance = (axis < 2 ? kind.lateral : kind.axial) + Lanes::load(block.noise[axis] + first);
            weight[axis] = 1 / max(variance, kLeastVariance);
            chi_square[axis] = min(Lanes::load(block.square[axis] + first) * weight[axis], kNegligible);
            sum += chi_square[axis];
            over_volume *= kOverTwoPi * weight[axis];
        }
        Lanes row;
        for (int i = 0; i < kStep; ++i) set_lane(row, i, float(first + i));
        const auto counts = row < block.size && Lanes::load(block.lag + first) == kind.lag && sum < kNegligible;
        chance = select(counts, exp(-0.5f * sum), 0) * kind.share * sqrt(over_volume);
        if (block.axes < 3) return;
        Lanes among_all;
        for (int i = 0; i < kStep; ++i) {
            set_lane(among_all, i, landings[block.slice[first + i]].density);
            set_lane(log_slope, i, landings[block.slice[first + i]].log_slope);
        }
        chance = chance / among_all;
    }
};

}  // namespace

template <Simd>
[[gnu::flatten]] void add_chances_kernel(const JumpKind& kind, const Landing* landings, JumpBlock& block) {
    for (int first = 0; first < block.size; first += kStep) {
        const Lanes chance = Lanes::load(block.chance + first) + Jumps(kind, landings, block, first).chance;
        chance.store(block.chance + first);
    }
}

template <Simd>
[[gnu::flatten]] void tally_kernel(const JumpKind& kind, const Landing* landings, const JumpBlock& block,
                                   const float* probabilities, JumpTally& tally) {
    constexpr float kLeastPart = 1e-9f;   // of a link's chance; products of smaller ones would be subnormal, and slow
    constexpr float kLeastDoubt = 1e-7f;  // keeps the evidence of a sure link finite
    Lanes links = 0, squares = 0, evidence = 0;
    Lanes score[3] = {0, 0, 0}, information[3] = {0, 0, 0};  // twice each
    for (int first = 0; first < block.size; first += kStep) {
        const Jumps jumps(kind, landings, block, first);
        const Lanes part = jumps.chance / Lanes::load(block.chance + first);
        const Lanes r = select(part > kLeastPart, part, 0) * Lanes::load(probabilities + first);
        links += r;
        squares += r * r;
        evidence += log_ratio(Lanes(1), max(1 - r, kLeastDoubt));
        for (int axis = 0; axis < block.axes; ++axis) {
            score[axis] += r * (jumps.chi_square[axis] - 1) * jumps.weight[axis];
            information[axis] += r * jumps.weight[axis] * jumps.weight[axis];
        }
        score[2] -= 2 * r * jumps.log_slope;
    }
    tally.links += total(links);
    tally.squares += total(squares);
    tally.evidence += total(evidence);
    tally.lateral_score += total(score[0] + score[1]) / 2;
    tally.lateral_information += total(information[0] + information[1]) / 2;
    tally.axial_score += total(score[2]) / 2;
    tally.axial_information += total(information[2]) / 2;
}

template void add_chances_kernel<PUNCTUM_ISA::kSimd>(const JumpKind&, const Landing*, JumpBlock&);
template void tally_kernel<PUNCTUM_ISA::kSimd>(const JumpKind&, const Landing*, const JumpBlock&, const float*,
                                               JumpTally&);

}  // namespace punctum
