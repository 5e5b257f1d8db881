#include "punctum/noise_moments.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <stdexcept>

namespace punctum {
namespace {

constexpr int kStrip = 128;        // pixels that are taken through all frames together
constexpr float kOutlier = 50;     // times the expected variance; noise stays below even if that is half the truth
constexpr float kNothing = 1e-4f;  // a share of a sum of weights that is lost in its rounding

using Strip = float[kStrip];

/// Weighted sums over a run's frames. Those of squared weights describe the noise of the weighted mean.
struct RunSums {
    Strip weight{}, curvature{}, corner{}, laplacian{};
    Strip squared{}, mean{}, corner_mean{}, variance{}, leak{};
};

/// One frame's pixels, less the mean of the others.
struct Relieved {
    Strip square, corner_square, laplacian, mean, corner_mean, leak, skewed;
    int cell[kStrip];  ///< negative where the pixel is left out
};

/// Without a branch, so that loops become vectors.
float only_if(bool condition, float value) {
    return std::bit_cast<float>(std::bit_cast<std::int32_t>(value) & -std::int32_t(condition));
}

/// The exponent of a float and the first bits of its mantissa are a logarithm. `shift` drops the other bits.
int class_of(float value, float lowest, int shift, int classes) {
    const int steps = (std::bit_cast<std::int32_t>(value) - std::bit_cast<std::int32_t>(lowest)) >> shift;
    return std::min(std::max(steps, 0), classes - 1);
}

void add_frame(const NoiseRun& run, std::ptrdiff_t first, int size, RunSums& sums) {
#pragma omp simd
    for (int i = 0; i < size; ++i) {
        const std::ptrdiff_t at = first + i;
        const bool known = run.corner[at] == run.corner[at];
        const float weight = only_if(known, 1 / (run.variance[at] + run.leak[at]));
        const float squared = weight * weight;
        sums.weight[i] += weight;
        sums.curvature[i] += only_if(known, weight * run.curvature[at]);
        sums.corner[i] += only_if(known, weight * run.corner[at]);
        sums.laplacian[i] += only_if(known, weight * run.laplacian[at]);
        sums.squared[i] += squared;
        sums.mean[i] += only_if(known, squared * run.mean[at]);
        sums.corner_mean[i] += only_if(known, squared * run.corner_mean[at]);
        sums.variance[i] += only_if(known, squared * run.variance[at]);
        sums.leak[i] += only_if(known, squared * run.leak[at]);
    }
}

void relieve(const NoiseRun& run, std::ptrdiff_t first, int size, const RunSums& sums, Relieved& out) {
    const bool is_alone = run.frames == 1;
#pragma omp simd
    for (int i = 0; i < size; ++i) {
        const std::ptrdiff_t at = first + i;
        const float weight = 1 / (run.variance[at] + run.leak[at]);
        const float others = sums.weight[i] - weight;
        const bool has_others = others * others > kNothing * weight * weight;
        const float inverse = only_if(has_others, 1 / others);
        const float own = weight * weight * inverse * inverse;
        const float added = sums.squared[i] * inverse * inverse - own;  // the others' variance over the pixel's
        const float scale = 1 / (1 + added);
        const auto relieved = [&](float value, float sum) { return value - (sum - weight * value) * inverse; };
        const auto mixed = [&](float value, float sum) {
            return (value * (1 - own) + sum * inverse * inverse) * scale;
        };

        const float curvature = relieved(run.curvature[at], sums.curvature[i]);
        const float corner = relieved(run.corner[at], sums.corner[i]);
        const float variance = mixed(run.variance[at], sums.variance[i]);
        const float leak = mixed(run.leak[at], sums.leak[i]);
        out.square[i] = curvature * curvature * scale;
        out.corner_square[i] = corner * corner * scale;
        out.corner_mean[i] = mixed(run.corner_mean[at], sums.corner_mean[i]);
        out.laplacian[i] = relieved(run.laplacian[at], sums.laplacian[i]);
        out.mean[i] = mixed(run.mean[at], sums.mean[i]);
        out.leak[i] = leak;
        out.skewed[i] = 1 - added * added;
        const float most = kOutlier * variance + leak;
        const bool is_kept = (out.square[i] < most) & (out.corner_square[i] < most) & (has_others | is_alone);
        const int cell = class_of(variance, 0.125f, 21, kVarianceClasses) * kLeakClasses +
                         class_of(only_if(leak > 0, leak / variance), 1.0f / 1024, 24, kLeakClasses);
        out.cell[i] = cell | -int(!is_kept);
    }
}

}  // namespace

void add_noise_moments(const NoiseRun& run, double* sums) {
    if (std::any_of(run.part, run.part + run.pixels, [&](int part) { return part < 0 || part >= run.parts; })) {
        throw std::invalid_argument("a pixel's part is out of range");
    }
    for (std::ptrdiff_t start = 0; start < run.pixels; start += kStrip) {
        const int size = int(std::min<std::ptrdiff_t>(kStrip, run.pixels - start));
        RunSums over_run;
        for (std::ptrdiff_t frame = 0; frame < run.frames; ++frame) {
            add_frame(run, frame * run.pixels + start, size, over_run);
        }
        for (std::ptrdiff_t frame = 0; frame < run.frames; ++frame) {
            const std::ptrdiff_t first = frame * run.pixels + start;
            Relieved pixels;
            relieve(run, first, size, over_run, pixels);
            for (int i = 0; i < size; ++i) {
                if (pixels.cell[i] < 0) continue;
                const std::ptrdiff_t part = run.part[start + i];
                double* cell = sums + (part * kVarianceClasses * kLeakClasses + pixels.cell[i]) * kNoiseSums;
                const double laplacian = pixels.laplacian[i];
                cell[kPixels] += 1;
                cell[kMean] += pixels.mean[i];
                cell[kSquare] += pixels.square[i];
                cell[kCornerMean] += pixels.corner_mean[i];
                cell[kCornerSquare] += pixels.corner_square[i];
                cell[kLevel] += run.level[frame];
                cell[kLeak] += pixels.leak[i];
                cell[kSkewed] += pixels.skewed[i];
                cell[kCentre] += pixels.skewed[i] * run.centre[first + i];
                cell[kFirst] += laplacian;
                cell[kSecond] += laplacian * laplacian;
                cell[kThird] += laplacian * laplacian * laplacian;
            }
        }
    }
}

}  // namespace punctum
