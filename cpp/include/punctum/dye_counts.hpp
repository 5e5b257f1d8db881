// The number of lit dyes in each frame of a trace that bleaches in steps.
#pragma once

#include <cstdint>
#include <span>

#include "punctum/stack.hpp"

namespace punctum::dye_counts {

inline constexpr int kMaxDyes = 100;

/// With n dyes of brightness u lit, a frame has the mean n u and the variance
/// dark_variance + n u variance_per_signal + n (u spread)^2.
struct Dyes {
    double dark_variance;
    double variance_per_signal;
    double spread;      ///< of the brightness between the dyes of a spot, as a share of it
    double darkening;   ///< the chance in a frame that a given dye goes dark
    double relighting;  ///< the chance in a frame that one more dye is lit
};

struct Traces {
    std::span<const double> values;        ///< end to end, above the baseline; NaN is an unusable frame
    std::span<const std::int64_t> starts;  ///< where each trace begins in `values`, and the last ends
    std::span<const double> units;         ///< the brightness of one dye in each trace
    std::span<const double> peaks;         ///< the highest lasting value of each trace, which bounds its count
};

/// Writes the likeliest count in each frame (Viterbi's path), and the log-likelihood of each trace with that path.
void decode(const Traces& traces, const Dyes& dyes, std::span<std::int8_t> counts, std::span<double> scores,
            const Execution& execution = {});

}  // namespace punctum::dye_counts
