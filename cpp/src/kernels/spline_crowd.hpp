// The kernel that fits several emitters of a measured PSF in each box.
#pragma once

#include "kernels/crowd.hpp"

namespace punctum {

/// Does what `crowd_kernel` does, one box at a time. The fixed emitters are splines; the members are too, or one blob.
template <Simd>
void spline_crowd_kernel(const Crowd& crowd, const CrowdJob& job, const DevianceMoments& moments);

}  // namespace punctum
