#include "punctum/screen.hpp"

#include <cstring>
#include <stdexcept>

namespace punctum {
namespace {

// Rows are in no order of place, so a branch on where one lies would be mispredicted half the time.
int within(double value, Bounds bounds) { return (value >= bounds.low) & (value < bounds.high); }

template <bool kPalette>
void tally_rows(const Points& points, Bounds slab, const std::uint16_t* codes, int kinds, const float* palette,
                const Canvas canvas) {
    const double *x = points.position[0], *y = points.position[1], *depth = points.position[2];
    const double columns = canvas.size[0], rows = canvas.size[1];
    const double across = 1 / canvas.step[0], down = 1 / canvas.step[1];
    constexpr int kTogether = 256;  // adding in a loop of its own lets the cache misses overlap
    for (std::ptrdiff_t done = 0; done < points.size; done += kTogether) {
        double us[kTogether], vs[kTogether];
        int kind[kTogether], count = 0;
        for (std::ptrdiff_t row = done; row < std::min(done + kTogether, points.size); ++row) {
            const double u = us[count] = (x[row] - canvas.origin[0]) * across;
            const double v = vs[count] = (y[row] - canvas.origin[1]) * down;
            const int code = kind[count] = codes ? codes[row] : 0;
            const bool chosen = (code < kinds) & (!depth || within(depth[row], slab));
            count += chosen & within(u, {0, columns}) & within(v, {0, rows});
        }
        for (int i = 0; i < count; ++i) {
            const std::ptrdiff_t pixel = std::ptrdiff_t(vs[i]) * canvas.stride + std::ptrdiff_t(us[i]);
            if constexpr (kPalette) {
                float sums[4];
                for (int k = 0; k < 4; ++k) sums[k] = canvas.data[4 * pixel + k] + palette[4 * kind[i] + k];
                std::memcpy(canvas.data + 4 * pixel, sums, sizeof(sums));
            } else {
                canvas.data[kind[i] * canvas.stride * canvas.size[1] + pixel] += 1;
            }
        }
    }
}

}  // namespace

std::ptrdiff_t rows_within(const Points& points, std::span<const Bounds, 3> bounds, std::span<std::ptrdiff_t> rows) {
    const double *x = points.position[0], *y = points.position[1], *depth = points.position[2];
    const Bounds across = bounds[0], down = bounds[1], slab = bounds[2];
    std::ptrdiff_t count = 0;
    for (std::ptrdiff_t row = 0; row < points.size && count < std::ssize(rows); ++row) {
        rows[count] = row;
        count += within(x[row], across) & within(y[row], down) & (!depth || within(depth[row], slab));
    }
    return count < std::ssize(rows) ? count : -1;
}

void tally(const Points& points, Bounds slab, const std::uint16_t* codes, int kinds, const float* palette,
           const Canvas& canvas) {
    if (canvas.stride < canvas.size[0] || canvas.size[2] < (palette ? 1 : kinds)) {
        throw std::invalid_argument("the canvas has too few planes, or its rows are too close");
    }
    (palette ? tally_rows<true> : tally_rows<false>)(points, slab, codes, kinds, palette, canvas);
}

}  // namespace punctum
