#include "kernels/render.hpp"

#include "punctum/engine/lanes.hpp"

namespace punctum {

using namespace PUNCTUM_ISA;

namespace {

static_assert(kLanes <= kLeastStride);

/// Returns the standard normal's mass between 0 and u, which stops growing at the reach.
inline Lanes mass_to(Lanes u) {
    const Lanes size = min(abs(u), kGaussianReach);
    const Lanes mass = 0.5f - normal_tail(size, exp(-0.5f * size * size));
    return select(u < 0, -mass, mass);
}

inline int largest(Lanes values) {
    int most = 0;
    for (int i = 0; i < kLanes; ++i) most = int(lane(values, i)) > most ? int(lane(values, i)) : most;
    return most;
}

/// One Gaussian a lane along one axis, and the pixels [begin, end) that it touches.
struct Profiles {
    Lanes centre, inverse_width, begin, end;

    Profiles(const Splats& splats, int first, int axis, int size) : centre(Lanes::load(splats.centre[axis] + first)) {
        const Lanes width = Lanes::load(splats.width[axis] + first);
        inverse_width = 1 / width;
        begin = round(max(centre - kGaussianReach * width, 0) - 0.5f);
        end = min(round(centre + kGaussianReach * width + 0.5f), size);
    }

    /// masses[k] is for pixel start + k, and is zero before pixel `from`.
    void integrate(Lanes start, Lanes from, int count, Lanes* masses) const {
        Lanes below = mass_to((from - centre) * inverse_width);
        for (int k = 0; k < count; ++k) {
            const Lanes edge = start + (k + 1);
            const Lanes mass = mass_to((max(edge, from) - centre) * inverse_width);
            masses[k] = select(edge <= end, max(mass - below, 0), 0);
            below = mass;
        }
    }
};

/// Half a vector crosses a cache line half as often.
using HalfFloats = float __attribute__((vector_size(2 * kLanes)));

/// Adds the start of `line` to each row, times a factor. The factors are kLanes apart.
template <class Vector>
inline void add_rows(const Lanes& line, const float* factors, int height, float* to, int stride) {
    Vector part, pixels;
    __builtin_memcpy(&part, &line, sizeof(Vector));
    for (int row = 0; row < height; ++row, to += stride) {
        __builtin_memcpy(&pixels, to, sizeof(Vector));
        pixels += factors[row * kLanes] * part;
        __builtin_memcpy(to, &pixels, sizeof(Vector));
    }
}

/// Draws kLanes Gaussians, in tiles of kLanes pixels a side. Most need only one.
void draw(const Splats& splats, int first, Box size, float* pixels, int stride, float scale) {
    const Profiles across(splats, first, 0, size.columns);
    const Profiles down(splats, first, 1, size.rows);
    const Lanes weight = Lanes::load(splats.weight + first) * scale;
    for (Lanes left = across.begin; any(left < across.end); left += kLanes) {
        const Lanes start = min(left, stride - kLanes);  // a vector never passes the end of its row
        const int widest = largest(min(across.end - start, kLanes));
        Lanes columns[kLanes]{};
        Lanes lines[kLanes];  // the same masses, with one Gaussian in each vector
        Lanes rows[kLanes];
        across.integrate(start, left, widest, columns);
        transpose(reinterpret_cast<const float*>(columns), kLanes, lines);
        for (Lanes top = down.begin;; top += kLanes) {
            const Lanes heights = select(left < across.end, min(down.end - top, kLanes), 0);
            const int tallest = largest(heights);
            if (tallest == 0) break;
            down.integrate(top, top, tallest, rows);
            for (int i = 0; i < kLanes; ++i) {
                if (lane(heights, i) <= 0) continue;
                const int row = int(lane(top, i));
                const int height = size.rows - row < tallest ? size.rows - row : tallest;
                const Lanes line = lines[i] * lane(weight, i);
                float* to = pixels + std::ptrdiff_t(row) * stride + int(lane(start, i));
                const float* factors = reinterpret_cast<const float*>(rows) + i;
                if (widest <= kLanes / 2) {
                    add_rows<HalfFloats>(line, factors, height, to, stride);
                } else {
                    add_rows<Floats>(line, factors, height, to, stride);
                }
            }
        }
    }
}

}  // namespace

template <Simd>
void render_kernel(const Splats* splats, std::ptrdiff_t count, Box size, float* pixels, int stride) {
    const float whole = 2 * lane(mass_to(kGaussianReach), 0);
    for (std::ptrdiff_t i = 0; i < count; ++i) {
        for (int first = 0; first < Splats::kSize; first += kLanes)
            draw(splats[i], first, size, pixels, stride, 1 / (whole * whole));
    }
}

template void render_kernel<kSimd>(const Splats*, std::ptrdiff_t, Box, float*, int);

}  // namespace punctum
