// Spreading work over threads.
#pragma once

#include <functional>

#include "kernels/dispatch.hpp"

namespace punctum {

/// Calls `work` on consecutive ranges of at most `chunk` items that cover [0, size). The first exception, from `work`
/// or from the execution's poll, skips the ranges not yet begun and is thrown on.
void parallel_for(std::ptrdiff_t size, std::ptrdiff_t chunk, const Execution& execution,
                  const std::function<void(Range)>& work);

}  // namespace punctum
