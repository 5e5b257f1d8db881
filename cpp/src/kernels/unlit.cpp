// Takes a band of rows from one frame after another: its residual, where that is lit, and the sums over the rest.
#include "kernels/unlit.hpp"

#include "kernels/buffer.hpp"
#include "kernels/mix.hpp"
#include "kernels/photons.hpp"

namespace punctum {
namespace {

using namespace PUNCTUM_ISA;

constexpr int kAnyReach = -1;

class UnlitAverager {
public:
    UnlitAverager(const LocalizeJob& job, const UnlitJob& unlit, Range rows)
        : job_(job),
          unlit_(unlit),
          columns_(job.frames.box.columns),
          end_(int(vectors_for(columns_)) * kLanes),
          margin_(int(vectors_for(unlit.reach)) * kLanes),
          top_(int(rows.begin)),
          height_(int(rows.end - rows.begin)),
          tall_(height_ + 2 * unlit.reach),
          lines_(2 * tall_ + 3 * height_ + 2),
          memory_(std::size_t(lines_) * (end_ + 2 * margin_) / kLanes) {
        for (int i = 0; i < lines_ * (end_ + 2 * margin_) / kLanes; ++i) memory_.data()[i] = 0;
    }

    void add(std::ptrdiff_t frame) {
        const float scale = unlit_.background.scales[frame * unlit_.background.pattern.size];
        if (scale == 0) return;
        const float rest = unlit_.rests[frame];
        for (int row = top_ - unlit_.reach; row < top_ + height_ + unlit_.reach; ++row) {
            if (is_in_frame(row)) read_residual(frame, row, scale);
        }
        for (int row = top_; row < top_ + height_; ++row) {
            switch (unlit_.reach) {  // the usual ones are unrolled
                case 2:
                    add_row<2>(row, scale, rest);
                    break;
                case 3:
                    add_row<3>(row, scale, rest);
                    break;
                case 4:
                    add_row<4>(row, scale, rest);
                    break;
                default:
                    add_row<kAnyReach>(row, scale, rest);
            }
        }
    }

    void finish() const {
        const float* image = static_cast<const float*>(unlit_.background.pattern.data);
        for (int row = top_; row < top_ + height_; ++row) {
            for (int i = 0; i < columns_; ++i) {
                const float weight = weights(row)[i];
                const float correction = weight > 0 ? sums(row)[i] / weight : 0;
                unlit_.next_image[row * columns_ + i] = image[row * columns_ + i] + correction;
                unlit_.weights[row * columns_ + i] = weight;
            }
        }
    }

private:
    bool is_in_frame(int row) const { return row >= 0 && row < job_.frames.box.rows; }

    // Each line lies between margins of zeros. The first two blocks have the rows that the blur reaches, too.
    float* line(int index) const { return memory_.floats() + std::ptrdiff_t(index) * (end_ + 2 * margin_) + margin_; }
    float* pattern(int row) const { return line(row - top_ + unlit_.reach); }
    float* residual(int row) const { return line(tall_ + row - top_ + unlit_.reach); }
    float* is_counted(int row) const { return line(2 * tall_ + row - top_); }
    float* sums(int row) const { return line(2 * tall_ + height_ + row - top_); }
    float* weights(int row) const { return line(2 * tall_ + 2 * height_ + row - top_); }
    float* blurred_down() const { return line(lines_ - 2); }
    float* scratch() const { return line(lines_ - 1); }

    /// A pixel without a count has a residual of 0.
    void read_residual(std::ptrdiff_t frame, int row, float scale) const {
        float* to = residual(row);
        photons_kernel<kSimd>(job_, frame, row, to, scratch());
        for (int i = columns_; i < end_; ++i) to[i] = __builtin_nanf("");
        float* expected = pattern(row);
        mix_kernel<kSimd>(unlit_.background, frame, row, 0, {1, columns_}, expected, 0);
        float* counted = row >= top_ && row < top_ + height_ ? is_counted(row) : scratch();
        const Lanes rest = unlit_.rests[frame];
        for (int i = 0, end = end_; i < end; i += kLanes) {
            const Lanes difference = Lanes::load(to + i) - rest - Lanes::load(expected + i);
            const LaneMask is_number = difference == difference;
            select(is_number, difference, 0).store(to + i);
            select(is_number, scale, 0).store(counted + i);
        }
    }

    template <int kReach>
    void add_row(int row, float scale, float rest) const {
        const Lanes even = rest + unlit_.pedestal;
        const int reach = kReach == kAnyReach ? unlit_.reach : kReach;
        const int end = end_;
        const Lanes pedestal = unlit_.pedestal;
        Lanes taps[(kReach == kAnyReach ? kMaxReach : kReach) + 1];  // from the middle outwards
        for (int k = 0; k <= reach; ++k) taps[k] = unlit_.taps[reach + k];
        const auto blur = [&](const float* middle, std::ptrdiff_t step) {
            Lanes sum = taps[0] * Lanes::load(middle);
            for (int k = 1; k <= reach; ++k) {
                sum += taps[k] * (Lanes::load(middle - k * step) + Lanes::load(middle + k * step));
            }
            return sum;
        };
        const float* here = residual(row);
        float* down = blurred_down();
        for (int i = 0, stride = end + 2 * margin_; i < end; i += kLanes) blur(here + i, stride).store(down + i);
        // The pedestal holds the read variance, so a pixel's variance is the excess times its expected value.
        const Lanes limit_per_photon = unlit_.lit_height * unlit_.lit_height * job_.camera.excess;
        const float* expected = pattern(row);
        const float* counted = is_counted(row);
        float* sum = sums(row);
        float* weight = weights(row);
        for (int i = 0; i < end; i += kLanes) {
            const Lanes blurred = blur(down + i, 1);
            const Lanes limit = limit_per_photon * max(Lanes::load(expected + i) + even, pedestal);
            const Lanes share = select(blurred > 0 && blurred * blurred > limit, 0, Lanes::load(counted + i));
            (Lanes::load(sum + i) + share * Lanes::load(here + i)).store(sum + i);
            (Lanes::load(weight + i) + share * scale).store(weight + i);
        }
    }

    const LocalizeJob& job_;
    const UnlitJob& unlit_;
    const int columns_, end_, margin_;
    const int top_, height_, tall_, lines_;
    const Buffer<Lanes> memory_;
};

}  // namespace

template <Simd>
void unlit_kernel(const LocalizeJob& job, const UnlitJob& unlit, Range rows) {
    [[maybe_unused]] const FlushSubnormals<Lanes> flush;
    UnlitAverager averager(job, unlit, rows);
    for (std::ptrdiff_t frame = 0; frame < job.frames.size; ++frame) averager.add(frame);
    averager.finish();
}

template void unlit_kernel<kSimd>(const LocalizeJob&, const UnlitJob&, Range);

}  // namespace punctum
