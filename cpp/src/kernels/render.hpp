#pragma once

#include "kernels/dispatch.hpp"
#include "punctum/render.hpp"

namespace punctum {

/// A Gaussian along one axis, in pixels. It touches [begin, end), and its centre is counted from `begin`.
struct Profile {
    int begin, end;
    float centre, inverse_width;
};

struct Splat {
    Profile across, down;
    float weight;
};

/// Adds the part of each splat that lies in `rows` to one plane.
template <Simd>
void render_kernel(const Splat* splats, std::ptrdiff_t count, Range rows, float* plane, int stride);

}  // namespace punctum
