// The background of a movie: a pattern that stays for a while, such as a cell's own glow, and how strongly each frame
// shows it. What stays lit and looks like the PSF, such as a bead, is an emitter and no part of the pattern.
#pragma once

#include <vector>

#include "punctum/localize.hpp"

namespace punctum {

/// The most frames that a pattern is learnt from. A few dozen, spread over the time that it serves, are enough.
inline constexpr int kMaxTeachingFrames = 4096;

struct Pattern {
    std::vector<float> photons;  ///< one packed image
    float noise_share = 0;       ///< as in Background
};

/// Learns the pattern from all of the job's frames. The job's own background is ignored.
Pattern learn_pattern(const Emitter& psf, const LocalizeJob& job, const Execution& execution = {});

/// For each of the job's frames, the factor with which it shows the packed image `pattern`.
std::vector<float> pattern_scales(const LocalizeJob& job, const float* pattern, const Execution& execution = {});

}  // namespace punctum
