// A hidden Markov model over the counts of a few pixels. Everything is a logarithm, so bright frames cannot underflow.
#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "punctum/bleaching.hpp"
#include "support/parallel.hpp"

namespace punctum {
namespace {

using Table = std::vector<double>;
constexpr double kNever = -1e300;     // stands for ln(0), but sums of it stay finite
constexpr double kNegligible = 40;    // a term this far below the largest is lost in a double's rounding
constexpr double kLeastMean = 1e-12;  // photons; it keeps the logarithm of a dark pixel finite

enum class Pass { backward, forward, best_backward };

double largest(const Table& terms) { return *std::max_element(terms.begin(), terms.end()); }

double log_sum(const Table& terms) {
    const double top = largest(terms);
    double sum = 0;
    for (const double term : terms) sum += term > top - kNegligible ? std::exp(term - top) : 0;
    return top + std::log(sum);
}

Table plus(Table a, const Table& b) {
    std::transform(a.begin(), a.end(), b.begin(), a.begin(), std::plus());
    return a;
}

/// A Table has an entry for each state, whose index holds the pixels' counts as digits.
class HiddenCounts {
public:
    HiddenCounts(const BleachingSeries& series, int most, const Execution& execution)
        : series_(series), execution_(execution), pixels_(series.grid.pixels()), levels_(most + 1), strides_(pixels_) {
        for (int j = pixels_ - 1; j >= 0; --j) {
            strides_[j] = states_;
            states_ *= levels_;
        }
        for (int n = 0; n < levels_; ++n) log_factorials_.push_back(std::lgamma(n + 1.0));
    }

    int count(int state, int pixel) const { return state / strides_[pixel] % levels_; }

    /// Returns the table of the sum over pixels of term(pixel, count).
    template <class Term>
    Table summed(Term&& term) const {
        Table table(states_);
        for (int j = 0; j < pixels_; ++j) {
            Table terms(levels_);
            for (int n = 0; n < levels_; ++n) terms[n] = term(j, n);
            for (int state = 0; state < states_; ++state) table[state] += terms[count(state, j)];
        }
        return table;
    }

    Table log_likelihood(int frame) const {
        constexpr int kStatesPerTask = 256;
        const std::ptrdiff_t size = series_.image.pixels();
        Table table(states_);
        parallel_for(states_, kStatesPerTask, execution_, [&](Range range) {
            for (int state = int(range.begin); state < range.end; ++state) {
                Table means(series_.background + frame * size, series_.background + (frame + 1) * size);
                for (int j = 0; j < pixels_; ++j) {
                    const double light = count(state, j) * series_.brightness[frame * pixels_ + j];
                    for (int i = 0; i < size; ++i) means[i] += light * series_.footprints[j * size + i];
                }
                for (int i = 0; i < size; ++i) {
                    table[state] +=
                        series_.counts[frame * size + i] * std::log(std::max(means[i], kLeastMean)) - means[i];
                }
            }
        });
        return table;
    }

    /// Returns the binomial law of a pixel's count in the frame after `frame`, as a function of both counts.
    auto transition(int frame, int pixel) const {
        constexpr double kAboveZero = 1e-300, kBelowOne = 1 - 1e-16;  // both logarithms stay finite
        const double survival = std::clamp(series_.survival[frame * pixels_ + pixel], kAboveZero, kBelowOne);
        return [this, log_live = std::log(survival), log_die = std::log1p(-survival)](int from, int to) {
            if (to > from) return kNever;
            const double log_binomial = log_factorials_[from] - log_factorials_[to] - log_factorials_[from - to];
            return log_binomial + to * log_live + (from - to) * log_die;
        };
    }

    /// Carries a table between `frame` and the next, one pixel's axis at a time.
    Table carry(Table table, int frame, Pass pass) const {
        constexpr int kStatesPerTask = 4096;
        Table next(states_);
        for (int j = 0; j < pixels_; ++j) {
            const auto chance = transition(frame, j);
            parallel_for(states_, kStatesPerTask, execution_, [&](Range range) {
                Table terms(levels_);
                for (int state = int(range.begin); state < range.end; ++state) {
                    const int own = count(state, j);
                    for (int n = 0; n < levels_; ++n) {
                        terms[n] = table[state + (n - own) * strides_[j]] +
                                   (pass == Pass::forward ? chance(n, own) : chance(own, n));
                    }
                    next[state] = pass == Pass::best_backward ? largest(terms) : log_sum(terms);
                }
            });
            table.swap(next);
        }
        return table;
    }

private:
    const BleachingSeries& series_;
    const Execution& execution_;
    int pixels_;
    int levels_;  ///< the counts that a pixel may have
    int states_ = 1;
    std::vector<int> strides_;
    Table log_factorials_;
};

/// Sets later[t] to the likelihood of the frames after t, given the state at t: summed over all paths, or on the best.
void pass_backward(const HiddenCounts& model, const std::vector<Table>& seen, Pass pass, std::vector<Table>& later) {
    for (int t = int(seen.size()) - 2; t >= 0; --t) later[t] = model.carry(plus(later[t + 1], seen[t + 1]), t, pass);
}

}  // namespace

ExactPosterior exact_bleaching(const BleachingSeries& series, int most, const double* log_prior,
                               const Execution& execution) {
    const int frames = series.frames;
    const int pixels = series.grid.pixels();
    if (series.sliding || most < 1 || std::pow(most + 1.0, pixels) * frames > kMostExactStates) {
        throw std::invalid_argument("the exact posterior needs a footprint for each pixel, and few states");
    }
    const HiddenCounts model(series, most, execution);
    const Table prior = model.summed([&](int j, int n) { return log_prior[j * (most + 1) + n]; });
    std::vector<Table> seen;  // the likelihood of each frame by itself
    for (int t = 0; t < frames; ++t) seen.push_back(model.log_likelihood(t));
    std::vector<Table> later(frames, Table(prior.size()));
    ExactPosterior result{.first = {}, .mean = Table(frames * pixels), .likeliest = {}};

    // The forward-backward algorithm gives the chances of the states in each frame.
    pass_backward(model, seen, Pass::backward, later);
    Table earlier = prior;
    for (int t = 0; t < frames; ++t) {
        if (t > 0) earlier = model.carry(earlier, t - 1, Pass::forward);
        earlier = plus(earlier, seen[t]);
        Table chances = plus(earlier, later[t]);
        const double total = log_sum(chances);
        for (int state = 0; state < std::ssize(chances); ++state) {
            chances[state] = std::exp(chances[state] - total);
            for (int j = 0; j < pixels; ++j) result.mean[t * pixels + j] += chances[state] * model.count(state, j);
        }
        if (t == 0) result.first = std::move(chances);
    }

    // Viterbi's algorithm, run from the last frame, gives the likeliest trajectory.
    pass_backward(model, seen, Pass::best_backward, later);
    int state = 0;
    for (int t = 0; t < frames; ++t) {
        const auto step = [&](int j, int n) { return model.transition(t - 1, j)(model.count(state, j), n); };
        const Table arrival = t > 0 ? model.summed(step) : prior;
        const Table scores = plus(plus(arrival, seen[t]), later[t]);
        state = int(std::max_element(scores.begin(), scores.end()) - scores.begin());
        for (int j = 0; j < pixels; ++j) result.likeliest.push_back(model.count(state, j));
    }
    return result;
}

}  // namespace punctum
