// Filters a frame with the PSF less its mean over the box, which estimates a spot's photons whatever the local
// background, and finds the maxima that stand out from the noise of that background. Rows stream through a small ring.
#include "kernels/detect.hpp"

#include "kernels/buffer.hpp"

namespace punctum {
namespace {

using namespace PUNCTUM_ISA;

/// Candidates need this much less than the threshold, since a fit gains on a filter that is tied to the pixel grid.
constexpr double kSlack = 0.8;

class Detector {
public:
    Detector(const LocalizeJob& job, std::ptrdiff_t frame)
        : job_(job),
          frame_(frame),
          size_(job.frames.box),
          reach_(job.detection.reach),
          side_(2 * reach_ + 1),
          vectors_(vectors_for(size_.columns) + vectors_for(size_.columns) % 2),
          margin_(vectors_for(reach_)),
          memory_((side_ + kOtherLines) * (vectors_ + 2 * margin_)) {
        for (int i = 0; i < (side_ + kOtherLines) * (vectors_ + 2 * margin_); ++i) memory_.data()[i] = 0;
        const float norm = profile(job.detection.sigma_x, across_) * profile(job.detection.sigma_y, down_);
        per_area_ = 1.0f / (side_ * side_);
        const float response = norm - per_area_;  // to one photon, and also the variance for unit noise
        const float height = float(detection_threshold(job.detection) - kSlack), excess = job.camera.excess;
        const float squared = height > 0 ? height * height * response : 0;
        limit_per_photon_ = squared * excess, limit_in_dark_ = squared * job.camera.read_variance.typical;
        least_ = 3 * excess * response;  // however dark it is, a few counts prove nothing
    }

    void run(void (*found)(void*, int, int), void* context) {
        for (int row = 0, unread = 0; row <= size_.rows; ++row) {
            for (; unread < size_.rows && unread <= row + reach_; ++unread) read(unread);
            significant_[row % 3] = row < size_.rows && respond(row);
            if (row > 0 && significant_[(row - 1) % 3]) find_maxima(row - 1, found, context);
        }
    }

private:
    enum { kWeighted, kPlain, kMap, kZero, kResponse, kOtherLines = kResponse + 3 };

    float* line(int index) const { return memory_.floats() + (index * (vectors_ + 2 * margin_) + margin_) * kLanes; }
    float* photons(int row) const { return line(kOtherLines + row % side_); }
    float* response(int row) const { return line(row < 0 || row >= size_.rows ? kZero : kResponse + row % 3); }

    /// Images are mirrored at their edges.
    static int mirror(int index, int size) {
        if (index < 0) index = -1 - index;
        if (index >= size) index = 2 * size - 1 - index;
        return index < 0 ? 0 : index;
    }

    /// Fills the taps from the centre outwards, with a sum of 1 over the box. Returns the sum of their squares.
    float profile(double sigma, float* taps) const {
        Lanes axis[2 * kMaxReach + 1][2];
        integrate_axis(Lanes(reach_ + 0.5f), Lanes(sigma), side_, axis);
        float total = 0, squares = 0;
        for (int i = 0; i < side_; ++i) total += lane(axis[i][kMass], 0);
        for (int i = 0; i <= reach_; ++i) {
            taps[i] = lane(axis[reach_ + i][kMass], 0) / total;
            squares += (i ? 2 : 1) * taps[i] * taps[i];
        }
        return squares;
    }

    void read(int row) {
        float* to = photons(row);
        const Box run{1, size_.columns};
        read_kernel<kSimd>(job_.frames, frame_, row, 0, run, to, run.columns);
        const auto apply = [&](const Map& map, auto&& operation) {
            if (map.pixels.data) read_kernel<kSimd>(map.pixels, 0, row, 0, run, line(kMap), run.columns);
            const Lanes typical = map.typical;
            const float* each = map.pixels.data ? line(kMap) : nullptr;
            for (int i = 0, end = vectors_ * kLanes; i < end; i += kLanes) {
                operation(Lanes::load(to + i), each ? Lanes::load(each + i) : typical, i).store(to + i);
            }
        };
        const Detection& detection = job_.detection;
        for (; bad_ < detection.bad_count && detection.bad_pixels[bad_] < (row + 1) * size_.columns; ++bad_) {
            to[detection.bad_pixels[bad_] - row * size_.columns] = __builtin_nanf("");
        }
        // A pixel with no count takes the value above it. The fit leaves it out.
        const float* above = row > 0 ? photons(row - 1) : line(kZero);
        apply(job_.camera.offset, [](Lanes counts, Lanes offset, int) { return counts - offset; });
        apply(job_.camera.photons_per_count, [=](Lanes signal, Lanes scale, int i) {
            return select(abs(signal * scale) < 1e15f, signal * scale, Lanes::load(above + i));
        });
    }

    /// Stores the filter's response where it is significant, and zero elsewhere. Returns whether any is.
    bool respond(int row) {
        const int reach = reach_, end = vectors_ * kLanes;
        const float* rows[2 * kMaxReach + 1];
        for (int i = 0; i < side_; ++i) rows[i] = photons(mirror(row - reach + i, size_.rows));
        float *weighted = line(kWeighted), *plain = line(kPlain), *out = response(row);
        for (int i = 0; i < end; i += 2 * kLanes) {
            Lanes sum[2], weighted_sum[2];
            for (int v = 0; v < 2; ++v)
                sum[v] = Lanes::load(rows[reach] + i + v * kLanes), weighted_sum[v] = down_[0] * sum[v];
            for (int k = 1; k <= reach; ++k) {
                for (int v = 0; v < 2; ++v) {
                    const Lanes pair =
                        Lanes::load(rows[reach - k] + i + v * kLanes) + Lanes::load(rows[reach + k] + i + v * kLanes);
                    sum[v] += pair, weighted_sum[v] += down_[k] * pair;
                }
            }
            for (int v = 0; v < 2; ++v)
                sum[v].store(plain + i + v * kLanes), weighted_sum[v].store(weighted + i + v * kLanes);
        }
        for (int k = 1; k <= reach; ++k) {
            for (const int column : {-k, size_.columns - 1 + k}) {
                const int source = mirror(column, size_.columns);
                weighted[column] = weighted[source], plain[column] = plain[source];
            }
        }
        const Lanes per_area = per_area_, per_photon = limit_per_photon_, in_dark = limit_in_dark_, least = least_;
        Lanes highest = 0;
        for (int i = 0; i < end; i += 2 * kLanes) {
            Lanes sum[2], weighted_sum[2];
            for (int v = 0; v < 2; ++v) {
                sum[v] = Lanes::load(plain + i + v * kLanes),
                weighted_sum[v] = across_[0] * Lanes::load(weighted + i + v * kLanes);
            }
            for (int k = 1; k <= reach; ++k) {
                for (int v = 0; v < 2; ++v) {
                    const int at = i + v * kLanes;
                    sum[v] += Lanes::load(plain + at - k) + Lanes::load(plain + at + k);
                    weighted_sum[v] += across_[k] * (Lanes::load(weighted + at - k) + Lanes::load(weighted + at + k));
                }
            }
            for (int v = 0; v < 2; ++v) {
                const Lanes mean = sum[v] * per_area, signal = weighted_sum[v] - mean;
                const Lanes kept =
                    select(signal > least && signal * signal > in_dark + per_photon * max(mean, 0), signal, 0);
                kept.store(out + i + v * kLanes), highest = max(kept, highest);
            }
        }
        for (int column = size_.columns; column < end; ++column) out[column] = 0;
        return any(highest > 0);
    }

    /// Of equal neighbours, the first in row order wins.
    void find_maxima(int row, void (*found)(void*, int, int), void* context) const {
        const float *above = response(row - 1), *here = response(row), *below = response(row + 1);
        for (int i = 0; i < size_.columns; i += kLanes) {
            const auto at = [&](const float* line, int shift) { return Lanes::load(line + i + shift); };
            const Lanes before = max(max(at(above, -1), at(above, 0)), max(at(above, 1), at(here, -1)));
            const Lanes after = max(max(at(below, -1), at(below, 0)), max(at(below, 1), at(here, 1)));
            for (unsigned bits = to_bits(at(here, 0) > before && at(here, 0) >= after); bits; bits &= bits - 1) {
                found(context, row, i + __builtin_ctz(bits));
            }
        }
    }

    const LocalizeJob& job_;
    const std::ptrdiff_t frame_;
    const Box size_;
    const int reach_, side_, vectors_, margin_;
    const Buffer<Lanes> memory_;
    float down_[kMaxReach + 1], across_[kMaxReach + 1];
    float per_area_, limit_per_photon_, limit_in_dark_, least_;
    std::ptrdiff_t bad_ = 0;
    bool significant_[3]{};
};

}  // namespace

template <Simd>
void detect_kernel(const LocalizeJob& job, std::ptrdiff_t frame, void (*found)(void*, int, int), void* context) {
    [[maybe_unused]] const FlushSubnormals<Lanes> flush;
    Detector(job, frame).run(found, context);
}

template void detect_kernel<kSimd>(const LocalizeJob&, std::ptrdiff_t, void (*)(void*, int, int), void*);

}  // namespace punctum
