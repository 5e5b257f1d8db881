#include "kernels/filter.hpp"

#include "kernels/buffer.hpp"

namespace punctum {

using namespace PUNCTUM_ISA;

template <Simd>
void filter_kernel(const FilterJob& job, std::ptrdiff_t image, Range rows) {
    constexpr int kTogether = 4;  // independent sums, to hide the latency of each
    const Box size = filtered_size(job);
    const int columns = job.images.box.columns, ring = job.down.size;
    const std::ptrdiff_t stride = vectors_for(columns) + 2 * kTogether;
    const Buffer<Lanes> memory((ring + 2) * stride);
    for (std::ptrdiff_t i = 0; i < (ring + 2) * stride; ++i) memory.data()[i] = 0;
    Lanes *summed = memory.data() + ring * stride, *result = summed + stride;

    const auto correlate = [](Taps taps, int length, Lanes* to, auto&& source) {
        for (int v = 0; v < vectors_for(length); v += kTogether) {
            Lanes sums[kTogether]{};
            for (int tap = 0; tap < taps.size; ++tap) {
                const float* from = source(tap) + v * kLanes;
                for (int i = 0; i < kTogether; ++i) sums[i] += taps.data[tap] * Lanes::load(from + i * kLanes);
            }
            for (int i = 0; i < kTogether; ++i) to[v + i] = sums[i];
        }
    };
    const auto slot = [&](int index) {
        return memory.floats() + (index < ring ? index : index - ring) * stride * kLanes;
    };
    for (int row = int(rows.begin), unread = 0; row < rows.end; ++row) {
        const int top = row * job.step, first_slot = top % ring;
        for (unread = unread > top ? unread : top; unread < top + ring; ++unread) {
            read_kernel<kSimd>(job.images, image, unread, 0, {1, columns}, slot(unread % ring), columns);
        }
        correlate(job.down, columns, summed, [&](int tap) { return slot(first_slot + tap); });
        correlate(job.across, columns - job.across.size + 1, result,
                  [&](int tap) { return reinterpret_cast<const float*>(summed) + tap; });
        const float* from = reinterpret_cast<const float*>(result);
        float* to = job.out + (image * size.rows + row) * size.columns;
        for (int column = 0; column < size.columns; ++column) to[column] = from[column * job.step];
    }
}

template void filter_kernel<kSimd>(const FilterJob&, std::ptrdiff_t, Range);

}  // namespace punctum
