// Filters a frame with the PSF less its mean over the box, which estimates a spot's photons whatever the local
// background, and finds the maxima that stand out from the noise of that background. Rows stream through a small ring.
#include "kernels/detect.hpp"

#include "kernels/buffer.hpp"
#include "kernels/mix.hpp"
#include "kernels/photons.hpp"
#include "kernels/scores.hpp"

namespace punctum {
namespace {

using namespace PUNCTUM_ISA;

// Vectors that are filtered at once. Independent sums hide the latency of each.
constexpr int kMostSums = 8;
constexpr int kFewestSums = 2;
/// A signal of fewer photoelectrons than this, at the template's weight, proves nothing however dark the background.
constexpr int kLeastCounts = 3;
constexpr float kLeastVariance = 1e-6f;  // keeps the score of a dark frame finite

/// The separable terms of all templates, and one for the mean.
int count_terms(const Templates& templates) {
    int terms = 1;
    for (int t = 0; t < templates.size; ++t) terms += templates.data[t].terms;
    return terms;
}

/// The side of its box is `Side`, which lets the compiler unroll the filters, or with 0 that of the job.
template <int Side>
class Detector {
public:
    Detector(const LocalizeJob& job, const Templates& templates, std::ptrdiff_t frame)
        : job_(job),
          templates_(templates),
          frame_(frame),
          size_(job.frames.box),
          reach_(job.detection.reach),
          side_(2 * reach_ + 1),
          vectors_((vectors_for(size_.columns) + kFewestSums - 1) / kFewestSums * kFewestSums),
          margin_(vectors_for(reach_)),
          memory_(lines() * (vectors_ + 2 * margin_)) {
        for (int i = 0, end = lines() * (vectors_ + 2 * margin_); i < end; ++i) memory_.data()[i] = 0;
        for (int i = 0; i < side_; ++i) flat_[i] = 1.0f / side_;
    }

    [[gnu::noinline, gnu::flatten]] void run(void (*found)(void*, const Peak&), void* context) {
        for (int row = 0, unread = 0; row <= size_.rows; ++row) {
            for (; unread < size_.rows && unread <= row + reach_; ++unread) read(unread);
            has_significant_[row % 3] = row < size_.rows && respond(row);
            if (row > 0 && has_significant_[(row - 1) % 3]) find_maxima(row - 1, found, context);
        }
    }

    /// Writes the square of each pixel's response over its variance. The templates must have a threshold of 0.
    [[gnu::noinline, gnu::flatten]] void write_scores(float* to) {
        const float inflation = 1 + job_.background.noise_share;
        const Lanes per_photon = inflation * job_.camera.excess;
        const Lanes dark = inflation * job_.camera.read_variance.typical + kLeastVariance;
        for (int row = 0, unread = 0; row < size_.rows; ++row, to += size_.columns) {
            for (; unread < size_.rows && unread <= row + reach_; ++unread) read(unread);
            respond(row);
            for (int i = 0; i < size_.columns; i += kLanes) {
                const Lanes signal = Lanes::load(response(row) + i);
                const Lanes level = max(Lanes::load(line(kMean) + i) + Lanes::load(pattern(row) + i), 0);
                (signal * signal / (dark + per_photon * level)).store(line(kScratch) + i);
            }
            __builtin_memcpy(to, line(kScratch), size_.columns * sizeof(float));
        }
    }

private:
    /// The lines of working memory. The responses and the best templates of three rows are kept. After these come two
    /// rings of `side()` rows, of photons and of the pattern, and a line for each term that is filtered downwards.
    enum { kMean, kSum, kLimit, kScratch, kZero, kResponse, kBest = kResponse + 3, kOtherLines = kBest + 3 };

    int side() const { return Side ? Side : side_; }
    int lines() const { return kOtherLines + 2 * side() + count_terms(templates_); }
    float* line(int index) const { return memory_.floats() + (index * (vectors_ + 2 * margin_) + margin_) * kLanes; }
    float* photons(int row) const { return line(kOtherLines + row % side()); }
    float* pattern(int row) const { return line(kOtherLines + side() + row % side()); }
    float* filtered_down(int term) const { return line(kOtherLines + 2 * side() + term); }
    float* response(int row) const { return line(row < 0 || row >= size_.rows ? kZero : kResponse + row % 3); }

    /// Images are mirrored at their edges.
    static int mirror(int index, int size) {
        if (index < 0) index = -1 - index;
        if (index >= size) index = 2 * size - 1 - index;
        return index < 0 ? 0 : index;
    }

    /// Puts a row of the frame into the ring, in photons and less the known background.
    void read(int row) {
        float* to = photons(row);
        photons_kernel<kSimd>(job_, frame_, row, to, line(kScratch));
        float* known = pattern(row);
        if (job_.background.pattern.data)
            mix_kernel<kSimd>(job_.background, frame_, row, 0, {1, size_.columns}, known, 0);
        // A pixel with no count takes the value above it. The fit leaves it out.
        const float* above = row > 0 ? photons(row - 1) : line(kZero);
        for (int i = 0, end = vectors_for(size_.columns) * kLanes; i < end; i += kLanes) {
            const Lanes rest = Lanes::load(to + i) - Lanes::load(known + i);
            select(rest == rest, rest, Lanes::load(above + i)).store(to + i);
        }
    }

    /// Passes `use(i, value)` the sum over k of taps[k] * source(k)[i], a vector at a time. The vectors that do not
    /// fill a block of `Sums` are left to smaller blocks.
    template <int Sums = kMostSums, class Source, class Use>
    void filter(const float* taps, Source source, Use use, int i = 0) const {
        const int side = this->side();
        for (const int end = vectors_ * kLanes; i + Sums * kLanes <= end; i += Sums * kLanes) {
            Lanes sums[Sums]{};
            for (int k = 0; k < side; ++k) {
                const float* from = source(k) + i;
                PUNCTUM_UNROLL for (int v = 0; v < Sums; ++v) sums[v] += taps[k] * Lanes::load(from + v * kLanes);
            }
            PUNCTUM_UNROLL for (int v = 0; v < Sums; ++v) use(i + v * kLanes, sums[v]);
        }
        if constexpr (Sums > kFewestSums) filter<Sums / 2>(taps, source, use, i);
    }

    /// Filters the rows around this one with every term. A line that is read at once, and shifted, would stall.
    void filter_down(int row) const {
        const float* rows[Side ? Side : 2 * kMaxReach + 1];
        for (int i = 0; i < side(); ++i) rows[i] = photons(mirror(row - reach_ + i, size_.rows));
        int line = 0;
        const auto filter_term = [&](const float* taps) {
            float* to = filtered_down(line++);
            filter(taps, [&](int k) { return rows[k]; }, [to](int i, Lanes sum) { sum.store(to + i); });
            const int columns = size_.columns;
            for (int k = 1; k <= side() / 2; ++k) {
                to[-k] = to[mirror(-k, columns)];
                to[columns - 1 + k] = to[mirror(columns - 1 + k, columns)];
            }
        };
        filter_term(flat_);
        for (int t = 0; t < templates_.size; ++t) {
            const Template& entry = templates_.data[t];
            for (int term = 0; term < entry.terms; ++term) filter_term(entry.taps + 2 * side() * term);
        }
    }

    /// Stores the best template's response where it is significant, and zero elsewhere. Returns whether any is.
    bool respond(int row) {
        filter_down(row);
        int next_term = 0;
        const auto filter_across = [&](const float* taps, auto use) {
            filter(taps, [from = filtered_down(next_term++) - reach_](int k) { return from + k; }, use);
        };
        float* means = line(kMean);
        float* sums = line(kSum);
        float* out = response(row);
        float* best = line(kBest + row % 3);
        float* limits = line(kLimit);

        // A signal is significant if its square exceeds a limit that grows, like the variance, with the background.
        const float height = max(templates_.threshold - kThresholdSlack, 0.0f);
        const float excess = job_.camera.excess;
        const float limit_per_variance = height * height * (1 + job_.background.noise_share);
        const Lanes limit_per_photon = limit_per_variance * excess;
        const Lanes dark_limit = limit_per_variance * job_.camera.read_variance.typical;
        filter_across(flat_, [=, known = pattern(row)](int i, Lanes mean) {
            mean.store(means + i);
            (dark_limit + limit_per_photon * max(mean + Lanes::load(known + i), 0)).store(limits + i);
        });
        Lanes highest = 0;
        for (int t = 0; t < templates_.size; ++t) {
            const Template& entry = templates_.data[t];
            const Lanes inverse_norm = 1 / entry.norm;
            const Lanes least = kLeastCounts * excess * entry.norm;
            const float* taps = entry.taps + side();
            for (int term = 1; term < entry.terms; ++term, taps += 2 * side()) {
                filter_across(taps, [=](int i, Lanes sum) {
                    const Lanes total = term > 1 ? sum + Lanes::load(sums + i) : sum;
                    total.store(sums + i);
                });
            }
            filter_across(taps, [=, &highest, has_several_terms = entry.terms > 1](int i, Lanes sum) {
                const Lanes mean = Lanes::load(means + i);
                const Lanes signal = ((has_several_terms ? sum + Lanes::load(sums + i) : sum) - mean) * inverse_norm;
                Lanes kept = select(signal > least && signal * signal > Lanes::load(limits + i), signal, 0);
                if (t > 0) {
                    const Lanes before = Lanes::load(out + i);
                    const Lanes best_before = t > 1 ? Lanes::load(best + i) : 0;
                    select(kept > before, t, best_before).store(best + i);
                    kept = max(kept, before);
                }
                kept.store(out + i);
                highest = max(kept, highest);
            });
        }
        for (int column = size_.columns; column < vectors_ * kLanes; ++column) out[column] = 0;
        return any(highest > 0);
    }

    /// Reports the responses that exceed their eight neighbours. Of equal neighbours, the first in row order wins.
    void find_maxima(int row, void (*found)(void*, const Peak&), void* context) const {
        const float* above = response(row - 1);
        const float* here = response(row);
        const float* below = response(row + 1);
        for (int i = 0; i < size_.columns; i += kLanes) {
            const auto at = [&](const float* line, int shift) { return Lanes::load(line + i + shift); };
            if (!any(at(here, 0) > 0)) continue;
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
    bool has_significant_[3]{};
};

}  // namespace

template <Simd>
void detect_kernel(const LocalizeJob& job, const Templates& templates, std::ptrdiff_t frame,
                   void (*found)(void*, const Peak&), void* context) {
    [[maybe_unused]] const FlushSubnormals<Lanes> flush;
    // These are the boxes of a PSF in focus, at the usual sizes of a pixel.
    if (job.detection.reach == 3) return Detector<7>(job, templates, frame).run(found, context);
    if (job.detection.reach == 4) return Detector<9>(job, templates, frame).run(found, context);
    Detector<0>(job, templates, frame).run(found, context);
}

template void detect_kernel<kSimd>(const LocalizeJob&, const Templates&, std::ptrdiff_t, void (*)(void*, const Peak&),
                                   void*);

template <Simd>
void scores_kernel(const LocalizeJob& job, const Templates& templates, std::ptrdiff_t frame, float* to) {
    [[maybe_unused]] const FlushSubnormals<Lanes> flush;
    Templates unlimited = templates;
    unlimited.threshold = 0;
    Detector<0>(job, unlimited, frame).write_scores(to);
}

template void scores_kernel<kSimd>(const LocalizeJob&, const Templates&, std::ptrdiff_t, float*);

}  // namespace punctum
