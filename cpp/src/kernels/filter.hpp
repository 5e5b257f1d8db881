#pragma once

#include "kernels/dispatch.hpp"
#include "punctum/filter.hpp"

namespace punctum {

template <Simd>
void filter_kernel(const FilterJob& job, Box size, std::ptrdiff_t image, Range rows);

}  // namespace punctum
