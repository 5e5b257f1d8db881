#include "punctum/blinks.hpp"

#include <cmath>
#include <limits>

namespace punctum {
namespace {

using Run = Neighbours::Run;
constexpr double kNever = std::numeric_limits<double>::infinity();

class Linker {
public:
    Linker(const Points& points, const LinkRule& rule, const Neighbours& search, std::vector<int>& previous)
        : points_(points), rule_(rule), search_(search), previous_(previous), continued_(search.size()) {}

    /// Links the free points of two frames, in rounds: one that lost its nearest to another may take its next.
    void join(Run earlier, Run later) {
        constexpr int kRounds = 4;
        for (int round = 0, losers = 1; round < kRounds && losers > 0; ++round) {
            offers_.assign(earlier.end - earlier.begin, {kNever, -1});
            losers = 0;
            const auto is_free = [&](int place) { return previous_[place] < 0; };
            search_.sweep(later, earlier, is_free, [&](int place, std::span<const Run> runs) {
                Offer best{kNever, -1};
                for (const Run run : runs) {
                    for (int other = run.begin; other < run.end; ++other) {
                        if (continued_[other]) continue;
                        const double apart = distance(search_.row(place), search_.row(other));
                        if (apart < best.distance) best = {apart, other};
                    }
                }
                if (best.place < 0) return;
                Offer& offer = offers_[best.place - earlier.begin];
                losers += offer.place >= 0;
                if (best.distance >= offer.distance) return;
                if (offer.place >= 0) previous_[offer.place] = -1;
                offer = {best.distance, place};
                previous_[place] = best.place;
            });
            for (int place = earlier.begin; place < earlier.end; ++place) {
                continued_[place] |= offers_[place - earlier.begin].place >= 0;
            }
        }
    }

private:
    struct Offer {
        double distance;
        int place;
    };

    double distance(int a, int b) const {
        const auto apart = [&](int axis) { return points_.position[axis][a] - points_.position[axis][b]; };
        const double lateral = apart(0) * apart(0) + apart(1) * apart(1);
        if (!(lateral <= rule_.reach * rule_.reach)) return kNever;
        if (!points_.error[0]) return lateral;
        double sum = 0;
        for (int axis = 0; axis < 3 && points_.error[axis]; ++axis) {
            const double* error = points_.error[axis];
            const double term = apart(axis) * apart(axis) / (error[a] * error[a] + error[b] * error[b]);
            sum += term > 0 ? term : 0;  // an unknown z forbids nothing
        }
        return sum < rule_.chi_square ? sum : kNever;
    }

    const Points& points_;
    const LinkRule& rule_;
    const Neighbours& search_;
    std::vector<int>& previous_;
    std::vector<char> continued_;
    std::vector<Offer> offers_;
};

}  // namespace

Blinks link(const Points& points, const LinkRule& rule, const Execution& execution) {
    const Neighbours search(points, rule.reach);
    const auto& frames = search.layers();
    Blinks blinks;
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
