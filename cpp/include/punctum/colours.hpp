// The ratios of a sample as a mixture: a Gaussian for each dye, and an even floor of rows that are none's.
// A dye's Gaussian is as wide as the row's own error and the dye's spread together.
#pragma once

#include <cstdint>
#include <span>

namespace punctum::colours {

inline constexpr int kMostDyes = 8;

/// Each row's share of the light in one channel, and the variance of that, which must be positive.
struct Rows {
    std::span<const float> ratios, variances;
};

struct Dye {
    double ratio;
    double lowest, highest;  ///< how far a fit may move the ratio
    double share;            ///< of the rows; the floor has the rest
    double spread;
};

struct Fit {
    double log_likelihood;
    double doubt;  ///< the entropy of which dye each row is, given whether it is any
};

/// Moves the dyes to the nearest maximum of the likelihood. The floor is spread over a range of `floor_width`.
/// With `shares_spread`, all dyes vary by one factor in their odds.
Fit fit_mixture(Rows rows, std::span<Dye> dyes, double floor_width, bool shares_spread);

/// Writes what a further peak without a spread would add to the log likelihood, as [place][share].
void gains_of_peaks(Rows rows, std::span<const Dye> dyes, double floor_width, std::span<const double> places,
                    std::span<const double> shares, std::span<double> gains);

/// Gives each row the dye that is more probable than `confidence`, at least a half, and within `farthest` standard
/// deviations, or else the number of dyes. Writes how many rows of each dye are expected to have got each verdict into
/// `confusion`, as [dye][verdict].
void judge_rows(Rows rows, std::span<const Dye> dyes, double floor_width, double confidence, double farthest,
                std::span<std::int8_t> verdicts, std::span<double> confusion);

}  // namespace punctum::colours
