// What the localizations say about their own drift.
#pragma once

#include "punctum/neighbours.hpp"
#include "punctum/stack.hpp"

namespace punctum {

/// A histogram of displacements has this many bins from -reach to reach. It is odd, so that 0 has a bin of its own.
inline constexpr int kShiftBins = 41;

/// The commonest displacement between two windows of time, in the unit of the positions.
struct Shift {
    double x = 0, y = 0;
    bool is_clear = false;  ///< whether it stands out from chance and from the sample's structure
};

/// The shift from each window to those `lags` later, as [window][lag]. A point's layer is its window plus `windows`
/// times its channel, and only points of one channel are compared.
std::vector<Shift> shifts_between_windows(const Points& points, int windows, std::span<const int> lags, double reach,
                                          const Execution& execution = {});

/// Asks of each point whether an earlier one of its layer lay in the same square of the plane.
struct VisitJob {
    Points points;
    const double* time;  ///< it must not fall from one point to the next
    double least_age;    ///< a visit counts if it is older than this...
    double most_age;     ///< ...and no older than this
    double square;       ///< the side
    double shift[2];     ///< by which a point is moved when it asks, and not when it visits
};

void find_visited(const VisitJob& job, bool* is_visited);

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
    static constexpr int kFineTerms = kCurvature;  ///< those before it are also summed by bin
    std::vector<double> by_bin;                    ///< [fine term][axis][fold][bin]
    std::vector<double> by_period;                 ///< [term][axis][fold][period]
    /// [period][period of a random neighbour][2]: the curvature in the plane, and its square.
    std::vector<double> partners;
};

DensitySums score_under_density(const DensityJob& job, const Execution& execution = {});

}  // namespace punctum
