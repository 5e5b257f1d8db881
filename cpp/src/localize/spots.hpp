// The spots of a frame, as they pass from detection to the table, and the context that all stages share.
#pragma once

#include <vector>

#include "kernels/detect.hpp"
#include "punctum/noise/deviance_moments.hpp"

namespace punctum {

/// What integrating over a pixel adds to the variance of a PSF.
inline constexpr float kPixelVariance = 1.0f / 12;

inline float squared(float value) { return value * value; }

/// One detection, and the latest fit of its emitter.
struct Spot {
    static constexpr int kMaxParametersPerEmitter = 5;  // the background is not counted

    std::int32_t top, left;  ///< x and y count from this corner, which keeps their digits in single precision
    float theta[kMaxParametersPerEmitter];
    float error[kMaxParametersPerEmitter];
    float unresolved_error[2];  ///< what an unresolved partner adds, in quadrature, to the errors of x and y
    float background, background_error;
    float p_value;
    std::int32_t iterations;
    Status status;

    bool is_in_model = false;         ///< its light is part of the frame's model, whether or not it is fit to report
    bool is_fitted_in_group = false;  ///< it has been fitted with its neighbours
    bool is_beyond_z_range = false;   ///< it began as, or was split from, a lone spot at the end of the range of z
    bool is_unexplained = false;      ///< its group leaves about as much unexplained as it explains
    bool is_active = false;           ///< it or a neighbour has changed since it was fitted
    bool is_addition_tried = false;   ///< an emitter was added beside it in vain, and nothing has changed since

    /// The position in the frame. Use dx and dy for differences, which keep more digits.
    float x() const { return left + theta[kX]; }
    float y() const { return top + theta[kY]; }

    float dx(const Spot& from) const { return float(left - from.left) + (theta[kX] - from.theta[kX]); }
    float dy(const Spot& from) const { return float(top - from.top) + (theta[kY] - from.theta[kY]); }
    float squared_distance(const Spot& from) const { return dx(from) * dx(from) + dy(from) * dy(from); }
};

struct Frame {
    std::int32_t index;
    std::vector<Spot> spots;
    std::vector<std::int32_t> spike_pixels;  ///< row * columns + column, rising
};

/// What is the same for every frame of a job.
struct Context {
    const Emitter& psf;
    const LocalizeJob& job;
    Templates templates;
    bool is_lobed;  ///< see TemplateBank::is_lobed
    DevianceMoments moments;
    int parameters_per_emitter;  ///< the background is not counted
    float width;                 ///< the standard deviation of the PSF in focus
};

/// Detects the spots in the frames and fits each as if it were alone.
void fit_singles(const Context& context, std::vector<Frame>& frames);

/// Refits the spots that have neighbours together with them, and adds the emitters that they hid.
void resolve_overlap(const Context& context, std::vector<Frame>& frames);

/// Fits the spots that are not shaped like a Gaussian PSF with a shape of their own.
void fit_shapes(const Context& context, std::vector<Frame>& frames);

}  // namespace punctum
