// The sums over rows that a mixture of dyes needs, with a row in each lane. Each kernel adds to its results.
#pragma once

#include "kernels/dispatch.hpp"
#include "punctum/colours.hpp"

namespace punctum::colours {

/// Some rows, few enough to be summed in single precision, and the mixture that they are held against.
struct Batch {
    static constexpr int kRoom = 1024;
    int size;
    float ratios[kRoom], variances[kRoom];
    float weights[kRoom];  ///< 1, or 0 beyond the last row
    int count;
    const Dye* dyes;
    float floor;  ///< its density, times its share
};

/// Of the rows' memberships m of one dye, their precisions p under it, and their misses d from its ratio.
struct DyeSums {
    double rows;                        ///< m
    double weight, miss;                ///< m p, and that times d
    double spread_weight, spread_miss;  ///< m p^2, and that times d
    double excess;                      ///< m p^2 times d^2 less the row's variance
};

template <Simd>
void sums_kernel(const Batch& batch, Fit& fit, DyeSums* sums);

template <Simd>
void peaks_kernel(const Batch& batch, const double* places, int place_count, const double* shares, int share_count,
                  double* gains);

template <Simd>
void judge_kernel(const Batch& batch, float confidence, float farthest, std::int8_t* verdicts, double* confusion);

}  // namespace punctum::colours
