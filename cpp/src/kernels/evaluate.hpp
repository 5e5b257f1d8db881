// Evaluates an ImageJob on any scalar: on the lanes for float32, and on plain doubles for float64.
#pragma once

#include "kernels/buffer.hpp"
#include "kernels/engine.hpp"
#include "punctum/noise/shifted_poisson.hpp"

namespace punctum {

template <class T, class Model>
void evaluate(const Model& model, const ImageJob& job, const ExactTables* exact, Range images) {
    constexpr int N = Model::kCount;
    const std::ptrdiff_t pixels = job.box.pixels();
    const Stack& variances = job.camera.read_variance.pixels;
    const Buffer<T> scratch(model.scratch_size(job.box));
    const Buffer<T> variance_rows(job.fisher && variances.data ? pixels : 0);
    for (std::ptrdiff_t first = images.begin; first < images.end; first += kWidth<T>) {
        const int size = images.end - first < kWidth<T> ? int(images.end - first) : kWidth<T>;
        Vector<T, N> theta;
        for (int p = 0; p < N; ++p) {
            theta[p] = T(job.parameters[first * N + p]);
            for (int i = 1; i < size; ++i) set_lane(theta[p], i, job.parameters[(first + i) * N + p]);
        }
        const auto image = model.at(theta, job.box, scratch.data());
        const auto write = [&](double* to, std::ptrdiff_t stride, std::ptrdiff_t index, const T& value) {
            for (int i = 0; i < size; ++i) to[(first + i) * stride + index] = lane(value, i);
        };

        if (job.mean || job.gradient) {
            image.for_each([&](std::ptrdiff_t pixel, const T& mean, const Vector<T, N>& gradient) {
                if (job.mean) write(job.mean, pixels, pixel, mean);
                if (!job.gradient) return;
                for (int p = 0; p < N; ++p) write(job.gradient, pixels * N, pixel * N + p, gradient[p]);
            });
        }
        if (!job.fisher) continue;
        for (int i = 0; variances.data && i < size; ++i) {
            read_kernel<PUNCTUM_ISA::kSimd>(variances, first + i, 0, 0, job.box, variance_rows.floats() + i * pixels,
                                            job.box.columns);
        }
        const T excess(job.camera.excess);
        const T inverse_excess(1.0 / job.camera.excess);
        // A darker pixel is left out, since its weight could overflow the scalar.
        const T darkest(kWidth<T> == 1 ? 1e-280 : 1e-25);
        const Normal<T, N> normal = accumulate(image, [&](int pixel, const T& mean) {
            T variance(job.camera.read_variance.typical);
            for (int i = 0; variances.data && i < size; ++i) {
                set_lane(variance, i, variance_rows.floats()[i * pixels + pixel]);
            }
            if (exact) return Term<T>{excess / exact->variance(mean, variance), T(0)};
            const T shift = variance * inverse_excess;
            return Term<T>{select(mean + shift > darkest, ShiftedPoisson<T>::weight(mean, shift), T(0)), T(0)};
        });
        const Matrix<T, N> fisher = mirrored(normal.fisher) * inverse_excess;
        for (int i = 0; i < N * N; ++i) write(job.fisher, N * N, i, fisher.data()[i]);
    }
}

}  // namespace punctum
