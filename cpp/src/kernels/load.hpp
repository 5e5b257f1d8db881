// The kernel that hands the fitter's readings to code outside the lanes.
#pragma once

#include "kernels/dispatch.hpp"

namespace punctum {

/// Writes the photons and shifts that the fitter sees (see noise/readings.hpp), packed a spot after another.
template <Simd>
void load_kernel(const Stack& stack, const Camera& camera, Range spots, double* photons, double* shifts);

}  // namespace punctum
