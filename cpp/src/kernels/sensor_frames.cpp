// Loops along a row, most of which the compiler vectorizes. A row's sums stay in the cache through all frames.
#include "kernels/sensor_frames.hpp"

#include "kernels/totals.hpp"

namespace punctum {
namespace {

constexpr Simd kSet = PUNCTUM_ISA::kSimd;

void read_row(const Stack& frames, std::ptrdiff_t frame, int row, float* to) {
    read_kernel<kSet>(frames, frame, row, 0, {1, frames.box.columns}, to, frames.box.columns);
}

float sum_of(const float* values, int count) {
    Lanes sums = 0;
    int x = 0;
    for (; x + kWidth<Lanes> <= count; x += kWidth<Lanes>) sums += Lanes::load(values + x);
    float sum = float(total(sums));
    for (; x < count; ++x) sum += values[x];
    return sum;
}

void add_products(const float* first, const float* second, int count, float* __restrict sums) {
    for (int x = 0; x < count; ++x) sums[x] += first[x] * second[x];
}

}  // namespace

template <Simd>
[[gnu::flatten]] std::int64_t survey_kernel(const Stack& frames, std::ptrdiff_t frame, float* __restrict line,
                                            float* __restrict column_sums) {
    int zeros = 0;
    for (int row = 0; row < frames.box.rows; ++row) {
        read_row(frames, frame, row, line);
        for (int x = 0; x < frames.box.columns; ++x) {
            column_sums[x] += line[x];
            zeros += line[x] == 0;
        }
    }
    return zeros;
}

template <Simd>
[[gnu::flatten]] void dark_row_kernel(const Stack& frames, int row, const float* base, const float* shifts,
                                      float* __restrict lines, double* __restrict powers, float* __restrict highest) {
    const std::ptrdiff_t columns = frames.box.columns;
    const std::ptrdiff_t pixels = frames.box.rows * columns;
    for (std::ptrdiff_t frame = 0; frame < frames.size; ++frame)
        read_row(frames, frame, row, lines + frame * (columns + kLinePadding));
    for (std::ptrdiff_t x = 0; x < columns; x += kWidth<Lanes>) {
        const std::ptrdiff_t pixel = row * columns + x;
        const int count = columns - x < kWidth<Lanes> ? int(columns - x) : kWidth<Lanes>;
        Lanes own_base = 0, top = 0;
        for (int i = 0; i < count; ++i) {
            set_lane(own_base, i, base[pixel + i]);
            set_lane(top, i, highest[pixel + i]);
        }
        Lanes sums[3] = {0, 0, 0};
        for (std::ptrdiff_t frame = 0; frame < frames.size; ++frame) {
            const Lanes reading = Lanes::load(lines + frame * (columns + kLinePadding) + x) - own_base - shifts[frame];
            const Lanes lower = select(top == -__builtin_inff(), 0, min(reading, top));
            top = max(reading, top);
            sums[0] += lower;
            sums[1] += lower * lower;
            sums[2] += lower * lower * lower;
        }
        for (int i = 0; i < count; ++i) highest[pixel + i] = lane(top, i);
        for (int power = 0; power < 3; ++power) {
            for (int i = 0; i < count; ++i) powers[power * pixels + pixel + i] += lane(sums[power], i);
        }
    }
}

template <Simd>
[[gnu::flatten]] void trend_row_kernel(const Stack& frames, int row, const float* offset, const float* trend,
                                       float* __restrict line, float* __restrict residuals, float* __restrict moments) {
    const std::ptrdiff_t columns = frames.box.columns;
    const std::ptrdiff_t pixels = frames.box.rows * columns;
    const auto in_frame = [&](std::ptrdiff_t frame) { return residuals + frame * pixels + row * columns; };
    float* const mean = moments + row * columns;
    float* const squares = mean + pixels;
    for (int x = 0; x < columns; ++x) mean[x] = squares[x] = line[x] = 0;
    for (std::ptrdiff_t frame = 0; frame < frames.size; ++frame) {
        read_row(frames, frame, row, in_frame(frame));
        for (int x = 0; x < columns; ++x) mean[x] += in_frame(frame)[x];
    }
    for (int x = 0; x < columns; ++x) mean[x] /= float(frames.size);
    for (std::ptrdiff_t frame = 0; frame < frames.size; ++frame) {
        for (int x = 0; x < columns; ++x) line[x] += trend[frame] * (in_frame(frame)[x] - mean[x]);
    }
    for (std::ptrdiff_t frame = 0; frame < frames.size; ++frame) {
        float* const values = in_frame(frame);
        for (int x = 0; x < columns; ++x) {
            values[x] = values[x] - mean[x] - trend[frame] * line[x];
            squares[x] += values[x] * values[x];
        }
    }
    for (int x = 0; x < columns; ++x) mean[x] -= offset[row * columns + x];
}

template <Simd>
[[gnu::flatten]] void lit_row_kernel(float* __restrict residuals, std::ptrdiff_t frames, Box box, int row,
                                     const float* share, const float* scale, float* __restrict sums) {
    const int columns = box.columns;
    const std::ptrdiff_t pixels = std::ptrdiff_t(box.rows) * columns;
    const std::ptrdiff_t first = std::ptrdiff_t(row) * columns;
    const auto sum = [&](LitSum which) { return sums + which * pixels + first; };
    for (std::ptrdiff_t frame = 0; frame < frames; ++frame) {
        float* const values = residuals + frame * pixels + first;
        for (int x = 0; x < columns; ++x) values[x] *= float(share[first + x] > 0);
        const float of_row = sum_of(values, columns);
        for (int x = 0; x < columns; ++x) {
            const float own = values[x] - share[first + x] * of_row;
            sum(kSquares)[x] += own * own;
            sum(kCubes)[x] += own * own * own;
            values[x] = own * scale[first + x];
        }
        add_products(values, values, columns, sum(kWithItself));
        add_products(values, values + 1, columns - 1, sum(kAcross) + 1);
        if (row == 0) continue;
        add_products(values - columns, values, columns, sum(kDown));
        add_products(values - columns, values + 1, columns - 1, sum(kDiagonal) + 1);
    }
}

template std::int64_t survey_kernel<kSet>(const Stack&, std::ptrdiff_t, float*, float*);
template void dark_row_kernel<kSet>(const Stack&, int, const float*, const float*, float*, double*, float*);
template void trend_row_kernel<kSet>(const Stack&, int, const float*, const float*, float*, float*, float*);
template void lit_row_kernel<kSet>(float*, std::ptrdiff_t, Box, int, const float*, const float*, float*);

}  // namespace punctum
