#include "kernels/filter.hpp"

#include "kernels/buffer.hpp"

namespace punctum {
namespace {

using namespace PUNCTUM_ISA;

constexpr int kTogether = 4;  // independent sums, to hide the latency of each

/// Reflects an index at the ends of [0, length), as often as it takes.
int mirrored(int index, int length) {
    while (index < 0 || index >= length) index = index < 0 ? -1 - index : 2 * length - 1 - index;
    return index;
}

/// Sets to[i] to the sum of weights[tap] * source(tap)[i], for `length` floats and up to kTogether vectors more.
template <class Source>
void correlate(const float* weights, int taps, int length, float* to, Source&& source) {
    for (int first = 0; first < length; first += kTogether * kLanes) {
        Lanes sums[kTogether]{};
        for (int tap = 0; tap < taps; ++tap) {
            const float* from = source(tap) + first;
            for (int i = 0; i < kTogether; ++i) sums[i] += weights[tap] * Lanes::load(from + i * kLanes);
        }
        for (int i = 0; i < kTogether; ++i) sums[i].store(to + first + i * kLanes);
    }
}

/// Applies a band along `rows` rows, at most kLanes. They are turned to lie one in each lane, where they share weights.
void apply_band(Taps band, const float* from, std::ptrdiff_t stride, Box size, Lanes* turned, float* to) {
    for (int column = 0; column < size.columns; column += kLanes) transpose(from + column, stride, turned + column);
    for (int first = 0; first < band.results; first += kLanes) {
        const int width = band.results - first < kLanes ? band.results - first : kLanes;
        Lanes sums[kLanes];
        for (int group = 0; group < kLanes; group += kTogether) {
            const float* weights[kTogether];
            const Lanes* pixels[kTogether];
            for (int i = 0; i < kTogether; ++i) {
                const std::ptrdiff_t result = first + (group + i < width ? group + i : 0);
                weights[i] = band.data + result * band.size;
                pixels[i] = turned + band.first[result];
            }
            Lanes part[kTogether]{};
            for (int tap = 0; tap < band.size; ++tap) {
                for (int i = 0; i < kTogether; ++i) part[i] += weights[i][tap] * pixels[i][tap];
            }
            for (int i = 0; i < kTogether; ++i) sums[group + i] = part[i];
        }
        Lanes rows[kLanes];
        transpose(reinterpret_cast<const float*>(sums), kLanes, rows);
        for (std::ptrdiff_t row = 0; row < size.rows; ++row) {
            float* at = to + row * band.results + first;
            if (width == kLanes) {
                rows[row].store(at);
            } else {
                __builtin_memcpy(at, rows + row, width * sizeof(float));
            }
        }
    }
}

}  // namespace

template <Simd>
void filter_kernel(const FilterJob& job, Box size, std::ptrdiff_t image, Range rows) {
    [[maybe_unused]] const FlushSubnormals<Lanes> flush;
    const Taps down = job.down;
    const Taps across = job.across;
    const int columns = job.images.box.columns;

    // The memory holds a ring of the rows under the taps, then the rows that are summed down, and then room for the
    // results. A band needs kLanes summed rows at once, and sliding taps need one, with margins for its mirror image.
    const int ring = down.size;
    const int held = across.first ? kLanes : 1;
    const int margin = job.mirror && !across.first ? across.size / 2 : 0;
    const int left = vectors_for(margin) * kLanes;
    // An odd number of vectors, so that the rows of the ring fall in different sets of the cache.
    const std::ptrdiff_t stride = ((vectors_for(columns + 2 * left) + 2 * kTogether) | 1) * kLanes;
    const std::ptrdiff_t vectors = (ring + 2 * held) * stride / kLanes;
    const Buffer<Lanes> memory(vectors);
    for (std::ptrdiff_t i = 0; i < vectors; ++i) memory.data()[i] = 0;
    float* summed = memory.floats() + ring * stride + left;
    float* result = memory.floats() + (ring + held) * stride;
    const auto slot = [&](int index) { return memory.floats() + (index < ring ? index : index - ring) * stride; };

    const int above = job.mirror && !down.first ? ring / 2 : 0;
    int unread = 0;   // the first row that is not yet in the ring
    int waiting = 0;  // summed rows that wait for the band
    for (int row = int(rows.begin); row < rows.end; ++row) {
        const int top = down.first ? down.first[row] : row * job.step;
        const int first_slot = top % ring;
        if (unread < top) unread = top;
        for (; unread < top + ring; ++unread) {
            const int source = mirrored(unread - above, job.images.box.rows);
            read_kernel<kSimd>(job.images, image, source, 0, {1, columns}, slot(unread % ring), columns);
        }
        const float* weights = down.first ? down.data + std::ptrdiff_t(row) * ring : down.data;
        correlate(weights, ring, columns, summed + waiting * stride, [&](int tap) { return slot(first_slot + tap); });
        float* to = job.out + (image * size.rows + row - waiting) * size.columns;
        if (across.first) {
            ++waiting;
            if (waiting < held && row + 1 < rows.end) continue;
            apply_band(across, summed, stride, {waiting, columns}, reinterpret_cast<Lanes*>(result), to);
            waiting = 0;
            continue;
        }
        for (int i = 0; i < margin; ++i) {
            summed[-1 - i] = summed[mirrored(-1 - i, columns)];
            summed[columns + i] = summed[mirrored(columns + i, columns)];
        }
        correlate(across.data, across.size, (size.columns - 1) * job.step + 1, result,
                  [&](int tap) { return summed - margin + tap; });
        if (job.step == 1) {
            __builtin_memcpy(to, result, size.columns * sizeof(float));
        } else {
            for (int column = 0; column < size.columns; ++column) to[column] = result[column * job.step];
        }
    }
}

template void filter_kernel<kSimd>(const FilterJob&, Box, std::ptrdiff_t, Range);

}  // namespace punctum
