// A hidden Markov model over the counts of a few pixels. Everything is a logarithm, so bright frames cannot underflow.
#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "punctum/bleaching.hpp"
#include "support/parallel.hpp"

namespace punctum {
namespace {

using Table = std::vector<double>;
constexpr double kNever = -1e300;

enum class Pass { backward, forward, best_backward };

double largest(const Table& terms) { return *std::max_element(terms.begin(), terms.end()); }

double log_sum(const Table& terms) {
    const double top = largest(terms);
    double sum = 0;
    for (const double term : terms) sum += term > top - 40 ? std::exp(term - top) : 0;
    return top + std::log(sum);
}

Table plus(Table a, const Table& b) {
    std::transform(a.begin(), a.end(), b.begin(), a.begin(), std::plus());
    return a;
}

class HiddenCounts {
public:
    HiddenCounts(const BleachingSeries& series, int most, const Execution& execution)
        : series_(series), execution_(execution), pixels_(series.grid.pixels()), levels_(most + 1), strides_(pixels_) {
        for (int j = pixels_ - 1; j >= 0; --j) strides_[j] = states_, states_ *= levels_;
        for (int n = 0; n < levels_; ++n) log_factorials_.push_back(std::lgamma(n + 1.0));
    }

    int count(int state, int pixel) const { return state / strides_[pixel] % levels_; }

    /// The table of the sum over pixels of term(pixel, count).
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

    Table likelihood(int frame) const {
        const std::ptrdiff_t size = series_.image.pixels();
        Table table(states_);
        parallel_for(states_, 256, execution_, [&](Range range) {
            for (int state = int(range.begin); state < range.end; ++state) {
                Table means(series_.background + frame * size, series_.background + (frame + 1) * size);
                for (int j = 0; j < pixels_; ++j) {
                    const double light = count(state, j) * series_.brightness[frame * pixels_ + j];
                    for (int i = 0; i < size; ++i) means[i] += light * series_.footprints[j * size + i];
                }
                for (int i = 0; i < size; ++i) {
                    table[state] += series_.counts[frame * size + i] * std::log(std::max(means[i], 1e-12)) - means[i];
                }
            }
        });
        return table;
    }

    /// The binomial law of a pixel's count in the frame after `frame`.
    auto transition(int frame, int pixel) const {
        const double survival = std::clamp(series_.survival[frame * pixels_ + pixel], 1e-300, 1 - 1e-16);
        return [this, live = std::log(survival), die = std::log1p(-survival)](int from, int to) {
            const Table& f = log_factorials_;
            return to > from ? kNever : f[from] - f[to] - f[from - to] + to * live + (from - to) * die;
        };
    }

    /// Carries a table between `frame` and the next, one pixel's axis at a time.
    Table carry(Table table, int frame, Pass pass) const {
        Table next(states_);
        for (int j = 0; j < pixels_; ++j, table.swap(next)) {
            const auto chance = transition(frame, j);
            parallel_for(states_, 4096, execution_, [&](Range range) {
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
        }
        return table;
    }

private:
    const BleachingSeries& series_;
    const Execution& execution_;
    int pixels_, levels_, states_ = 1;
    std::vector<int> strides_;
    Table log_factorials_;
};

}  // namespace

ExactPosterior exact_bleaching(const BleachingSeries& series, int most, const double* log_prior,
                               const Execution& execution) {
    const int frames = series.frames, pixels = series.grid.pixels();
    if (series.sliding || most < 1 || std::pow(most + 1.0, pixels) * frames > kMostExactStates) {
        throw std::invalid_argument("the exact posterior needs a footprint for each pixel, and few states");
    }
    const HiddenCounts model(series, most, execution);
    const Table prior = model.summed([&](int j, int n) { return log_prior[j * (most + 1) + n]; });
    std::vector<Table> seen, later(frames, Table(prior.size()));
    for (int t = 0; t < frames; ++t) seen.push_back(model.likelihood(t));
    const auto go_back = [&](Pass pass) {
        for (int t = frames - 2; t >= 0; --t) later[t] = model.carry(plus(later[t + 1], seen[t + 1]), t, pass);
    };

    ExactPosterior result{{}, Table(frames * pixels), {}};
    go_back(Pass::backward);
    Table earlier = prior;
    for (int t = 0; t < frames; ++t) {
        earlier = plus(t ? model.carry(earlier, t - 1, Pass::forward) : earlier, seen[t]);
        Table chances = plus(earlier, later[t]);
        const double total = log_sum(chances);
        for (int state = 0; state < std::ssize(chances); ++state) {
            chances[state] = std::exp(chances[state] - total);
            for (int j = 0; j < pixels; ++j) result.mean[t * pixels + j] += chances[state] * model.count(state, j);
        }
        if (t == 0) result.first = std::move(chances);
    }

    go_back(Pass::best_backward);
    for (int t = 0, state = 0; t < frames; ++t) {
        const auto step = [&](int j, int n) { return model.transition(t - 1, j)(model.count(state, j), n); };
        const Table scores = plus(plus(t ? model.summed(step) : prior, seen[t]), later[t]);
        state = int(std::max_element(scores.begin(), scores.end()) - scores.begin());
        for (int j = 0; j < pixels; ++j) result.likeliest.push_back(model.count(state, j));
    }
    return result;
}

}  // namespace punctum
