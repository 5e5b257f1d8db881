// Filters a frame with the PSF less its mean over the box, which estimates a spot's photons whatever the local
// background, and finds the maxima that stand out from the noise of that background. Rows stream through a small ring.
#include "kernels/detect.hpp"

#include "kernels/buffer.hpp"

namespace punctum {
namespace {

using namespace PUNCTUM_ISA;

/// Candidates need this much less than the threshold, since a fit gains on a filter that is tied to the pixel grid.
constexpr float kSlack = 0.8f;
constexpr int kTogether = 4;  // independent sums, to hide the latency of each

class Detector {
public:
    Detector(const LocalizeJob& job, const Templates& templates, std::ptrdiff_t frame)
        : job_(job),
          templates_(templates),
          frame_(frame),
          size_(job.frames.box),
          reach_(job.detection.reach),
          side_(2 * reach_ + 1),
          vectors_((vectors_for(size_.columns) + kTogether - 1) / kTogether * kTogether),
          margin_(vectors_for(reach_)),
          memory_((side_ + kOtherLines) * (vectors_ + 2 * margin_)) {
        for (int i = 0; i < (side_ + kOtherLines) * (vectors_ + 2 * margin_); ++i) memory_.data()[i] = 0;
        for (int i = 0; i < side_; ++i) flat_[i] = 1.0f / side_;
    }

    void run(void (*found)(void*, const Peak&), void* context) {
        for (int row = 0, unread = 0; row <= size_.rows; ++row) {
            for (; unread < size_.rows && unread <= row + reach_; ++unread) read(unread);
            significant_[row % 3] = row < size_.rows && respond(row);
            if (row > 0 && significant_[(row - 1) % 3]) find_maxima(row - 1, found, context);
        }
    }

private:
    enum { kDown, kMean, kSum, kMap, kZero, kResponse, kBest = kResponse + 3, kOtherLines = kBest + 3 };

    float* line(int index) const { return memory_.floats() + (index * (vectors_ + 2 * margin_) + margin_) * kLanes; }
    float* photons(int row) const { return line(kOtherLines + row % side_); }
    float* response(int row) const { return line(row < 0 || row >= size_.rows ? kZero : kResponse + row % 3); }

    /// Images are mirrored at their edges.
    static int mirror(int index, int size) {
        if (index < 0) index = -1 - index;
        if (index >= size) index = 2 * size - 1 - index;
        return index < 0 ? 0 : index;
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

    /// Passes `use(i, value)` the correlation of the rows with one separable term, a vector at a time.
    template <class Use>
    void correlate(const float* const* rows, const float* down, const float* across, Use&& use) const {
        const auto pass = [side = side_, end = vectors_ * kLanes](const float* taps, auto&& source, auto&& sink) {
            for (int i = 0; i < end; i += kTogether * kLanes) {
                Lanes sums[kTogether]{};
                for (int k = 0; k < side; ++k) {
                    const float* from = source(k) + i;
                    for (int v = 0; v < kTogether; ++v) sums[v] += taps[k] * Lanes::load(from + v * kLanes);
                }
                for (int v = 0; v < kTogether; ++v) sink(i + v * kLanes, sums[v]);
            }
        };
        float* summed = line(kDown);
        pass(down, [=](int k) { return rows[k]; }, [=](int i, Lanes sum) { sum.store(summed + i); });
        for (int k = 1; k <= reach_; ++k) {
            for (const int column : {-k, size_.columns - 1 + k}) summed[column] = summed[mirror(column, size_.columns)];
        }
        pass(across, [from = summed - reach_](int k) { return from + k; }, use);
    }

    /// Stores the best template's response where it is significant, and zero elsewhere. Returns whether any is.
    bool respond(int row) {
        const float* rows[2 * kMaxReach + 1];
        for (int i = 0; i < side_; ++i) rows[i] = photons(mirror(row - reach_ + i, size_.rows));
        float *means = line(kMean), *sums = line(kSum), *out = response(row), *best = line(kBest + row % 3);
        correlate(rows, flat_, flat_, [=](int i, Lanes mean) { mean.store(means + i); });

        const float height = max(templates_.threshold - kSlack, 0.0f), excess = job_.camera.excess;
        const Lanes per_photon = height * height * excess,
                    in_dark = height * height * job_.camera.read_variance.typical;
        Lanes highest = 0;
        for (int t = 0; t < templates_.size; ++t) {
            const Template& one = templates_.data[t];
            const Lanes per_norm = 1 / one.norm, least = 3 * excess * one.norm;  // a few counts prove nothing
            const float* taps = one.taps;
            for (int term = 1; term < one.terms; ++term, taps += 2 * side_) {
                correlate(rows, taps, taps + side_,
                          [=](int i, Lanes sum) { (term > 1 ? sum + Lanes::load(sums + i) : sum).store(sums + i); });
            }
            correlate(rows, taps, taps + side_, [=, &highest, several = one.terms > 1](int i, Lanes sum) {
                const Lanes mean = Lanes::load(means + i);
                const Lanes signal = ((several ? sum + Lanes::load(sums + i) : sum) - mean) * per_norm;
                Lanes kept = select(signal > least && signal * signal > in_dark + per_photon * max(mean, 0), signal, 0);
                if (t > 0) {
                    const Lanes before = Lanes::load(out + i);
                    select(kept > before, t, t > 1 ? Lanes::load(best + i) : 0).store(best + i);
                    kept = max(kept, before);
                }
                kept.store(out + i), highest = max(kept, highest);
            });
        }
        for (int column = size_.columns; column < vectors_ * kLanes; ++column) out[column] = 0;
        return any(highest > 0);
    }

    /// Of equal neighbours, the first in row order wins.
    void find_maxima(int row, void (*found)(void*, const Peak&), void* context) const {
        const float *above = response(row - 1), *here = response(row), *below = response(row + 1);
        for (int i = 0; i < size_.columns; i += kLanes) {
            const auto at = [&](const float* line, int shift) { return Lanes::load(line + i + shift); };
            const Lanes before = max(max(at(above, -1), at(above, 0)), max(at(above, 1), at(here, -1)));
            const Lanes after = max(max(at(below, -1), at(below, 0)), max(at(below, 1), at(here, 1)));
            for (unsigned bits = to_bits(at(here, 0) > before && at(here, 0) >= after); bits; bits &= bits - 1) {
                const int column = i + __builtin_ctz(bits);
                found(context, {row, column, int(line(kBest + row % 3)[column]), here[column]});
            }
        }
    }

    const LocalizeJob& job_;
    const Templates& templates_;
    const std::ptrdiff_t frame_;
    const Box size_;
    const int reach_, side_, vectors_, margin_;
    const Buffer<Lanes> memory_;
    float flat_[2 * kMaxReach + 1];
    std::ptrdiff_t bad_ = 0;
    bool significant_[3]{};
};

}  // namespace

template <Simd>
void detect_kernel(const LocalizeJob& job, const Templates& templates, std::ptrdiff_t frame,
                   void (*found)(void*, const Peak&), void* context) {
    [[maybe_unused]] const FlushSubnormals<Lanes> flush;
    Detector(job, templates, frame).run(found, context);
}

template void detect_kernel<kSimd>(const LocalizeJob&, const Templates&, std::ptrdiff_t, void (*)(void*, const Peak&),
                                   void*);

}  // namespace punctum
