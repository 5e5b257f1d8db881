// The spots of one frame on their way to the table, and what every stage of that way is told.
#pragma once

#include <vector>

#include "kernels/detect.hpp"
#include "punctum/noise/deviance_moments.hpp"

namespace punctum {

struct Spot {
    static constexpr int kMaxOwn = 5;  // parameters besides the background

    std::int32_t top, left;  ///< positions count from here, which keeps their digits
    float theta[kMaxOwn], error[kMaxOwn];
    float doubt[2];  ///< what an unresolved partner adds to the errors of x and y
    float background, background_error, p_value;
    std::int32_t iterations;
    Status status;

    bool shines = false;   ///< it is part of the frame's model, whether or not it is fit to report
    bool crowded = false;  ///< it has been fitted with its neighbours
    bool beyond = false;   ///< it began as, or was split from, a lone spot at the end of the range of z
    bool unlike = false;   ///< its group leaves about as much unexplained as it explains
    bool active = false;   ///< it or a neighbour has changed since it was fitted
    bool tried = false;    ///< and since adding an emitter beside it was in vain

    float dx(const Spot& from) const { return float(left - from.left) + (theta[kX] - from.theta[kX]); }
    float dy(const Spot& from) const { return float(top - from.top) + (theta[kY] - from.theta[kY]); }
    float squared_distance(const Spot& from) const { return dx(from) * dx(from) + dy(from) * dy(from); }
};

struct Frame {
    std::int32_t index;
    std::vector<Spot> spots;
    std::vector<std::int32_t> spike_pixels;  ///< row * columns + column, rising
};

struct Setting {
    const Emitter& psf;
    const LocalizeJob& job;
    Templates templates;
    bool lobed;
    DevianceMoments moments;
    int each;  ///< parameters of one emitter, besides the background
    float width;
};

/// Detects the spots in the frames and fits each as if it were alone.
void fit_singles(const Setting& setting, std::vector<Frame>& frames);

/// Refits the spots that have neighbours together with them, and adds the emitters that they hid.
void resolve_overlap(const Setting& setting, std::vector<Frame>& frames);

}  // namespace punctum
