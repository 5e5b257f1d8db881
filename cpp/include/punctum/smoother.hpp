// Smooth curves through noisy readings at equal steps.
#pragma once

#include <span>

namespace punctum {

/// Minimizes sum(weights (curve - readings)^2) + tension sum(slope^2) + stiffness sum(curvature^2).
struct Smoother {
    std::span<const double> weights;
    double tension, stiffness;

    /// Replaces readings [bin][column] by their curves.
    void smooth(double* readings, std::ptrdiff_t columns) const;

    /// Writes the diagonal of the normal equations' inverse.
    void variance(double* result) const;
};

/// For each pair of a tension and a stiffness, the log probability of the readings, up to a constant, with the curve
/// integrated out.
void smoother_evidence(std::span<const double> weights, const double* readings, std::span<const double> tension,
                       const double* stiffness, double* result);

}  // namespace punctum
