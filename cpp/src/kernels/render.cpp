#include "kernels/render.hpp"

#include "punctum/lanes.hpp"

namespace punctum {

using namespace PUNCTUM_ISA;

namespace {

constexpr float kCounting[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
static_assert(kLanes <= kLeastStride);

/// The standard normal's mass between 0 and u, which stops growing at the reach.
inline Lanes mass_to(Lanes u) {
    const Lanes size = min(abs(u), kGaussianReach), mass = 0.5f - normal_tail(size, exp(-0.5f * size * size));
    return select(u < 0, -mass, mass);
}

/// The profile's mass in each pixel from `first` on.
inline Lanes masses(const Profile& profile, int first) {
    const Lanes edge = Lanes::load(kCounting) + float(first - profile.begin);
    return max(mass_to((edge + 1 - profile.centre) * profile.inverse_width) -
                   mass_to((edge - profile.centre) * profile.inverse_width),
               0);
}

}  // namespace

template <Simd>
void render_kernel(const Splat* splats, std::ptrdiff_t count, Range rows, float* plane, int stride) {
    constexpr int kTogether = 16;  // first profiles are worked out ahead of the drawing, so that they overlap in time
    const float whole = 2 * lane(mass_to(kGaussianReach), 0), scale = 1 / (whole * whole);
    const auto top_of = [&](const Splat& splat) {
        return splat.down.begin > rows.begin ? splat.down.begin : int(rows.begin);
    };
    // A vector never passes the end of its row: the last one steps back, and is zero where it has already drawn.
    const auto start_of = [&](int column) { return column < stride - kLanes ? column : stride - kLanes; };
    const auto across_at = [&](const Splat& splat, int column) {
        const int start = start_of(column);
        return select(Lanes::load(kCounting) < column - start, 0, masses(splat.across, start) * (splat.weight * scale));
    };
    for (std::ptrdiff_t done = 0; done < count; done += kTogether) {
        const int size = count - done < kTogether ? int(count - done) : kTogether;
        Lanes acrosses[kTogether], downs[kTogether];
        for (int i = 0; i < size; ++i) {
            const Splat& splat = splats[done + i];
            acrosses[i] = across_at(splat, splat.across.begin);
            downs[i] = masses(splat.down, top_of(splat));
        }
        for (int i = 0; i < size; ++i) {
            const Splat& splat = splats[done + i];
            const int top = top_of(splat), bottom = splat.down.end < rows.end ? splat.down.end : int(rows.end);
            for (int row = top; row < bottom; row += kLanes) {
                float down[kLanes];
                (row == top ? downs[i] : masses(splat.down, row)).store(down);
                const int height = bottom - row < kLanes ? bottom - row : kLanes;
                for (int column = splat.across.begin; column < splat.across.end; column += kLanes) {
                    const Lanes across = column == splat.across.begin ? acrosses[i] : across_at(splat, column);
                    float* to = plane + std::ptrdiff_t(row) * stride + start_of(column);
                    for (int r = 0; r < height; ++r, to += stride) (Lanes::load(to) + down[r] * across).store(to);
                }
            }
        }
    }
}

template void render_kernel<kSimd>(const Splat*, std::ptrdiff_t, Range, float*, int);

}  // namespace punctum
