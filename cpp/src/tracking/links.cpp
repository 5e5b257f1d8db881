// The odds of each possible link, and its probability once its rivals are allowed for.
// The belief propagation is that of Williams and Lau (2014), for the matchings of a bipartite graph.
#include <cmath>
#include <limits>
#include <numbers>
#include <stdexcept>

#include "punctum/tracking.hpp"
#include "tracking/matching.hpp"

namespace punctum {
namespace {

constexpr double kTwoPi = 2 * std::numbers::pi;
constexpr float kHighestOdds = 1e12f;  // a sum of doubles still resolves odds of 1 beside it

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
    for (const Candidate& candidate : candidates_) onward_[candidate.earlier] += candidate.backward;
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
    for (const Neighbours::Layer& layer : neighbours.layers()) {
        if (execution.poll) execution.poll();
        const std::ptrdiff_t first = std::ssize(candidates_);
        for (int lag = 1; lag <= std::ssize(search.reaches); ++lag) {
            const Neighbours::Run before = neighbours.layer(layer.id - lag);
            if (before.begin == before.end) continue;
            const std::ptrdiff_t first_of_lag = std::ssize(candidates_);
            neighbours.sweep(layer.places, before, [&](int place, std::span<const Neighbours::Run> runs) {
                const Spot& later = spots_[place];
                const double squared_reach = std::min(squared(search.reaches[lag - 1]),
                                                      search.most_strangers / (std::numbers::pi * later.density));
                for (const Neighbours::Run run : runs) {
                    if (run.end - run.begin > kMostCompared || candidates_.size() > kMostCandidates) {
                        throw std::invalid_argument("the localizations are too dense to link; are x and y in nm?");
                    }
                    for (int other = run.begin; other < run.end; ++other) {
                        const Spot& earlier = spots_[other];
                        const double squared_distance = squared(later.position[0] - earlier.position[0]) +
                                                        squared(later.position[1] - earlier.position[1]);
                        if (!(squared_distance <= squared_reach)) continue;
                        const float own = odds(earlier, later);
                        if (own >= search.least_odds) candidates_.push_back({other, place, own, own, own});
                    }
                }
            });
            const auto begin = candidates_.begin();
            std::inplace_merge(begin + first, begin + first_of_lag, candidates_.end(),
                               [](const Candidate& a, const Candidate& b) { return a.later < b.later; });
        }
    }
}

/// The chance that the earlier point goes on by the kind of jump `k`, per area around the later point. Along z, the
/// Gaussian counts against its mean over all points, so that no share of it is lost where nothing is in view.
float TrackLinker::chance(const Spot& earlier, const Spot& later, std::size_t k) const {
    const JumpKind& kind = kinds_[k];
    constexpr float kNegligible = 100;  // a chi-square whose exponential does not matter, even at the highest odds
    if (later.frame - earlier.frame != kind.lag) return 0;
    float chi_square = 0;
    float volume = 1;
    for (int axis = 0; axis < (has_depth_ ? 3 : 2); ++axis) {
        const float jump = float(later.position[axis] - earlier.position[axis]);
        const float variance =
            float(axis < 2 ? kind.lateral : kind.axial) + earlier.variance[axis] + later.variance[axis];
        chi_square += jump * jump / variance;
        volume *= float(kTwoPi) * variance;
    }
    if (!(chi_square < kNegligible)) return 0;
    const float among_all = has_depth_ ? landings_[k][earlier.slice].density : 1;
    return float(kind.share) * std::exp(-chi_square / 2) / (std::sqrt(volume) * among_all);
}

/// Without the link, one track ends at the earlier point and another begins at the later. As many begin as end.
float TrackLinker::odds(const Spot& earlier, const Spot& later) const {
    float linked = 0;
    for (std::size_t k = 0; k < kinds_.size(); ++k) linked += chance(earlier, later, k);
    const double unlinked = squared(ending_) * later.density;
    return linked > 0 ? float(std::min<double>(kHighestOdds, linked / unlinked)) : 0;
}

void TrackLinker::reweigh(std::vector<JumpKind> kinds) {
    set_kinds(std::move(kinds));
    for (Candidate& candidate : candidates_) candidate.odds = odds(spots_[candidate.earlier], spots_[candidate.later]);
}

void TrackLinker::propagate(int sweeps, const Execution& execution) {
    std::vector<double> inward(spots_.size());  // as `onward_`, of `forward` over the candidates that arrive
    for (int sweep = 0; sweep < sweeps; ++sweep) {
        if (execution.poll) execution.poll();
        std::ranges::fill(inward, 1);
        for (Candidate& candidate : candidates_) {
            candidate.forward = candidate.odds / float(onward_[candidate.earlier] - candidate.backward);
            inward[candidate.later] += candidate.forward;
        }
        std::ranges::fill(onward_, 1);
        for (Candidate& candidate : candidates_) {
            candidate.backward = candidate.odds / float(inward[candidate.later] - candidate.forward);
            onward_[candidate.earlier] += candidate.backward;
        }
    }
}

double TrackLinker::log_total_odds() const {
    std::vector<double> inward(spots_.size(), 1);
    double total = 0;
    for (const Candidate& candidate : candidates_) {
        inward[candidate.later] += candidate.forward;
        total -= std::log(onward_[candidate.earlier] / (onward_[candidate.earlier] - candidate.backward));
    }
    for (std::size_t place = 0; place < spots_.size(); ++place) total += std::log(onward_[place] * inward[place]);
    return total;
}

std::vector<JumpTally> TrackLinker::tally(std::span<const bool> is_counted) const {
    constexpr double kLeastProbability = 1e-5;  // all the candidates below it add up to far less than a link in 1,000
    constexpr double kLeastDoubt = 1e-9;        // keeps the evidence of a sure link finite
    if (std::ssize(is_counted) != rows_) throw std::invalid_argument("the columns differ in length");
    std::vector<JumpTally> tallies(kinds_.size());
    std::vector<float> chances(kinds_.size());
    for (const Candidate& candidate : candidates_) {
        const Spot& earlier = spots_[candidate.earlier];
        const Spot& later = spots_[candidate.later];
        const double linked = probability(candidate);
        if (linked < kLeastProbability || !is_counted[earlier.row]) continue;
        double total = 0;
        for (std::size_t k = 0; k < kinds_.size(); ++k) total += chances[k] = chance(earlier, later, k);
        for (std::size_t k = 0; k < kinds_.size(); ++k) {
            if (chances[k] == 0) continue;
            const double r = linked * chances[k] / total;
            JumpTally& sums = tallies[k];
            sums.links += r;
            sums.squares += r * r;
            sums.evidence -= std::log(float(std::max(1 - r, kLeastDoubt)));
            for (int axis = 0; axis < (has_depth_ ? 3 : 2); ++axis) {
                const double motion = axis < 2 ? kinds_[k].lateral : kinds_[k].axial;
                const double weight = 1 / (motion + earlier.variance[axis] + later.variance[axis]);
                const double chi_square = squared(later.position[axis] - earlier.position[axis]) * weight;
                (axis < 2 ? sums.lateral_score : sums.axial_score) += r * (chi_square - 1) * weight / 2;
                (axis < 2 ? sums.lateral_information : sums.axial_information) += r * squared(weight) / 2;
            }
            if (has_depth_) sums.axial_score -= r * landings_[k][earlier.slice].log_slope;
        }
    }
    return tallies;
}

/// For each place, the candidate by which it is reached, or -1.
std::vector<int> TrackLinker::likeliest_links() const {
    std::vector<int> links(spots_.size(), -1);
    for (int index = 0; index < std::ssize(candidates_); ++index) {
        const Candidate& candidate = candidates_[index];
        int& link = links[candidate.later];
        // Only one can leave a point with over a half. Two can arrive, where the propagation has not quite settled.
        if (probability(candidate) > (link < 0 ? 0.5 : probability(candidates_[link]))) link = index;
    }
    return links;
}

Tracks TrackLinker::likeliest() const { return number_tracks(likeliest_links()); }

Tracks TrackLinker::drawn(std::uint64_t seed, const Execution& execution) const {
    constexpr double kLeastProbability = 1e-4;  // all the candidates below it add up to less than a link in 10,000
    std::vector<int> plausible;
    std::vector<Candidate> offered;
    std::vector<int> links = likeliest_links();
    for (int index = 0; index < std::ssize(candidates_); ++index) {
        const Candidate& candidate = candidates_[index];
        if (probability(candidate) < kLeastProbability) continue;
        if (links[candidate.later] == index) links[candidate.later] = int(offered.size());
        plausible.push_back(index);
        offered.push_back(candidate);
    }
    links = draw_matching(offered, std::move(links), seed, execution);
    for (int& link : links) link = link < 0 ? link : plausible[link];
    return number_tracks(links);
}

Tracks TrackLinker::number_tracks(const std::vector<int>& links) const {
    Tracks tracks{std::vector<int>(rows_, -1), std::vector<double>(rows_, std::numeric_limits<double>::quiet_NaN())};
    int count = 0;
    for (std::size_t place = 0; place < spots_.size(); ++place) {
        const int row = spots_[place].row;
        if (links[place] < 0) {
            tracks.track[row] = count++;
        } else {
            const Candidate& link = candidates_[links[place]];
            tracks.track[row] = tracks.track[spots_[link.earlier].row];
            tracks.probability[row] = probability(link);
        }
    }
    return tracks;
}

}  // namespace punctum
