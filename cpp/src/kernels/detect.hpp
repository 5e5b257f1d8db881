#pragma once

#include "kernels/dispatch.hpp"
#include "punctum/localize.hpp"

namespace punctum {

/// Calls found(context, row, column) for each significant maximum of the filtered frame, in row order.
template <Simd>
void detect_kernel(const LocalizeJob& job, std::ptrdiff_t frame, void (*found)(void*, int, int), void* context);

}  // namespace punctum
