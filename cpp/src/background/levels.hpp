// How bright a frame's background is beside a pattern, judged on a few hundred pixels.
#pragma once

#include <vector>

#include "punctum/localize.hpp"

namespace punctum {

/// What is added to a pixel's photons so that its variance is the excess times the sum. It includes one photon more
/// than the read noise stands for, which keeps ratios finite in the dark.
float pedestal_of(const Camera& camera);

class LevelMeter {
public:
    /// `pattern` is a packed image in photons, with `offset` added.
    LevelMeter(const LocalizeJob& job, const float* pattern, float offset);

    /// Takes up a frame, and returns its background over the pattern, both with the pedestal. Spots do not count.
    float level(std::ptrdiff_t frame);

    /// The most that the last frame's contrast can be, over the pattern's. It is far below the level if the field of
    /// view or the lighting has changed since the pattern was learnt.
    float highest_contrast(float level) const;

private:
    const LocalizeJob& job_;
    const float pedestal_;
    std::vector<int> rows_, columns_;
    std::vector<float> expected_, seen_;  // at those rows and columns, with the pedestal
    std::vector<float> line_, ratios_;    // working memory
};

}  // namespace punctum
