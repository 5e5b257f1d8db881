// The kernel of the separable filters.
#pragma once

#include "kernels/dispatch.hpp"
#include "punctum/filter.hpp"

namespace punctum {

/// Writes some rows of one filtered image, which has `size`.
template <Simd>
void filter_kernel(const FilterJob& job, Box size, std::ptrdiff_t image, Range rows);

}  // namespace punctum
