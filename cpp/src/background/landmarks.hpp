// How a frame shows a pattern's images, judged in the few small boxes that have the most detail.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "background/stages.hpp"
#include "localize/boxes.hpp"
#include "punctum/engine/linear.hpp"

namespace punctum {

inline constexpr Box kLandmarkBox{8, 8};

/// The pixels of a landmark, less their mean. Each fit of a spot has a flat background of its own, so only detail
/// counts.
using Detail = std::array<float, kLandmarkBox.pixels()>;

float dot(const Detail& a, const Detail& b);

/// The weight of a landmark's pixels. What a fit leaves there beyond the noise is taken for a spot, and lowers it.
float weight_of(float misfit, float variance);

/// The corners of the boxes in which any of these states has the most detail, and no emitter stays lit. An even
/// background has none.
std::vector<std::int32_t> choose_landmarks(const Camera& camera, std::span<const State> states);

class LandmarkFit {
public:
    /// What the fitted background leaves of a frame at one landmark.
    struct Rest {
        Detail detail;
        float misfit;    ///< the sum of its squares
        float variance;  ///< of one pixel; it is infinite if a pixel has no count
    };

    /// `photons` and `landmarks` are as in Pattern.
    LandmarkFit(const LocalizeJob& job, std::span<const float> photons, std::span<const std::int32_t> landmarks);

    /// Replaces a frame's scales, one for each image, if others plainly describe it better. Says whether it did.
    bool improve(std::ptrdiff_t frame, float* scales);

    /// What these scales leave of the last frame, at each landmark.
    std::vector<Rest> rests(const float* scales) const;

private:
    using Scales = Vector<double, kMaxBackgroundImages>;
    using Products = Matrix<double, kMaxBackgroundImages>;

    struct Landmark {
        int top, left;
        std::vector<Detail> images;
        Products overlaps;  // of the images with each other
        Detail seen;        // in the last frame
        Scales seen_overlaps;
        double seen_squares;
        float variance;
    };

    void read(std::ptrdiff_t frame);
    double misfit(const Landmark& landmark, const Scales& scales) const;
    double unexplained(const Scales& scales) const;
    Normal<double, kMaxBackgroundImages> weigh(const Scales& scales, const Scales& expected) const;

    const LocalizeJob& job_;
    const int images_;
    std::vector<Landmark> landmarks_;
    Boxes boxes_;
};

}  // namespace punctum
