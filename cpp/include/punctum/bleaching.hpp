// The posterior of the emitters in each pixel of a fixed sample that bleaches while it is filmed.
#pragma once

#include <cstdint>
#include <vector>

#include "punctum/stack.hpp"

namespace punctum {

/// All arrays are packed. The mean of frame t is background[t] plus, for each live emitter in a pixel j of `grid`,
/// brightness[t][j] times that pixel's footprint.
struct BleachingSeries {
    int frames;
    Box grid, image;
    const float *counts, *background;  ///< [frame][image pixel]
    const double* brightness;          ///< [frame][grid pixel]
    const double* survival;            ///< [frame][grid pixel]: the chance to live on into the next frame
    /// If `sliding`, one footprint, whose first pixel lies `overhang` above and left of the emitter's place in the
    /// image. Otherwise one for each grid pixel, as large as the image.
    const float* footprints;
    Box footprint;
    bool sliding;
    Box overhang;
};

struct Chain {
    std::int64_t moves;
    int samples;
    std::uint64_t seed;
    const double* prior;                         ///< [grid pixel]: the mean of a Poisson law, above 0
    std::uint16_t* drawn;                        ///< [sample][grid pixel]: emitters in the first frame
    float* mean;                                 ///< [frame][grid pixel]: live emitters, averaged over the samples
    std::function<void(std::int64_t)> progress;  ///< gets the moves made so far
};

/// Draws from the posterior by births, deaths, moves and changes of lifetime. The first half is discarded.
void sample_bleaching(const BleachingSeries& series, const Chain& chain);

/// A state holds the count of each pixel, from 0 to `most`, as the digits of its index; the last pixel's is the lowest.
struct ExactPosterior {
    std::vector<double> first;   ///< [state]: its probability in the first frame
    std::vector<double> mean;    ///< [frame][pixel]
    std::vector<int> likeliest;  ///< [frame][pixel]: the most probable trajectory
};

inline constexpr std::int64_t kMostExactStates = 1 << 24;  ///< over all frames

/// Needs a footprint for each pixel. `log_prior` is [pixel][count].
ExactPosterior exact_bleaching(const BleachingSeries& series, int most, const double* log_prior,
                               const Execution& execution = {});

}  // namespace punctum
