// The kernel that reads a row of a frame as photons.
#pragma once

#include "kernels/dispatch.hpp"
#include "punctum/localize.hpp"

namespace punctum {

/// Bad pixels, and those that hold no number, become NaN. A saturated pixel keeps its value. `scratch` takes a row.
template <Simd>
void photons_kernel(const LocalizeJob& job, std::ptrdiff_t frame, int row, float* to, float* scratch);

}  // namespace punctum
