// The kernels that draw Gaussians and histograms.
#pragma once

#include "kernels/dispatch.hpp"
#include "punctum/render.hpp"

namespace punctum {

/// Gaussians in pixels, across and down. Unused places have no weight.
struct Splats {
    static constexpr int kSize = 16;
    float centre[2][kSize], width[2][kSize], weight[kSize];
};

/// Adds what falls on `size` pixels to them. Centres count from the corner of the first.
template <Simd>
void render_kernel(const Splats* splats, std::ptrdiff_t count, Box size, float* pixels, int stride);

/// Adds each point's weight, or 1, to the pixel that holds it.
template <Simd>
void histogram_kernel(const Points& points, const double* weights, const Canvas& canvas);

}  // namespace punctum
