// The light of many emitters, added into whole frames.
#pragma once

#include <cstdint>

#include "punctum/psf/psf.hpp"

namespace punctum {

struct DrawJob {
    std::ptrdiff_t size = 0;              ///< the number of emitters
    const std::int32_t* frame = nullptr;  ///< each one's frame
    const double* parameters = nullptr;  ///< (size, k), with x and y from the frame's corner; the background is ignored
    int reach = 0;                       ///< light is drawn this many pixels around each emitter's own
    std::ptrdiff_t frames = 0;
    Box frame_size{};
    float* photons = nullptr;  ///< (frames, rows, columns), packed
};

/// Emitters whose parameters are not finite, or whose frame is not there, are left out.
void draw_emitters(const Psf& psf, const DrawJob& job);

}  // namespace punctum
