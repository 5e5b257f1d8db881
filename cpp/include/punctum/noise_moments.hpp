// The moments of a camera's noise, summed over pixels that are expected to be alike.
#pragma once

#include <cstddef>

namespace punctum {

/// Classes of the expected variance, four to an octave from 1/8 of the unit on; and classes of the leak over that
/// variance, of which the first holds all below 1/256, and each further one a factor of 4.
inline constexpr int kVarianceClasses = 56, kLeakClasses = 8;

/// The sums of one class. Those from kSkewed on are for the third moment.
enum NoiseSum {
    kPixels,
    kMean,
    kSquare,
    kCornerMean,
    kCornerSquare,
    kLevel,
    kLeak,
    kSkewed,
    kCentre,
    kFirst,
    kSecond,
    kThird,
    kNoiseSums
};

/// A run of frames. Each image is packed, [frames][pixels]. A pixel is left out where its `corner` is NaN.
struct NoiseRun {
    std::ptrdiff_t frames, pixels;
    const float* curvature;    ///< the residual, high-passed for its variance
    const float* corner;       ///< likewise, by a wider filter, which passes less light
    const float* laplacian;    ///< the residual, high-passed for its third moment
    const float* mean;         ///< the observed counts, averaged with the squares of the curvature's taps
    const float* corner_mean;  ///< likewise, with those of the corner
    const float* centre;       ///< the observed counts
    const float* variance;     ///< what is expected, in units of the typical one; positive
    const float* leak;         ///< a measure of the square of the light that may be left in the residual
    const float* level;        ///< [frames]: each frame's background
    const int* part;           ///< [pixels]: from 0 to `parts`
    int parts;
};

/// Adds to sums[parts][kVarianceClasses][kLeakClasses][kNoiseSums]. Each pixel is first relieved of its weighted mean
/// over the run's other frames, which removes fixed patterns. Their noise comes with it, and so their mean and leak are
/// mixed into the pixel's own in the same shares. Outliers, such as cosmic rays, are left out.
void add_noise_moments(const NoiseRun& run, double* sums);

}  // namespace punctum
