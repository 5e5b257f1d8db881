// The kernel that sharpens a histogram of displacements, and finds its peak.
#pragma once

#include "kernels/dispatch.hpp"
#include "punctum/drift.hpp"

namespace punctum {

/// A value for each bin, in rows that fill whole vectors of any instruction set.
struct alignas(64) ShiftImage {
    static constexpr int kStride = (kShiftBins + 15) / 16 * 16;
    float at[kShiftBins][kStride];
};

/// A symmetric matrix that blurs along one axis. It is zero further than `reach` from its diagonal.
struct ShiftBlur {
    ShiftImage matrix;
    int reach;
};

/// The votes under a wide blur, and by how much those under a narrow one exceed that.
struct ShiftPeak {
    ShiftImage surround, excess;
    int row, column;  ///< of the greatest excess
};

template <Simd>
void shift_peak_kernel(const ShiftImage& votes, const ShiftBlur& narrow, const ShiftBlur& wide, ShiftPeak& peak);

}  // namespace punctum
