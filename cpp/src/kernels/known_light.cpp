// Adds a box's known background to its offsets, and the background's noise to its read variances.
#include "kernels/known_light.hpp"

#include "punctum/engine/lanes.hpp"

namespace punctum {
namespace {

using namespace PUNCTUM_ISA;

/// The least of the values that are not NaN. The last vector overlaps its neighbour, and a box has more than one.
float least_of(const float* values, int count) {
    Lanes least = __builtin_inff();
    for (int i = 0; i < count; i += kLanes) {
        const Lanes next = Lanes::load(values + (i + kLanes <= count ? i : count - kLanes));
        least = select(next < least, next, least);
    }
    float result = lane(least, 0);
    for (int i = 1; i < kLanes; ++i) result = lane(least, i) < result ? lane(least, i) : result;
    return result;
}

}  // namespace

template <Simd>
void known_light_kernel(const Camera& camera, const KnownLightJob& job) {
    const int pixels = job.pixels;
    float* __restrict known = job.known;
    float* __restrict offset = job.offset;
    float* __restrict variance = job.read_variance;
    const float least = least_of(known, pixels);
    const float floor = least > 0 && least < __builtin_inff() ? least : 0;
    for (int i = 0; i < pixels; ++i) known[i] = known[i] == known[i] ? known[i] - floor : 0;

    if (!camera.offset.pixels.data) {
        for (int i = 0; i < pixels; ++i) offset[i] = camera.offset.typical;
    }
    if (job.photons_per_count) {
        for (int i = 0; i < pixels; ++i) offset[i] += known[i] / job.photons_per_count[i];
    } else {
        const float counts_per_photon = 1 / camera.photons_per_count.typical;
        for (int i = 0; i < pixels; ++i) offset[i] += known[i] * counts_per_photon;
    }

    if (!camera.read_variance.pixels.data) {
        for (int i = 0; i < pixels; ++i) variance[i] = camera.read_variance.typical;
    }
    const float excess = camera.excess;
    const float with_error = 1 + job.noise_share;
    const float error_of_floor = job.noise_share * excess * floor;
    for (int i = 0; i < pixels; ++i) {
        variance[i] = with_error * (variance[i] + excess * (known[i] > 0 ? known[i] : 0)) + error_of_floor;
    }
}

template void known_light_kernel<PUNCTUM_ISA::kSimd>(const Camera&, const KnownLightJob&);

}  // namespace punctum
