#include "punctum/blinks.hpp"

#include <bit>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "support/memory.hpp"

namespace punctum {
namespace {

using Run = Neighbours::Run;

class Linker {
public:
    Linker(const Points& points, const LinkRule& rule, const Neighbours& search, std::vector<int>& previous)
        : points_(points), rule_(rule), search_(search), previous_(previous), continued_(search.size() + 1) {}

    /// Links the free points of two frames, in rounds: one that lost its nearest to another may take its next.
    /// Whether a point has a neighbour cannot be predicted, so the loops write first and then count, and do not branch.
    void join(Run earlier, Run later) {
        constexpr int kRounds = 4;
        for (int round = 0, losers = 1; round < kRounds && losers > 0; ++round) {
            choices_.assign(later.end - later.begin, kNone);
            offers_.assign(earlier.end - earlier.begin + 1, kNone);  // the last takes the offers to no one
            choose(earlier, later);
            const auto chosen = [&](int place) {
                const int other = int(choices_[place - later.begin]);
                return std::min<unsigned>(other - earlier.begin, earlier.end - earlier.begin);
            };
            for (int place = later.begin; place < later.end; ++place) {
                Ranked& offer = offers_[chosen(place)];
                offer = std::min(offer, choices_[place - later.begin] >> 32 << 32 | place);
            }
            losers = 0;
            for (int place = later.begin; place < later.end; ++place) {
                const int other = int(choices_[place - later.begin]);
                const int wants = other >= 0, wins = wants & (int(offers_[chosen(place)]) == place);
                previous_[place] += wins * (other + 1);
                continued_[std::max(other, 0)] |= char(wins);
                losers += wants - wins;
            }
        }
    }

private:
    /// A distance's bits above a place's, so that the least is the nearest.
    using Ranked = std::uint64_t;
    static constexpr Ranked kNone = ~Ranked(0);
    static constexpr int kBatch = 256;
    static constexpr int kMostCandidates = 4096;  // beyond it, the time would grow as the square
    struct Pair {
        int place, other;
    };

    /// Finds each free point's nearest free one in the earlier frame.
    void choose(Run earlier, Run later) {
        Pair pairs[kBatch + 1], *next = pairs;
        const int* previous = previous_.data();
        const char* continued = continued_.data();
        search_.sweep(later, earlier, [&](int place, std::span<const Run> runs) {
            const int is_free = previous[place] < 0;
            for (const Run run : runs) {
                if (run.end - run.begin > kMostCandidates) {
                    throw std::invalid_argument(
                        "thousands of localizations of one frame lie at one place; are x and y in nm?");
                }
                const int end = run.end * is_free;
                int other = run.begin;
                do {
                    *next = {place, other};
                    next += (other < end) & !continued[other];
                    if (next == pairs + kBatch) judge({pairs, std::exchange(next, pairs)}, later.begin);
                } while (++other < end);
            }
        });
        judge({pairs, next}, later.begin);
    }

    void judge(std::span<const Pair> pairs, int first) {
        for (const auto [place, other] : pairs) {
            Ranked& choice = choices_[place - first];
            choice = std::min(choice, rank(search_.row(place), search_.row(other), other));
        }
    }

    Ranked rank(int a, int b, int place) const {
        const auto apart = [&](int axis) { return points_.position[axis][a] - points_.position[axis][b]; };
        const auto in_errors = [&](int axis) {
            const double* error = points_.error[axis];
            return apart(axis) * apart(axis) / (error[a] * error[a] + error[b] * error[b]);
        };
        double distance = apart(0) * apart(0) + apart(1) * apart(1);
        bool allowed = distance <= rule_.reach * rule_.reach;
        if (points_.error[0]) {
            distance = in_errors(0) + in_errors(1) + (points_.error[2] ? std::max(0.0, in_errors(2)) : 0);  // NaN is 0
            allowed &= distance < rule_.chi_square;
        }
        return Ranked(std::bit_cast<std::uint32_t>(float(distance))) << 32 | place | (Ranked(allowed) - 1);
    }

    const Points& points_;
    const LinkRule& rule_;
    const Neighbours& search_;
    std::vector<int>& previous_;
    std::vector<char> continued_;
    std::vector<Ranked> choices_, offers_;
};

}  // namespace

Blinks link(const Points& points, const LinkRule& rule, const Execution& execution) {
    const Neighbours search(points, rule.reach);
    const auto& frames = search.layers();
    Blinks blinks;
    for (auto* column :
         {&blinks.row, &blinks.previous, &blinks.blink, &blinks.first_row, &blinks.last_row, &blinks.detections}) {
        reserve_large(*column, search.size());
    }
    blinks.previous.assign(search.size(), -1);
    Linker linker(points, rule, search, blinks.previous);
    for (std::ptrdiff_t later = 0, nearest = -1; later < std::ssize(frames); ++later) {
        if (execution.poll && later % 64 == 0) execution.poll();
        const auto lag = [&](std::ptrdiff_t earlier) { return frames[later].id - frames[earlier].id; };
        while (nearest + 1 < later && lag(nearest + 1) >= rule.least_lag) ++nearest;
        for (std::ptrdiff_t earlier = nearest; earlier >= 0 && lag(earlier) <= rule.most_lag; --earlier) {
            linker.join(frames[earlier].places, frames[later].places);
        }
    }

    // Every point is written as if it began a blink, which spares a branch that cannot be predicted.
    blinks.row.resize(search.size());
    blinks.blink.resize(search.size());
    int count = 0;
    for (int place = 0; place < search.size(); ++place) {
        if (count == std::ssize(blinks.detections)) {
            for (auto* column : {&blinks.first_row, &blinks.last_row, &blinks.detections}) column->resize(count + 4096);
        }
        const int row = blinks.row[place] = search.row(place), before = blinks.previous[place];
        const int candidate = blinks.blink[std::max(before, 0)];
        const int begins = (before < 0) | (blinks.detections[candidate] >= rule.longest);
        const int blink = blinks.blink[place] = candidate + begins * (count - candidate);
        blinks.first_row[count] = blinks.last_row[blink] = row;
        ++blinks.detections[blink];
        count += begins;
    }
    for (auto* column : {&blinks.first_row, &blinks.last_row, &blinks.detections}) column->resize(count);
    return blinks;
}

void add_up(const Blinks& blinks, const double* values, const double* errors, double* sums, double* weights) {
    for (std::size_t i = 0; i < blinks.row.size(); ++i) {
        const int row = blinks.row[i];
        const double weight = errors ? 1 / (errors[row] * errors[row]) : 1, term = weight * values[row];
        if (std::isnan(term)) continue;
        sums[blinks.blink[i]] += term;
        weights[blinks.blink[i]] += weight;
    }
}

}  // namespace punctum
