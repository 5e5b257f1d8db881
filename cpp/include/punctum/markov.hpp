// The forward and backward passes of a hidden Markov chain whose readings depend on the states at both ends of a step.
#pragma once

#include <cstdint>
#include <span>

#include "punctum/stack.hpp"

namespace punctum::markov {

inline constexpr int kMaxStates = 6;

/// The likelihood of a trace of symbols s1 ... sT is initial * table[s1] * ... * table[sT] * 1.
struct Chain {
    std::span<const double> initial;         ///< one for each state
    std::span<const double> table;           ///< [symbol][from][to], positive; no row sums to much over 1
    std::span<const std::uint16_t> symbols;  ///< the traces, end to end
    std::span<const std::int64_t> starts;    ///< where each trace begins in `symbols`, and the last ends
};

/// Returns the log-likelihood, and writes its derivatives by `initial` and then by `table`. The result does not
/// depend on the number of threads.
double log_likelihood(const Chain& chain, std::span<double> gradient, const Execution& execution = {});

/// Writes the state that is expected to fill most of each step. `parts` [symbol][state][from][to] splits the table by
/// the share of the step that each state takes.
void decode(const Chain& chain, std::span<const double> parts, std::span<std::int8_t> states,
            const Execution& execution = {});

}  // namespace punctum::markov
