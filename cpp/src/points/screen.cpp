// The passes over a table that redraw a viewer's screen.
#include "punctum/screen.hpp"

#include <cstring>
#include <stdexcept>

namespace punctum {
namespace {

// Rows are in no order of place, so a branch on where one lies would be mispredicted half the time.
int within(double value, Bounds bounds) { return (value >= bounds.low) & (value < bounds.high); }

template <bool HasPalette>
void tally_rows(const Points& points, Bounds slab, const std::uint16_t* codes, int kinds, const float* palette,
                const Canvas canvas) {
    const auto [x, y, z] = points.position;
    const Bounds columns{0, double(canvas.size[0])};
    const Bounds rows{0, double(canvas.size[1])};
    const double x_scale = 1 / canvas.step[0];
    const double y_scale = 1 / canvas.step[1];
    constexpr int kTogether = 256;  // adding in a loop of its own lets the cache misses overlap
    for (std::ptrdiff_t done = 0; done < points.size; done += kTogether) {
        double shown_u[kTogether];
        double shown_v[kTogether];
        int shown_code[kTogether];
        int count = 0;
        for (std::ptrdiff_t row = done; row < std::min(done + kTogether, points.size); ++row) {
            const double u = (x[row] - canvas.origin[0]) * x_scale;
            const double v = (y[row] - canvas.origin[1]) * y_scale;
            const int code = codes ? codes[row] : 0;
            shown_u[count] = u;
            shown_v[count] = v;
            shown_code[count] = code;
            const bool is_chosen = (code < kinds) & (!z || within(z[row], slab));
            count += is_chosen & within(u, columns) & within(v, rows);
        }
        for (int i = 0; i < count; ++i) {
            const std::ptrdiff_t pixel = std::ptrdiff_t(shown_v[i]) * canvas.stride + std::ptrdiff_t(shown_u[i]);
            if constexpr (HasPalette) {
                float* colour = canvas.data + kPaletteChannels * pixel;
                const float* added = palette + kPaletteChannels * shown_code[i];
                float sums[kPaletteChannels];  // all are read before any is written, so they form one vector
                for (int k = 0; k < kPaletteChannels; ++k) sums[k] = colour[k] + added[k];
                std::memcpy(colour, sums, sizeof(sums));
            } else {
                canvas.data[shown_code[i] * canvas.stride * canvas.size[1] + pixel] += 1;
            }
        }
    }
}

}  // namespace

std::ptrdiff_t rows_within(const Points& points, std::span<const Bounds, 3> bounds, std::span<std::ptrdiff_t> rows) {
    const auto [x, y, z] = points.position;
    const Bounds across = bounds[0];
    const Bounds down = bounds[1];
    const Bounds slab = bounds[2];
    std::ptrdiff_t count = 0;
    for (std::ptrdiff_t row = 0; row < points.size && count < std::ssize(rows); ++row) {
        rows[count] = row;
        count += within(x[row], across) & within(y[row], down) & (!z || within(z[row], slab));
    }
    return count < std::ssize(rows) ? count : -1;
}

void tally(const Points& points, Bounds slab, const std::uint16_t* codes, int kinds, const float* palette,
           const Canvas& canvas) {
    if (canvas.stride < canvas.size[0] || canvas.size[2] < (palette ? 1 : kinds)) {
        throw std::invalid_argument("the canvas has too few planes, or its rows are too close");
    }
    if (palette) {
        tally_rows<true>(points, slab, codes, kinds, palette, canvas);
    } else {
        tally_rows<false>(points, slab, codes, kinds, palette, canvas);
    }
}

}  // namespace punctum
