// The odds of each possible link, and its probability once its rivals are allowed for.
// The belief propagation is that of Williams and Lau (2014), for the matchings of a bipartite graph.
#include <cmath>
#include <iterator>
#include <limits>
#include <numbers>
#include <stdexcept>

#include "kernels/jumps.hpp"
#include "punctum/tracking.hpp"
#include "support/memory.hpp"
#include "tracking/matching.hpp"

namespace punctum {
namespace {

constexpr float kHighestOdds = 1e12f;  // a sum of doubles still resolves odds of 1 beside it
constexpr float kLeastFloat = std::numeric_limits<float>::min();

double squared(double value) { return value * value; }

}  // namespace

TrackLinker::TrackLinker(const Points& points, const double* density, const LinkSearch& search,
                         std::vector<JumpKind> kinds, const Execution& execution)
    : rows_(points.size), has_depth_(points.position[2] != nullptr) {
    const int axes = has_depth_ ? 3 : 2;
    if (!points.error[axes - 1] || search.reaches.empty()) {
        throw std::invalid_argument("linking needs a reach, and errors along all axes");
    }
    if (has_depth_) {
        profile_ =
            DepthProfile({points.position[2], points.position[2] + rows_}, {points.error[2], points.error[2] + rows_});
    }
    set_kinds(std::move(kinds));
    const Neighbours neighbours(points, std::ranges::max(search.reaches));
    reserve_large(spots_, neighbours.size());
    spots_.resize(neighbours.size());
    for (int place = 0; place < neighbours.size(); ++place) {
        Spot& spot = spots_[place];
        const int row = spot.row = neighbours.row(place);
        spot.frame = points.layer ? points.layer[row] : 0;
        spot.density = float(density[row]);
        spot.slice = has_depth_ ? profile_.slice_of(points.position[2][row]) : 0;
        for (int axis = 0; axis < axes; ++axis) {
            spot.position[axis] = points.position[axis][row];
            spot.variance[axis] = float(squared(points.error[axis][row]));
        }
    }
    find_candidates(neighbours, search, execution);
    onward_.assign(spots_.size(), 1);
    inward_.assign(spots_.size(), 1);
    for (Candidate& candidate : candidates_) {
        onward_[candidate.earlier] += candidate.backward = candidate.odds;
        inward_[candidate.later] += candidate.forward = candidate.odds;
    }
}

void TrackLinker::set_kinds(std::vector<JumpKind> kinds) {
    kinds_ = std::move(kinds);
    ending_ = 1;
    for (const JumpKind& kind : kinds_) ending_ -= kind.share;
    if (!(ending_ > 0)) throw std::invalid_argument("the shares of the jumps must add up to less than 1");
    landings_.clear();
    for (const JumpKind& kind : kinds_) landings_.push_back(profile_.landings(kind.axial));
}

void TrackLinker::find_candidates(const Neighbours& neighbours, const LinkSearch& search, const Execution& execution) {
    constexpr int kMostCompared = 1 << 14;  // with one point; beyond it, the time would grow as the square
    constexpr std::size_t kMostCandidates = std::numeric_limits<int>::max() / 2;
    constexpr std::size_t kUsualCandidates = 4;  // of one point
    reserve_large(candidates_, kUsualCandidates * spots_.size());
    std::vector<Candidate> near;  // those of one layer
    for (const Neighbours::Layer& layer : neighbours.layers()) {
        if (execution.poll) execution.poll();
        std::size_t count = 0;
        for (int lag = 1; lag <= std::ssize(search.reaches); ++lag) {
            const Neighbours::Run before = neighbours.layer(layer.id - lag);
            if (before.begin == before.end) continue;
            const std::size_t first_of_lag = count;
            neighbours.sweep(layer.places, before, [&](int place, std::span<const Neighbours::Run> runs) {
                const Spot& later = spots_[place];
                const double squared_reach = std::min(squared(search.reaches[lag - 1]),
                                                      search.most_strangers / (std::numbers::pi * later.density));
                for (const Neighbours::Run run : runs) {
                    if (run.end - run.begin > kMostCompared || candidates_.size() + count > kMostCandidates) {
                        throw std::invalid_argument("the localizations are too dense to link; are x and y in nm?");
                    }
                    if (near.size() < count + run.end - run.begin) near.resize(2 * (count + run.end - run.begin));
                    for (int other = run.begin; other < run.end; ++other) {
                        const Spot& earlier = spots_[other];
                        const double squared_distance = squared(later.position[0] - earlier.position[0]) +
                                                        squared(later.position[1] - earlier.position[1]);
                        near[count].earlier = other;  // it is written over if too far, which spares a branch
                        near[count].later = place;
                        count += squared_distance <= squared_reach;
                    }
                }
            });
            std::ranges::inplace_merge(near.begin(), near.begin() + first_of_lag, near.begin() + count, {},
                                       &Candidate::later);
        }
        const std::span found(near.data(), count);
        weigh(found);
        std::ranges::copy_if(found, std::back_inserter(candidates_),
                             [&](const Candidate& candidate) { return candidate.odds >= search.least_odds; });
    }
}

/// Writes candidates into a block that has room for them, with their chances summed over all kinds.
void TrackLinker::fill(JumpBlock& block, std::span<const Candidate> candidates) const {
    block.size = int(candidates.size());
    block.axes = has_depth_ ? 3 : 2;
    for (int i = 0; i < block.size; ++i) {
        const Spot& earlier = spots_[candidates[i].earlier];
        const Spot& later = spots_[candidates[i].later];
        block.lag[i] = float(later.frame - earlier.frame);
        block.slice[i] = earlier.slice;
        block.chance[i] = 0;
        for (int axis = 0; axis < (has_depth_ ? 3 : 2); ++axis) {
            block.square[axis][i] = float(squared(later.position[axis] - earlier.position[axis]));
            block.noise[axis][i] = earlier.variance[axis] + later.variance[axis];
        }
    }
    for (std::size_t k = 0; k < kinds_.size(); ++k) {
        with_simd([&](auto simd) { add_chances_kernel<simd>(kinds_[k], landings_[k].data(), block); });
    }
}

/// Sets the odds. Without a link, one track ends at the earlier point and another begins at the later. As many begin
/// as end.
void TrackLinker::weigh(std::span<Candidate> candidates) const {
    JumpBlock block{};
    for (; !candidates.empty(); candidates = candidates.subspan(block.size)) {
        fill(block, candidates.first(std::min<std::size_t>(candidates.size(), JumpBlock::kRoom)));
        for (int i = 0; i < block.size; ++i) {
            const float unlinked = float(squared(ending_)) * spots_[candidates[i].later].density;
            candidates[i].odds = std::min(kHighestOdds, block.chance[i] / std::max(unlinked, kLeastFloat));
        }
    }
}

void TrackLinker::reweigh(std::vector<JumpKind> kinds) {
    set_kinds(std::move(kinds));
    weigh(candidates_);
}

/// Renews what a candidate tells its two points. Returns whether its probability was still unsettled.
inline bool TrackLinker::pass_messages(Candidate& candidate) {
    constexpr float kSettled = 1e-3f;  // the change in a probability
    const double other_onward = onward_[candidate.earlier] - candidate.backward;
    const double other_inward = inward_[candidate.later] - candidate.forward;
    const float forward = candidate.odds / std::max(float(other_onward), 1.f);
    const float backward = candidate.odds / std::max(float(other_inward), 1.f);
    onward_[candidate.earlier] = other_onward + backward;
    inward_[candidate.later] = other_inward + forward;
    const bool has_backward_changed =
        std::abs(backward - candidate.backward) > kSettled * (float(other_onward) + backward);
    const bool has_forward_changed = std::abs(forward - candidate.forward) > kSettled * (float(other_inward) + forward);
    candidate.forward = forward;
    candidate.backward = backward;
    return has_backward_changed | has_forward_changed;
}

void TrackLinker::propagate(int sweeps, const Execution& execution) {
    constexpr int kPeriod = 4;  // of the sweeps over all candidates; those between take only the unsettled ones
    std::vector<int> unsettled(candidates_.size());
    int count = 0;
    for (int sweep = 0; sweep < sweeps; ++sweep) {
        if (execution.poll) execution.poll();
        if (sweep % kPeriod != 0) {
            for (const int index : std::span(unsettled).first(count)) pass_messages(candidates_[index]);
            continue;
        }
        count = 0;
        for (int index = 0; index < std::ssize(candidates_); ++index) {
            unsettled[count] = index;
            count += pass_messages(candidates_[index]);
        }
    }
}

double TrackLinker::log_total_odds() const {
    double total = 0;
    for (const Candidate& candidate : candidates_) {
        total -= std::log(onward_[candidate.earlier] / (onward_[candidate.earlier] - candidate.backward));
    }
    for (std::size_t place = 0; place < spots_.size(); ++place) total += std::log(onward_[place] * inward_[place]);
    return total;
}

std::vector<JumpTally> TrackLinker::tally(std::span<const bool> is_counted) const {
    constexpr double kLeastProbability = 1e-5;  // all the candidates below it add up to far less than a link in 1,000
    if (std::ssize(is_counted) != rows_) throw std::invalid_argument("the columns differ in length");
    std::vector<JumpTally> tallies(kinds_.size());
    JumpBlock block{};
    Candidate counted[JumpBlock::kRoom];
    float probabilities[JumpBlock::kRoom]{};
    for (auto next = candidates_.begin(); next != candidates_.end();) {
        std::size_t count = 0;
        for (; next != candidates_.end() && count < JumpBlock::kRoom; ++next) {
            counted[count] = *next;
            probabilities[count] = float(probability(*next));
            const bool is_likely = probabilities[count] >= kLeastProbability;
            count += is_likely * is_counted[spots_[next->earlier].row];
        }
        fill(block, {counted, count});
        for (std::size_t k = 0; k < kinds_.size(); ++k) {
            with_simd([&](auto simd) {
                tally_kernel<simd>(kinds_[k], landings_[k].data(), block, probabilities, tallies[k]);
            });
        }
    }
    return tallies;
}

/// For each place, the candidate by which it is reached, or -1.
std::vector<int> TrackLinker::likeliest_links() const {
    std::vector<int> links(spots_.size(), -1);
    std::vector<float> best(spots_.size(), 0.5f);
    for (int index = 0; index < std::ssize(candidates_); ++index) {
        // Only one can leave a point with over a half. Two can arrive, where the propagation has not quite settled.
        const int later = candidates_[index].later;
        const float own = float(probability(candidates_[index]));
        links[later] += (own > best[later]) * (index - links[later]);  // a branch would be mispredicted
        best[later] = std::max(best[later], own);
    }
    return links;
}

Tracks TrackLinker::likeliest() const { return number_tracks(likeliest_links()); }

Tracks TrackLinker::drawn(std::uint64_t seed, const Execution& execution) const {
    constexpr double kLeastProbability = 1e-4;  // all the candidates below it add up to less than a link in 10,000
    std::vector<int> links = likeliest_links();
    std::vector<int> plausible(candidates_.size());
    int count = 0;
    for (int index = 0; index < std::ssize(candidates_); ++index) {
        int& link = links[candidates_[index].later];
        link -= (link == index) * (index - count);  // it now counts among the plausible ones
        plausible[count] = index;
        count += probability(candidates_[index]) >= kLeastProbability;
    }
    std::vector<Candidate> offered;
    reserve_large(offered, count);
    for (const int index : std::span(plausible).first(count)) offered.push_back(candidates_[index]);
    links = draw_matching(offered, std::move(links), seed, execution);
    for (int& link : links) link = link < 0 ? link : plausible[link];
    return number_tracks(links);
}

Tracks TrackLinker::number_tracks(const std::vector<int>& links) const {
    Tracks tracks{std::vector<int>(rows_, -1), std::vector<int>(rows_, -1),
                  std::vector<double>(rows_, std::numeric_limits<double>::quiet_NaN())};
    int count = 0;
    for (std::size_t place = 0; place < spots_.size(); ++place) {
        const int row = spots_[place].row;
        if (links[place] < 0) {
            tracks.track[row] = count++;
        } else {
            const Candidate& link = candidates_[links[place]];
            tracks.previous[row] = spots_[link.earlier].row;
            tracks.track[row] = tracks.track[tracks.previous[row]];
            tracks.probability[row] = probability(link);
        }
    }
    return tracks;
}

}  // namespace punctum
