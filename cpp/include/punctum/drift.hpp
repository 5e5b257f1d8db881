// What the localizations say about their own drift.
#pragma once

#include "punctum/neighbours.hpp"
#include "punctum/stack.hpp"

namespace punctum {

/// For each of the first `layers` layers and each lag, a histogram of the displacements from its points to those `lag`
/// layers later. They are added to votes[layer][lag][y][x], which has `bins` bins from -reach to reach on both axes.
void count_coincidences(const Points& points, int layers, std::span<const int> lags, double reach, int bins,
                        float* votes, const Execution& execution = {});

/// Each point is judged under the density of the others in its layer: a sum of Gaussians, with the variance of both
/// points' errors plus `blur` squared, over a floor. Those within `own_time` of it are left out, for they may be
/// the same molecule.
struct DensityJob {
    Points points;
    const double* time;  ///< from 0 to 1
    double own_time;
    double blur[3];
    double reach;
    int bins;     ///< fine equal parts of the time
    int periods;  ///< coarse equal parts of the time
    int folds;    ///< random parts of the field
    double tile;  ///< the side of the squares that are dealt into folds
};

/// Sums over the points, for each axis. The score and the curvature are the first derivative of a point's log
/// density and minus the second. The precision is what the curvature would be if all its neighbours coincided.
struct DensitySums {
    enum Term { kScore, kPrecision, kCurvature, kScoreSquared, kCurvatureSquared, kTerms };
    std::vector<double> terms;  ///< [fold][bin][axis][term]
    /// [period][period of a random neighbour][2]: the curvature in the plane, and its square.
    std::vector<double> partners;
};

DensitySums score_under_density(const DensityJob& job, const Execution& execution = {});

}  // namespace punctum
