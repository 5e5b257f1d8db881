// The kernel that scores points under the density of their neighbours.
#pragma once

#include "kernels/dispatch.hpp"

namespace punctum {

/// Neighbours are taken in blocks of this many, whatever the instruction set.
inline constexpr int kNeighbourBlock = 16;

/// Columns in the order of the search, each with a block to spare at its end.
struct SortedPoints {
    int axes;
    const float *position[3], *variance[3], *time;
    float own_time;
};

/// The places that may hold a point's neighbours: a run in each of three strips.
struct Candidates {
    int begin[3], end[3];
};

/// One point's terms of DensitySums, for each axis.
struct Score {
    float score[3], precision[3], curvature[3];
    float partner_time;  ///< negative if the point has no neighbour
};

/// Scores the points from `first` on, each under its candidates.
template <Simd>
void density_kernel(const SortedPoints& points, int first, int count, const Candidates* candidates, Score* scores);

}  // namespace punctum
