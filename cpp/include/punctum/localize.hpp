// Finding and fitting the emitters in whole frames. Lengths are in pixels.
#pragma once

#include <vector>

#include "punctum/fit.hpp"

namespace punctum {

/// The largest `Detection::reach`, which sizes the detector's arrays on the stack.
inline constexpr int kMaxReach = 64;

/// How spots are found.
struct Detection {
    int reach = 3;             ///< boxes have 2 * reach + 1 pixels a side
    double false_rate = 1e-6;  ///< expected false localizations per pixel of a frame
    float narrowest = 0.8f;    ///< a peak sharper than a Gaussian this wide is a spike
    bool has_z = false;        ///< the model's first own parameter is z, and the search covers its range
    const std::int32_t* bad_pixels = nullptr;  ///< row * columns + column, rising; they are left out everywhere
    std::ptrdiff_t bad_count = 0;
    float noise_factor = 1;  ///< how much more a filtered frame scatters than the camera predicts, as with stripes
};

/// What is known of single emitters, to tell two that are close from one that is misshapen.
struct Overlap {
    bool modelled = true;       ///< close emitters are fitted together
    float typical_photons = 0;  ///< 0 if not known
    float photon_spread = 1;    ///< the standard deviation of their logarithm
    /// How much likelier an elongated spot is two emitters than one, as twice a log-likelihood. Above 0 only if single
    /// emitters have been seen to match the PSF.
    float split_odds = -4;
    bool fits_shapes = false;  ///< the errors of a spot that is not shaped like a FixedGaussian PSF grow
    bool are_blurred = false;  ///< with that: molecules move within a frame, so each spot gets a shape of its own
};

/// The most images that a background is made of.
inline constexpr int kMaxBackgroundImages = 11;

/// Light that is known to lie under the spots: in each frame, the sum of the pattern's images, each times a scale. A
/// flat background is still fitted on top, so only the variation counts. background.hpp learns both from a movie.
struct Background {
    Stack pattern{};                ///< images of floats in photons, with contiguous rows; or none
    const float* scales = nullptr;  ///< for each frame, one for each image
    float noise_share = 0;          ///< the variance of the pattern's own error, over a frame's
};

/// The frames to localize, and every setting but the PSF.
struct LocalizeJob {
    Stack frames;
    Camera camera;  ///< a map is one image, with an image stride of 0
    Detection detection;
    FitSettings settings;
    Overlap overlap;
    Background background{};
};

/// A row for each detection, by frame. Only those whose status is ok are emitters.
struct Localizations {
    std::vector<std::int32_t> frame, top, left;  ///< the corner of a box, from which x and y count
    std::vector<float> values;                   ///< as in FitColumns, with a stride of `frame.size()`
    std::vector<std::int32_t> iterations;
    std::vector<Status> status;
};

inline Psf as_psf(const Emitter& emitter) {
    return std::visit([](const auto& model) { return Psf(model); }, emitter);
}

/// Returns the rows in parts that follow each other. A frame's rows depend on that frame alone.
std::vector<Localizations> localize(const Emitter& psf, const LocalizeJob& job, const Execution& execution = {});

}  // namespace punctum
