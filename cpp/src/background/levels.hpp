// How bright a frame's background is beside an image, judged on a grid of a few hundred pixels.
#pragma once

#include <vector>

#include "punctum/localize.hpp"

namespace punctum {

/// What is added to a pixel's photons so that its variance is the excess times the sum. It includes one photon more
/// than the read noise stands for, which keeps ratios finite in the dark.
float pedestal_of(const Camera& camera);

class LevelMeter {
public:
    struct Reading {
        float level;
        /// The frame's slope against the image, from the image's darker half to its brightest part. It differs from the
        /// level if only some of the light has changed.
        float contrast;
        float contrast_error;
    };

    /// `image` is packed, and in photons.
    LevelMeter(const LocalizeJob& job, const float* image);

    /// A frame's background over the image, both with the pedestal. Spots do not count.
    float level(std::ptrdiff_t frame);

    Reading level_and_contrast(std::ptrdiff_t frame);

    /// The even light that a frame has beyond the image times this scale.
    float rest(std::ptrdiff_t frame, float scale);

private:
    void read(std::ptrdiff_t frame);

    const LocalizeJob& job_;
    const float pedestal_;
    std::vector<int> rows_, columns_;
    std::vector<float> expected_, seen_;  // at those rows and columns, with the pedestal
    std::vector<int> rising_;             // their indices, in the order of the expected values
    std::vector<float> line_, values_;    // working memory
};

}  // namespace punctum
