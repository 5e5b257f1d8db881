#include "kernels/artifacts.hpp"

#include "kernels/buffer.hpp"

namespace punctum {

using namespace PUNCTUM_ISA;

template <Simd>
void mean_shift_kernel(const MeanShiftJob& job, Range rows) {
    constexpr int kMaxSteps = 20;
    const int reach = padding(job), side = 2 * reach + 1, vectors = vectors_for(side);
    const std::ptrdiff_t stride = padded_columns(job);
    // How far a value may lie from the present one, for each place in the window: negative outside the disc.
    const Buffer<Lanes> allowed(side * vectors), offsets(vectors);
    for (int column = 0; column < vectors * kLanes; ++column) {
        const int dx = column - reach;
        offsets.floats()[column] = dx;
        for (int dy = -reach; dy <= reach; ++dy) {
            const bool inside = dx * dx + dy * dy <= job.radius * job.radius;
            allowed.floats()[(dy + reach) * vectors * kLanes + column] = inside ? job.range : -1;
        }
    }
    // kLanes pixels walk at once. Each sums its window across the lanes; turning those sums gives each a lane.
    const std::ptrdiff_t end = rows.end * job.box.columns;
    std::ptrdiff_t next = rows.begin * job.box.columns, pixel[kLanes];
    Lanes x = 0, y = 0, value = 0, steps = 0;
    unsigned idle = (1u << kLanes) - 1;
    for (bool started = false;; started = true) {
        Lanes sums[4][kLanes];
        for (int i = 0; i < kLanes; ++i) {
            if (idle >> i & 1) {
                if (started && pixel[i] < end) job.out[pixel[i]] = lane(value, i);
                pixel[i] = next < end ? next++ : end;
                const int at = int(pixel[i] < end ? pixel[i] : 0), row = at / job.box.columns;
                const int column = at - row * job.box.columns;
                set_lane(x, i, column), set_lane(y, i, row), set_lane(steps, i, 0);
                set_lane(value, i, job.image[(row + reach) * stride + column + reach]);
            }
            const float* window = job.image + int(lane(y, i)) * stride + int(lane(x, i));
            Lanes count = 0, down = 0, across = 0, change = 0;
            for (int v = 0; v < vectors; ++v) {
                Lanes in_column = 0, dy = -reach;
                for (int row = 0; row < side; ++row, dy += 1) {
                    const Lanes difference = Lanes::load(window + row * stride + v * kLanes) - lane(value, i);
                    const Lanes near = select(abs(difference) <= allowed.data()[row * vectors + v], 1, 0);
                    in_column += near, down += near * dy, change += near * difference;
                }
                count += in_column, across += in_column * offsets.data()[v];
            }
            sums[0][i] = count, sums[1][i] = down, sums[2][i] = across, sums[3][i] = change;
        }
        bool busy = false;
        for (int i = 0; i < kLanes; ++i) busy |= pixel[i] < end;
        if (!busy) return;
        Lanes total[4]{}, turned[kLanes];
        for (int k = 0; k < 4; ++k) {
            transpose(reinterpret_cast<const float*>(sums[k]), kLanes, turned);
            for (int i = 0; i < kLanes; ++i) total[k] += turned[i];
        }
        const Lanes count = max(total[0], 1), dy = round(total[1] / count), dx = round(total[2] / count);
        const Lanes change = total[3] / count;
        x += dx, y += dy, value += change, steps += 1;
        idle = to_bits(!(dx * dx + dy * dy + change * change > 0.25f) || steps >= kMaxSteps);
    }
}

template <Simd>
void reweight_kernel(const ReweightJob& job, Range rows) {
    [[maybe_unused]] const FlushSubnormals<Lanes> flush;
    const std::ptrdiff_t columns = job.box.columns;
    const float momentum = job.momentum, most = job.limit, least = 1 / most;
    for (std::ptrdiff_t row = rows.begin; row < rows.end; ++row) {
        const float* stiffness = job.stiffness + row / 2 * columns;
        const float *fine = job.fine + 2 * row * columns, *curvature = job.curvature + 2 * row * columns;
        float *factor = job.factor + 2 * row * columns, *previous = job.previous + 2 * row * columns;
        float* gradient = job.gradient + 2 * row * columns;
#if !defined(__clang__)
#pragma GCC ivdep
#endif
        for (std::ptrdiff_t column = 0; column < columns; ++column) {
            const float pull = stiffness[column];
            for (std::ptrdiff_t i = 2 * column; i != 2 * column + 2; ++i) {
                const float now = factor[i];
                float next = now + (gradient[i] - pull * (now - 1)) / (curvature[i] + pull);
                next += momentum * (now - previous[i]);
                next = next > least ? next : least;
                next = next < most ? next : most;
                previous[i] = now, factor[i] = next, gradient[i] = next * fine[i];
            }
        }
    }
}

template void mean_shift_kernel<kSimd>(const MeanShiftJob&, Range);
template void reweight_kernel<kSimd>(const ReweightJob&, Range);

}  // namespace punctum
