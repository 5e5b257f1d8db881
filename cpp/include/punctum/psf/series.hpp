// The Airy and Born-Wolf profiles as a separable cosine series, whose integrals over pixels are exact.
//
// Neither holds a spatial frequency above 2 alpha. So, with u and v in units of 1 / alpha and both within `reach`,
//   q(u, v) / alpha^2 = sum over m, n < terms of C_mn cos(k_m u) cos(k_n v),    k_m = (2 m + 1) / terms.
// C depends on the defocus phase W through Chebyshev polynomials of 2 (W / highest_phase)^2 - 1.
#pragma once

#include <vector>

namespace punctum {

/// A view of a SeriesTable, which must outlive it.
struct Series {
    int terms, orders;
    double reach, highest_phase;
    /// These hold C_mn / (k_m k_n) in the order [m][n][order], in both precisions.
    const double* doubles;
    const float* floats;
};

/// Computes and owns the coefficients of a series.
class SeriesTable {
public:
    /// Farther out, the profiles are below 1e-7 of the Airy peak. Past a series' reach they count as zero.
    static constexpr double kLongestReach = 400;
    static constexpr double kHighestPhase = 100;

    /// `accuracy` is relative to the peak. Throws std::invalid_argument for values out of range.
    SeriesTable(double reach, double highest_phase, double accuracy);

    Series view() const { return {terms_, orders_, reach_, highest_phase_, doubles_.data(), floats_.data()}; }

private:
    int terms_, orders_;
    double reach_, highest_phase_;
    std::vector<double> doubles_;
    std::vector<float> floats_;
};

}  // namespace punctum
