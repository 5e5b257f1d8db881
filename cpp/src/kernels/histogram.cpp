#include "kernels/render.hpp"
#include "punctum/engine/lanes.hpp"

namespace punctum {

using namespace PUNCTUM_ISA;

/// Each step has a loop of its own, so that the compiler vectorizes the first ones and the last one's cache misses
/// overlap. A point that is not drawn adds 0 to a pixel at the edge.
template <Simd>
void histogram_kernel(const Points& points, const double* weights, const Canvas& canvas) {
    constexpr int kTogether = 256;
    const int axes = points.position[2] ? 3 : 2;
    const std::ptrdiff_t strides[3] = {1, canvas.stride, canvas.stride * canvas.size[1]};
    for (std::ptrdiff_t done = 0; done < points.size; done += kTogether) {
        const int count = points.size - done < kTogether ? int(points.size - done) : kTogether;
        std::ptrdiff_t pixels[kTogether];
        float values[kTogether];
        for (int i = 0; i < count; ++i) {
            const float weight = weights ? float(weights[done + i]) : 1;
            values[i] = __builtin_isfinite(weight) ? weight : 0;
            pixels[i] = 0;
        }
        for (int axis = 0; axis < axes; ++axis) {
            const double* position = points.position[axis] + done;
            const double origin = canvas.origin[axis];
            const double step = canvas.step[axis];
            const double size = canvas.size[axis];
            for (int i = 0; i < count; ++i) {
                const double at = (position[i] - origin) / step;
                const bool is_inside = (at >= 0) & (at < size);
                values[i] = is_inside ? values[i] : 0;
                pixels[i] += int(is_inside ? at : 0) * strides[axis];
            }
        }
        for (int i = 0; i < count; ++i) canvas.data[pixels[i]] += values[i];
    }
}

template void histogram_kernel<kSimd>(const Points&, const double*, const Canvas&);

}  // namespace punctum
