// How bright a frame's background is beside an image, judged on a grid of a few hundred pixels.
#pragma once

#include <vector>

#include "punctum/localize.hpp"

namespace punctum {

/// What is added to a pixel's photons so that its variance is the excess times the sum. It includes one photon more
/// than the read noise stands for, which keeps ratios finite in the dark.
float pedestal_of(const Camera& camera);

/// Reorders the values. The median of none is 0.
float median_of(std::vector<float>& values);

class LevelMeter {
public:
    /// The slope of a frame against the image, which differs from its level if only some of the light has changed.
    struct Contrast {
        float value, error;
    };

    /// `image` is packed, and in photons.
    LevelMeter(const LocalizeJob& job, const float* image);

    /// Takes up a frame, and returns its background over the image, both with the pedestal. Spots do not count.
    float level(std::ptrdiff_t frame);

    /// Compares the image's brightest part with its darker half, in the last frame.
    Contrast contrast();

    /// The even light that the last frame has beyond the image times this scale.
    float rest(float scale);

private:
    const LocalizeJob& job_;
    const float pedestal_;
    std::vector<int> rows_, columns_;
    std::vector<float> expected_, seen_;  // at those rows and columns, with the pedestal
    std::vector<int> rising_;             // their indices, in the order of the expected values
    std::vector<float> line_, values_;    // working memory
};

}  // namespace punctum
