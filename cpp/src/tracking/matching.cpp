// A Metropolis chain over matchings: it adds, drops or moves one link, or swaps the ends of two.
#include "tracking/matching.hpp"

#include <array>
#include <numeric>

namespace punctum {
namespace {

using Candidate = TrackLinker::Candidate;

/// The generator of Steele, Lea and Flood (2014). The standard library's would take as long as a step of the chain.
class SplitMix {
public:
    explicit SplitMix(std::uint64_t seed) : state_(seed) {}

    std::uint64_t operator()() {
        std::uint64_t bits = state_ += 0x9e3779b97f4a7c15;
        bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
        bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
        return bits ^ bits >> 31;
    }

private:
    std::uint64_t state_;
};

class Chain {
public:
    Chain(std::span<const Candidate> candidates, std::vector<int>& links)
        : candidates_(candidates),
          arriving_(links),
          leaving_(links.size(), -1),
          first_(links.size() + 1),
          weights_(candidates.size() + 1) {
        for (const int link : links) {
            if (link >= 0) leaving_[candidates[link].earlier] = link;
        }
        for (const Candidate& candidate : candidates) ++first_[candidate.later + 1];
        std::partial_sum(first_.begin(), first_.end(), first_.begin());

        std::vector<std::array<float, 2>> two_best(links.size(), {1, 1});  // of the odds that reach each place
        for (const Candidate& candidate : candidates) {
            auto& [best, second] = two_best[candidate.later];
            second = std::max(second, std::min(best, candidate.odds));
            best = std::max(best, candidate.odds);
        }
        for (std::size_t link = 0; link < candidates.size(); ++link) {
            const float own = candidates[link].odds;
            const auto& best = two_best[candidates[link].later];
            weights_[link + 1] = {own, best[own == best[0]]};
        }
    }

    /// Proposes to turn one candidate on or off, and accepts if the ratio of the odds is above `threshold`. A move
    /// must lie wholly in [begin, end), from where the candidates are picked, or its reverse could not be proposed.
    void step(int picked, float threshold, int begin, int end) {
        const int from_same = leaving_[candidates_[picked].earlier];
        const int to_same = arriving_[candidates_[picked].later];
        // Most proposals would fail even with the best partner. One test for that spares them the branches below.
        const float price = threshold * odds(from_same) * odds(to_same);
        if (!(odds(picked) * weights_[from_same + 1].best_rival > price)) return;
        if (from_same == picked) {
            if (threshold * odds(picked) < 1) set(picked, -1);
            return;
        }
        int partner = -1;  // the link between the two ends that a swap sets free
        if (from_same >= 0 && to_same >= 0) {
            partner = find(candidates_[to_same].earlier, candidates_[from_same].later);
            if (partner < 0) return;
        }
        if (!(odds(picked) * odds(partner) > price)) return;
        for (const int link : {from_same, to_same, partner}) {
            if (link >= 0 && (link < begin || link >= end)) return;
        }
        set(from_same, -1);
        set(to_same, -1);
        set(picked, picked);
        set(partner, partner);
    }

private:
    struct Weight {
        float odds = 1;
        float best_rival = 1;  // the highest odds of the other candidates that reach its later point, and at least 1
    };

    float odds(int link) const { return weights_[link + 1].odds; }

    /// Notes `value` at both ends of a link, if there is one.
    void set(int link, int value) {
        if (link >= 0) leaving_[candidates_[link].earlier] = arriving_[candidates_[link].later] = value;
    }

    int find(int earlier, int later) const {
        for (int link = first_[later]; link < first_[later + 1]; ++link) {
            if (candidates_[link].earlier == earlier) return link;
        }
        return -1;
    }

    std::span<const Candidate> candidates_;
    std::vector<int>& arriving_;
    std::vector<int> leaving_;
    std::vector<int> first_;       // of the candidates that reach each place
    std::vector<Weight> weights_;  // of no link, and then of each candidate
};

}  // namespace

std::vector<int> draw_matching(std::span<const Candidate> candidates, std::vector<int> links, std::uint64_t seed,
                               const Execution& execution) {
    constexpr int kHalfWindow = 1 << 15;  // candidates; a window stays in the cache, and overlaps the next by half
    constexpr int kPicks = 3;             // of each candidate in each window; a link escapes them all once in 400 times
    constexpr int kHalfBits = 32;
    Chain chain(candidates, links);
    SplitMix random(seed);
    const int size = int(candidates.size());
    for (int start = -kHalfWindow; start < size; start += kHalfWindow) {
        if (execution.poll) execution.poll();
        const int begin = std::max(start, 0);
        const int end = std::min(start + 2 * kHalfWindow, size);
        for (int pick = 0; pick < kPicks * (end - begin); ++pick) {
            // The standard distributions differ between libraries, so the two halves of a number are scaled here.
            const std::uint64_t bits = random();
            const int picked = begin + int((bits >> kHalfBits) * std::uint64_t(end - begin) >> kHalfBits);
            chain.step(picked, float(std::uint32_t(bits)) * 0x1p-32f, begin, end);
        }
    }
    return links;
}

}  // namespace punctum
