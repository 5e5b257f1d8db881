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

struct LikeliestSmoother {
    Smoother smoother;
    bool has_drift;  ///< if not, the smoother is one whose variance tells how much could hide in the readings
};

/// Chooses the tension and the stiffness under which the readings are likeliest, with the curve integrated out.
LikeliestSmoother likeliest_smoother(std::span<const double> weights, const double* readings);

/// Writes the median of the values within `reach` of each. They must be finite, and are mirrored at the end ones.
void running_median(std::span<const double> values, int reach, double* medians);

}  // namespace punctum
