// The forward-backward algorithm, with the number of states fixed at compile time.
#include "punctum/markov.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/parallel.hpp"

namespace punctum::markov {
namespace {

// A group of traces is one thread's task, and has a gradient of its own.
constexpr std::ptrdiff_t kMaxGroups = 64;        // limits the memory of those gradients
constexpr std::ptrdiff_t kGroupSteps = 1 << 16;  // a smaller group would not repay clearing and adding one

// Rescaling only now and then keeps a division out of the chain of dependent operations.
constexpr double kSmall = 0x1p-300, kLarge = 0x1p300;

template <int K>
class Passes {
public:
    using Vector = std::array<double, K>;

    Passes(const Chain& chain, Range traces) : chain_(chain) {
        std::int64_t longest = 0;
        for (auto t = traces.begin; t < traces.end; ++t)
            longest = std::max(longest, chain.starts[t + 1] - chain.starts[t]);
        steps_ = std::make_unique_for_overwrite<Step[]>(longest);
    }

    /// Calls visit(step, before, after) from the last step to the first, where before[i] * after[j] is the derivative
    /// of the log-likelihood by that step's matrix. Returns the log-likelihood and its derivative by `initial`.
    template <class Visit>
    std::pair<double, Vector> run(std::ptrdiff_t trace, Visit visit) {
        const std::int64_t first = chain_.starts[trace];
        const std::int64_t length = chain_.starts[trace + 1] - first;
        const auto matrix = [table = chain_.table.data(), symbols = chain_.symbols.data() + first](std::int64_t t) {
            return table + symbols[t] * (K * K);
        };

        Vector forward;
        std::copy_n(chain_.initial.data(), K, forward.data());
        double rescalings = 0;
        for (std::int64_t t = 0; t < length; ++t) {
            const double* transitions = matrix(t);
            Vector next;
            for (int j = 0; j < K; ++j) {
                next[j] = forward[0] * transitions[j];
                for (int i = 1; i < K; ++i) next[j] += forward[i] * transitions[i * K + j];
            }
            steps_[t] = {forward, sum(next) < kSmall};
            if (steps_[t].is_rescaled) [[unlikely]] {
                for (double& value : next) value *= kLarge;
                ++rescalings;
            }
            forward = next;
        }

        Vector backward;
        backward.fill(1 / sum(forward));
        for (std::int64_t t = length - 1; t >= 0; --t) {
            if (steps_[t].is_rescaled) [[unlikely]] {
                for (double& value : backward) value *= kLarge;
            }
            const double* transitions = matrix(t);
            Vector next;
            for (int i = 0; i < K; ++i) {
                next[i] = transitions[i * K] * backward[0];
                for (int j = 1; j < K; ++j) next[i] += transitions[i * K + j] * backward[j];
            }
            visit(first + t, steps_[t].before, backward);
            backward = next;
        }
        return {std::log(sum(forward)) + rescalings * std::log(kSmall), backward};
    }

private:
    struct Step {
        Vector before;
        bool is_rescaled;
    };

    static double sum(const Vector& values) { return std::accumulate(values.begin() + 1, values.end(), values[0]); }

    const Chain& chain_;
    std::unique_ptr<Step[]> steps_;
};

void check_chain(const Chain& chain) {
    const std::size_t states = chain.initial.size();
    if (states < 1 || states > kMaxStates || chain.table.size() % (states * states) != 0) {
        throw std::invalid_argument("a chain needs from 1 to " + std::to_string(kMaxStates) +
                                    " states, and a square matrix of them for each symbol");
    }
    if (chain.starts.size() < 2 || chain.starts.front() != 0 || chain.starts.back() != std::ssize(chain.symbols) ||
        !std::ranges::is_sorted(chain.starts)) {
        throw std::invalid_argument("the starts of the traces must rise from 0 to the number of symbols");
    }
    std::uint16_t highest = 0;
    for (const std::uint16_t symbol : chain.symbols) highest = std::max(highest, symbol);
    if (highest >= chain.table.size() / (states * states))
        throw std::invalid_argument("a symbol lies beyond the table");
}

/// Returns how many traces make a group. That depends on the data alone, and so the sums do not vary with the threads.
std::ptrdiff_t group_size(const Chain& chain) {
    const std::ptrdiff_t groups = std::clamp<std::ptrdiff_t>(std::ssize(chain.symbols) / kGroupSteps, 1, kMaxGroups);
    return (std::ssize(chain.starts) - 2) / groups + 1;
}

/// Calls call<K>() with the chain's number of states.
template <int K = 1, class Call>
void with_states(const Chain& chain, Call call) {
    if constexpr (K < kMaxStates) {
        if (chain.initial.size() > K) return with_states<K + 1>(chain, call);
    }
    call.template operator()<K>();
}

}  // namespace

double log_likelihood(const Chain& chain, std::span<double> gradient, const Execution& execution) {
    check_chain(chain);
    const std::ptrdiff_t group = group_size(chain);
    const std::ptrdiff_t traces = std::ssize(chain.starts) - 1;
    const std::ptrdiff_t size = std::ssize(gradient);
    if (gradient.size() != chain.initial.size() + chain.table.size()) {
        throw std::invalid_argument("the gradient must be as long as the initial chances and the table together");
    }
    // Each group sums its gradient and, after it, its log-likelihood.
    std::vector<std::vector<double>> sums((traces - 1) / group + 1, std::vector<double>(size + 1));
    with_states(chain, [&]<int K>() {
        parallel_for(traces, group, execution, [&](Range range) {
            Passes<K> passes(chain, range);
            double* const to = sums[range.begin / group].data();
            const auto add = [to, symbols = chain.symbols.data()](std::int64_t step, auto before, auto after) {
                double* cell = to + K + symbols[step] * (K * K);
                for (int i = 0; i < K; ++i) {
                    for (int j = 0; j < K; ++j) cell[i * K + j] += before[i] * after[j];
                }
            };
            for (auto trace = range.begin; trace < range.end; ++trace) {
                const auto [value, by_initial] = passes.run(trace, add);
                for (int i = 0; i < K; ++i) to[i] += by_initial[i];
                to[size] += value;
            }
        });
    });
    for (const auto& part : std::span(sums).subspan(1))
        std::ranges::transform(sums[0], part, sums[0].begin(), std::plus());
    std::copy_n(sums[0].begin(), size, gradient.begin());
    return sums[0][size];
}

void decode(const Chain& chain, std::span<const double> parts, std::span<std::int8_t> states,
            const Execution& execution) {
    check_chain(chain);
    const std::ptrdiff_t group = group_size(chain);
    if (parts.size() != chain.table.size() * chain.initial.size() || states.size() != chain.symbols.size()) {
        throw std::invalid_argument("decoding needs a part of the table for each state, and room for each step");
    }
    with_states(chain, [&]<int K>() {
        const auto choose = [&](std::int64_t step, auto before, auto after) {
            const double* part = parts.data() + chain.symbols[step] * (K * K * K);
            std::array<double, K> shares{};
            for (double& share : shares) {
                for (int i = 0; i < K; ++i) {
                    for (int j = 0; j < K; ++j) share += before[i] * after[j] * *part++;
                }
            }
            states[step] = std::int8_t(std::ranges::max_element(shares) - shares.begin());
        };
        parallel_for(std::ssize(chain.starts) - 1, group, execution, [&](Range range) {
            Passes<K> passes(chain, range);
            for (auto trace = range.begin; trace < range.end; ++trace) passes.run(trace, choose);
        });
    });
}

}  // namespace punctum::markov
