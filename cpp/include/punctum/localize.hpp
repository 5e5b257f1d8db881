// Finding and fitting the emitters in whole frames. Lengths are in pixels.
#pragma once

#include <vector>

#include "punctum/fit.hpp"

namespace punctum {

inline constexpr int kMaxReach = 64;

struct Detection {
    double sigma_x = 1.3, sigma_y = 1.3;       ///< of the filter
    int reach = 3;                             ///< boxes have 2 * reach + 1 pixels a side
    double false_rate = 1e-6;                  ///< expected false localizations per pixel of a frame
    float narrowest = 0.8f;                    ///< a peak sharper than a Gaussian this wide is a spike
    const std::int32_t* bad_pixels = nullptr;  ///< row * columns + column, rising; they are left out everywhere
    std::ptrdiff_t bad_count = 0;
};

struct LocalizeJob {
    Stack frames;
    Camera camera;  ///< a map is one image, with an image stride of 0
    Detection detection;
    FitSettings settings;
};

/// A row for each detection, by frame and then by the row of its box. Only those whose status is ok are emitters.
struct Localizations {
    std::vector<std::int32_t> frame, top, left;  ///< the corner of the box, from which x and y count
    std::vector<float> values;                   ///< as in FitColumns, with a stride of `frame.size()`
    std::vector<std::int32_t> iterations;
    std::vector<Status> status;
};

/// Returns the rows in parts that follow each other. A frame's rows depend on that frame alone.
std::vector<Localizations> localize(const Psf& psf, const LocalizeJob& job, const Execution& execution = {});

/// The height, in standard deviations, that filtered noise passes at the detection's false rate.
double detection_threshold(const Detection& detection);

}  // namespace punctum
