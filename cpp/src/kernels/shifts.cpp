#include "kernels/shifts.hpp"

#include "punctum/engine/lanes.hpp"

namespace punctum {

using namespace PUNCTUM_ISA;

namespace {

constexpr int kVectors = (kShiftBins + kLanes - 1) / kLanes;  // in a row

/// The matrix product, in which `left` counts as zero further than `reach` from its diagonal.
void multiply(const ShiftImage& left, int reach, const ShiftImage& right, ShiftImage& product) {
    constexpr int kRows = kLanes / 4;  // at a time, whose sums fill about a dozen registers
    for (int next = 0; next < kShiftBins; next += kRows) {
        const int top = next + kRows < kShiftBins ? next : kShiftBins - kRows;
        const int first = top > reach ? top - reach : 0;
        const int stop = top + kRows + reach < kShiftBins ? top + kRows + reach : kShiftBins;
        Lanes sums[kRows * kVectors];
#pragma GCC unroll 12
        for (Lanes& sum : sums) sum = 0;
        for (int inner = first; inner < stop; ++inner) {
#pragma GCC unroll 12
            for (int i = 0; i < kRows * kVectors; ++i) {
                sums[i] += left.at[top + i / kVectors][inner] * Lanes::load(right.at[inner] + i % kVectors * kLanes);
            }
        }
#pragma GCC unroll 12
        for (int i = 0; i < kRows * kVectors; ++i)
            sums[i].store(product.at[top + i / kVectors] + i % kVectors * kLanes);
    }
}

void blur_both_axes(const ShiftImage& image, const ShiftBlur& blur, ShiftImage& blurred) {
    ShiftImage down;
    multiply(blur.matrix, blur.reach, image, down);
    multiply(down, kShiftBins, blur.matrix, blurred);
}

}  // namespace

template <Simd>
void shift_peak_kernel(const ShiftImage& votes, const ShiftBlur& narrow, const ShiftBlur& wide, ShiftPeak& peak) {
    blur_both_axes(votes, wide, peak.surround);
    blur_both_axes(votes, narrow, peak.excess);
    Lanes highest[kVectors]{};
    Lanes highest_row[kVectors]{};
    for (int row = 0; row < kShiftBins; ++row) {
        for (int i = 0; i < kVectors; ++i) {
            float* values = peak.excess.at[row] + i * kLanes;
            const Lanes excess = Lanes::load(values) - Lanes::load(peak.surround.at[row] + i * kLanes);
            excess.store(values);
            highest_row[i] = select(excess > highest[i], row, highest_row[i]);
            highest[i] = max(excess, highest[i]);
        }
    }
    peak.row = 0;
    peak.column = 0;
    for (int column = 0; column < kShiftBins; ++column) {
        const int row = int(lane(highest_row[column / kLanes], column % kLanes));
        if (peak.excess.at[row][column] > peak.excess.at[peak.row][peak.column]) {
            peak.row = row;
            peak.column = column;
        }
    }
}

template void shift_peak_kernel<kSimd>(const ShiftImage&, const ShiftBlur&, const ShiftBlur&, ShiftPeak&);

}  // namespace punctum
