#include "kernels/artifacts.hpp"

#include "kernels/buffer.hpp"

namespace punctum {

using namespace PUNCTUM_ISA;

template <Simd>
void mean_shift_kernel(const MeanShiftJob& job, Range rows) {
    constexpr int kMaxSteps = 20;               // a walk on whole pixels may go round in a circle
    constexpr float kLeastSquaredStep = 0.25f;  // half a unit, as artifacts.hpp states
    enum Sum { kCount, kDown, kAcross, kChange, kSums };
    const int reach = padding(job);
    const int side = 2 * reach + 1;
    const int vectors = vectors_for(side);
    const std::ptrdiff_t stride = padded_columns(job);

    // For each place in the window, `allowed` says how far a value may lie from the present one. It is negative outside
    // the disc.
    const Buffer<Lanes> allowed(side * vectors);
    const Buffer<Lanes> offsets(vectors);
    for (int column = 0; column < vectors * kLanes; ++column) {
        const int dx = column - reach;
        offsets.floats()[column] = dx;
        for (int dy = -reach; dy <= reach; ++dy) {
            const bool is_inside = dx * dx + dy * dy <= job.radius * job.radius;
            allowed.floats()[(dy + reach) * vectors * kLanes + column] = is_inside ? job.range : -1;
        }
    }

    // kLanes pixels walk at once. Each sums its window across the lanes; turning those sums gives each a lane.
    const std::ptrdiff_t end = rows.end * job.box.columns;
    std::ptrdiff_t next = rows.begin * job.box.columns;
    std::ptrdiff_t pixel[kLanes];  // where each lane's walk began, or `end` if it has none
    Lanes x = 0, y = 0, value = 0, steps = 0;
    unsigned idle = (1u << kLanes) - 1;  // a bit for each lane whose walk is over
    for (bool has_started = false;; has_started = true) {
        Lanes sums[kSums][kLanes];
        for (int i = 0; i < kLanes; ++i) {
            if (idle >> i & 1) {
                if (has_started && pixel[i] < end) job.out[pixel[i]] = lane(value, i);
                pixel[i] = next < end ? next++ : end;
                const int at = int(pixel[i] < end ? pixel[i] : 0);
                const int row = at / job.box.columns;
                const int column = at - row * job.box.columns;
                set_lane(x, i, column);
                set_lane(y, i, row);
                set_lane(steps, i, 0);
                set_lane(value, i, job.image[(row + reach) * stride + column + reach]);
            }
            const float* window = job.image + int(lane(y, i)) * stride + int(lane(x, i));
            Lanes count = 0, down = 0, across = 0, change = 0;
            for (int v = 0; v < vectors; ++v) {
                Lanes in_column = 0;
                Lanes dy = -reach;
                for (int row = 0; row < side; ++row, dy += 1) {
                    const Lanes difference = Lanes::load(window + row * stride + v * kLanes) - lane(value, i);
                    const Lanes near = select(abs(difference) <= allowed.data()[row * vectors + v], 1, 0);
                    in_column += near;
                    down += near * dy;
                    change += near * difference;
                }
                count += in_column;
                across += in_column * offsets.data()[v];
            }
            sums[kCount][i] = count;
            sums[kDown][i] = down;
            sums[kAcross][i] = across;
            sums[kChange][i] = change;
        }
        bool is_busy = false;
        for (int i = 0; i < kLanes; ++i) is_busy |= pixel[i] < end;
        if (!is_busy) return;
        Lanes total[kSums]{};
        Lanes turned[kLanes];
        for (int k = 0; k < kSums; ++k) {
            transpose(reinterpret_cast<const float*>(sums[k]), kLanes, turned);
            for (int i = 0; i < kLanes; ++i) total[k] += turned[i];
        }
        const Lanes count = max(total[kCount], 1);
        const Lanes dy = round(total[kDown] / count);
        const Lanes dx = round(total[kAcross] / count);
        const Lanes change = total[kChange] / count;
        x += dx;
        y += dy;
        value += change;
        steps += 1;
        idle = to_bits(!(dx * dx + dy * dy + change * change > kLeastSquaredStep) || steps >= kMaxSteps);
    }
}

template <Simd>
void reweight_kernel(const ReweightJob& job, Range rows) {
    [[maybe_unused]] const FlushSubnormals<Lanes> flush;
    const std::ptrdiff_t columns = job.box.columns;
    const float momentum = job.momentum;
    const float most = job.limit;
    const float least = 1 / most;
    for (std::ptrdiff_t row = rows.begin; row < rows.end; ++row) {
        const float* stiffness = job.stiffness + row / 2 * columns;
        const std::ptrdiff_t first = 2 * row * columns;
        const float* fine = job.fine + first;
        const float* curvature = job.curvature + first;
        float* factor = job.factor + first;
        float* previous = job.previous + first;
        float* gradient = job.gradient + first;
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
                previous[i] = now;
                factor[i] = next;
                gradient[i] = next * fine[i];
            }
        }
    }
}

template void mean_shift_kernel<kSimd>(const MeanShiftJob&, Range);
template void reweight_kernel<kSimd>(const ReweightJob&, Range);

}  // namespace punctum
