#include "kernels/deconvolution.hpp"

#include "kernels/buffer.hpp"

namespace punctum {
namespace {

using namespace PUNCTUM_ISA;

/// The floats of one vector of an array. Lanes past its end read as 1, and are not written.
template <bool IsWhole>
struct Place {
    std::ptrdiff_t first;
    int width;

    Lanes load(const float* array) const {
        if (IsWhole) return Lanes::load(array + first);
        Lanes result = 1;
        __builtin_memcpy(&result.value, array + first, width * sizeof(float));
        return result;
    }
    void store(Lanes value, float* array) const {
        __builtin_memcpy(array + first, &value.value, (IsWhole ? kLanes : width) * sizeof(float));
    }
};

template <class Visit>
void each_vector(Range range, Visit&& visit) {
    [[maybe_unused]] const FlushSubnormals<Lanes> flush;
    std::ptrdiff_t i = range.begin;
    for (; i + kLanes <= range.end; i += kLanes) visit(Place<true>{i, kLanes});
    if (i < range.end) visit(Place<false>{i, int(range.end - i)});
}

template <class At>
Lanes mean_of(const Comparison& job, At at) {
    return max(at.load(job.signal) + (job.backgrounds ? at.load(job.backgrounds) : job.background), job.floor);
}

/// Calls visit(offset, mean, new mean) for each vector of the patch.
template <class Visit>
void each_change(const Patch& patch, Visit&& visit) {
    for (int row = 0; row < patch.size.rows; ++row) {
        for (int column = 0; column < patch.size.columns; column += kLanes) {
            const std::ptrdiff_t at = row * patch.stride + column;
            const std::ptrdiff_t from = row * patch.footprint_stride + column;
            const Lanes mean = Lanes::load(patch.mean + at);
            const Lanes changed = mean + patch.weights[0] * Lanes::load(patch.footprints[0] + from) +
                                  patch.weights[1] * Lanes::load(patch.footprints[1] + from);
            visit(at, mean, max(changed, patch.floor));
        }
    }
}

}  // namespace

template <Simd>
void residual_kernel(const Comparison& shared, Range range, float* out) {
    const Comparison job = shared;  // a copy, which no store can alias
    each_vector(range, [&](auto at) { at.store(at.load(job.counts) / mean_of(job, at) - 1, out); });
}

template <Simd>
double loss_kernel(const Comparison& job, Range range) {
    double sums[kLanes]{};
    each_vector(range, [&](auto at) {
        const Lanes counts = at.load(job.counts);
        const Lanes mean = mean_of(job, at);
        const Lanes terms = mean - counts + counts * log_ratio(max(abs(counts), job.floor), mean);
        for (int i = 0; i < at.width; ++i) sums[i] += terms.value[i];
    });
    double total = 0;
    for (const double sum : sums) total += sum;
    return total;
}

template <Simd>
void advance_kernel(const Advance& shared, Range range) {
    constexpr float kMostGrowth = 4;  // keeps momentum from hurling a pixel that has just left the floor
    const Advance job = shared;       // a copy, which no store can alias
    each_vector(range, [&](auto at) {
        const Lanes last = at.load(job.estimate);
        const Lanes next = max(at.load(job.ahead) * (1 + at.load(job.gradient) * at.load(job.gain)), job.floor);
        const Lanes growth = log_ratio(min(max(next, (1 / kMostGrowth) * last), kMostGrowth * last), last);
        at.store(next, job.estimate);
        at.store(job.power > 0 ? select(next == last, next, next * exp(job.power * growth)) : next, job.ahead);
    });
}

template <Simd>
float patch_gain_kernel(const Patch& patch) {
    Lanes sums = 0;
    each_change(patch, [&](std::ptrdiff_t at, Lanes mean, Lanes changed) {
        sums += Lanes::load(patch.counts + at) * log_ratio(changed, mean);
    });
    float total = 0;
    for (int i = 0; i < kLanes; ++i) total += sums.value[i];
    return total;
}

template <Simd>
void patch_apply_kernel(const Patch& patch) {
    each_change(patch, [&](std::ptrdiff_t at, Lanes, Lanes changed) { changed.store(patch.mean + at); });
}

template void residual_kernel<kSimd>(const Comparison&, Range, float*);
template double loss_kernel<kSimd>(const Comparison&, Range);
template void advance_kernel<kSimd>(const Advance&, Range);
template float patch_gain_kernel<kSimd>(const Patch&);
template void patch_apply_kernel<kSimd>(const Patch&);

}  // namespace punctum
