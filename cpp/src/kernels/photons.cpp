// From a row of counts to photons, with the camera's maps and its bad pixels.
#include "kernels/photons.hpp"

#include "punctum/engine/lanes.hpp"

namespace punctum {
namespace {

constexpr float kNaN = __builtin_nanf("");
/// A value beyond this is no count. Its square is still finite in single precision.
constexpr float kLargestPhotons = 1e15f;

/// The index of the first bad pixel from this one on.
std::ptrdiff_t first_bad_pixel(const Detection& detection, int pixel) {
    std::ptrdiff_t low = 0;
    std::ptrdiff_t high = detection.bad_count;
    while (low < high) {
        const std::ptrdiff_t middle = (low + high) / 2;
        if (detection.bad_pixels[middle] < pixel) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

}  // namespace

template <Simd simd>
void photons_kernel(const LocalizeJob& job, std::ptrdiff_t frame, int row, float* to, float* scratch) {
    const int columns = job.frames.box.columns;
    const Box run{1, columns};
    read_kernel<simd>(job.frames, frame, row, 0, run, to, columns);

    float offset = job.camera.offset.typical;
    float scale = job.camera.photons_per_count.typical;
    if (job.camera.offset.pixels.data) {
        read_kernel<simd>(job.camera.offset.pixels, 0, row, 0, run, scratch, columns);
        for (int i = 0; i < columns; ++i) to[i] -= scratch[i];
        offset = 0;
    }
    if (job.camera.photons_per_count.pixels.data) {
        read_kernel<simd>(job.camera.photons_per_count.pixels, 0, row, 0, run, scratch, columns);
        for (int i = 0; i < columns; ++i) to[i] = (to[i] - offset) * scratch[i];
        offset = 0;
        scale = 1;
    }
    for (int i = 0; i < columns; ++i) {
        const float photons = (to[i] - offset) * scale;
        to[i] = __builtin_fabsf(photons) < kLargestPhotons ? photons : kNaN;
    }

    const Detection& detection = job.detection;
    for (std::ptrdiff_t i = first_bad_pixel(detection, row * columns); i < detection.bad_count; ++i) {
        const int column = detection.bad_pixels[i] - row * columns;
        if (column >= columns) break;
        to[column] = kNaN;
    }
}

template void photons_kernel<PUNCTUM_ISA::kSimd>(const LocalizeJob&, std::ptrdiff_t, int, float*, float*);

}  // namespace punctum
