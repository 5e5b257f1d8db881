// Metropolis-Hastings over a list of emitters, each with a pixel and the last frame in which it is alive.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <stdexcept>

#include "kernels/deconvolution.hpp"
#include "punctum/bleaching.hpp"

namespace punctum {
namespace {

constexpr int kReach = 3;  // the most pixels between the partners of a swap, and frames in a change of lifetime
constexpr int kNoPixel = -1;
constexpr float kFloor = 1e-3f;  // photons in a pixel: above the rounding that a mean gathers between two refreshes

/// In the frames from `first` to `last`, pixel `gains` has one emitter more and `loses` one fewer.
/// Either may be kNoPixel.
struct Change {
    int gains, loses, first, last;
};

/// The frames and their means, with margins without counts so that no footprint needs clipping.
class Frames {
public:
    explicit Frames(const BleachingSeries& series)
        : series_(series),
          stride_(series_.image.columns + 2 * series_.overhang.columns + kPatchSlack),
          area_(stride_ * (series_.image.rows + 2 * series_.overhang.rows)),
          table_stride_(series_.footprint.columns + 2 * kReach + kPatchSlack),
          table_area_(table_stride_ * (series_.footprint.rows + 2 * kReach)),
          counts_(area_ * series_.frames),
          mean_(counts_.size(), 1),
          table_(table_area_ * (series_.sliding ? 1 : series_.grid.pixels())),
          caught_(series_.grid.pixels()) {
        spread(series_.counts, counts_);
        for (int j = 0; j < series_.grid.pixels(); ++j) {
            const int own = series_.sliding ? 0 : j;
            const auto [top, left] = corner(j);
            for (int i = 0; i < series_.footprint.pixels(); ++i) {
                const int r = i / series_.footprint.columns;
                const int c = i % series_.footprint.columns;
                const float light = series_.footprints[std::ptrdiff_t(own) * series_.footprint.pixels() + i];
                table_[own * table_area_ + (r + kReach) * table_stride_ + c + kReach] = light;
                const int row = top + r - series_.overhang.rows;
                const int column = left + c - series_.overhang.columns;
                if (row >= 0 && row < series_.image.rows && column >= 0 && column < series_.image.columns) {
                    caught_[j] += light;
                }
            }
        }
        with_simd([&](auto simd) {
            gain_ = patch_gain_kernel<simd>;
            apply_ = patch_apply_kernel<simd>;
        });
    }

    /// Sets the means to the background alone.
    void clear() {
        spread(series_.background, mean_);
        for (float& mean : mean_) mean = std::max(mean, kFloor);
    }

    /// Returns what the change would add to the log-likelihood.
    double gain(Change change) {
        double sum = 0;
        each_patch(change, [&](const Patch& patch, const int* pixels) {
            sum += gain_(patch) - patch.weights[0] * caught_[pixels[0]] - patch.weights[1] * caught_[pixels[1]];
        });
        return sum;
    }

    void apply(Change change) {
        each_patch(change, [&](const Patch& patch, const int*) { apply_(patch); });
    }

private:
    /// Returns where a grid pixel's footprint begins in a frame with its margins.
    Box corner(int pixel) const {
        return series_.sliding ? Box{pixel / series_.grid.columns, pixel % series_.grid.columns} : Box{};
    }

    /// Copies packed frames into those with margins.
    void spread(const float* from, std::vector<float>& to) const {
        for (int t = 0; t < series_.frames; ++t) {
            for (int row = 0; row < series_.image.rows; ++row, from += series_.image.columns) {
                std::copy_n(from, series_.image.columns,
                            &to[t * area_ + (row + series_.overhang.rows) * stride_ + series_.overhang.columns]);
            }
        }
    }

    /// Calls visit(patch, pixels) for each frame of the change. A missing pixel is replaced by the other, with no
    /// weight.
    template <class Visit>
    void each_patch(Change change, Visit&& visit) {
        const int pixels[] = {change.gains == kNoPixel ? change.loses : change.gains,
                              change.loses == kNoPixel ? change.gains : change.loses};
        const Box at[] = {corner(pixels[0]), corner(pixels[1])};
        const int top = std::min(at[0].rows, at[1].rows);
        const int left = std::min(at[0].columns, at[1].columns);
        const Box size{series_.footprint.rows + std::abs(at[0].rows - at[1].rows),
                       series_.footprint.columns + std::abs(at[0].columns - at[1].columns)};
        Patch patch{.counts = nullptr,
                    .mean = nullptr,
                    .stride = stride_,
                    .size = size,
                    .footprints = {},
                    .footprint_stride = table_stride_,
                    .weights = {},
                    .floor = kFloor};
        for (int i = 0; i < 2; ++i) {
            patch.footprints[i] = &table_[(series_.sliding ? 0 : pixels[i]) * table_area_ + kReach + left -
                                          at[i].columns + (kReach + top - at[i].rows) * table_stride_];
        }
        for (std::ptrdiff_t t = change.first; t <= change.last; ++t) {
            const std::ptrdiff_t first = t * area_ + top * stride_ + left;
            const double* brightness = series_.brightness + t * series_.grid.pixels();
            patch.counts = &counts_[first];
            patch.mean = &mean_[first];
            patch.weights[0] = change.gains == kNoPixel ? 0 : float(brightness[change.gains]);
            patch.weights[1] = change.loses == kNoPixel ? 0 : -float(brightness[change.loses]);
            visit(patch, pixels);
        }
    }

    const BleachingSeries& series_;
    std::ptrdiff_t stride_, area_, table_stride_, table_area_;
    std::vector<float> counts_, mean_;
    std::vector<float> table_;    ///< the footprints, with dark margins as wide as a move
    std::vector<double> caught_;  ///< the share of each pixel's light that falls on the image
    float (*gain_)(const Patch&) = nullptr;
    void (*apply_)(const Patch&) = nullptr;
};

class Sampler {
public:
    Sampler(const BleachingSeries& series, const Chain& chain)
        : grid_(series.grid),
          frame_count_(series.frames),
          frames_(series),
          random_(chain.seed),
          prior_(chain.prior),
          prior_sums_(grid_.pixels()),
          endings_(std::size_t(frame_count_) * grid_.pixels()),
          residents_(grid_.pixels()) {
        std::partial_sum(prior_, prior_ + grid_.pixels(), prior_sums_.begin());
        for (std::ptrdiff_t j = 0; j < grid_.pixels(); ++j) {
            double alive = 1;
            for (std::ptrdiff_t t = 0; t < frame_count_; ++t) {
                const double survival = t + 1 < frame_count_ ? series.survival[t * grid_.pixels() + j] : 0;
                endings_[j * frame_count_ + t] = alive * (1 - survival);
                alive *= survival;
            }
        }
    }

    /// Sums the means anew, which sheds their rounding errors.
    void refresh() {
        frames_.clear();
        for (const LiveEmitter& emitter : emitters_) frames_.apply({emitter.pixel, kNoPixel, 0, emitter.last});
    }

    /// Proposes one move, under the likelihood raised to `exponent`.
    void step(double exponent) {
        exponent_ = exponent;
        const int draw = below(100);
        if (draw < kBirthsEnd) return birth();
        if (emitters_.empty()) return;
        const int chosen = below(int(emitters_.size()));
        if (draw < kDeathsEnd) return death(chosen);
        if (draw < kAgeingEnd) return age(chosen);
        if (draw < kWalksEnd) return walk(chosen);
        swap(chosen);
    }

    /// Counts the emitters of each pixel, and adds them to `endings` by last frame.
    void record(std::uint16_t* counts, float* endings) const {
        for (int j = 0; j < grid_.pixels(); ++j) {
            if (residents_[j].size() > UINT16_MAX) throw std::invalid_argument("a pixel holds over 65535 emitters");
            counts[j] = std::uint16_t(residents_[j].size());
        }
        for (const LiveEmitter& emitter : emitters_)
            ++endings[std::ptrdiff_t(emitter.last) * grid_.pixels() + emitter.pixel];
    }

private:
    struct LiveEmitter {
        int pixel, last;
    };

    // Where each kind of move ends among 100 draws; the rest are swaps. The odds of births and deaths assume that
    // those two have equal shares. The other shares affect only how fast the chain mixes.
    static constexpr int kBirthsEnd = 10;
    static constexpr int kDeathsEnd = 2 * kBirthsEnd;
    static constexpr int kAgeingEnd = 35;
    static constexpr int kWalksEnd = 55;

    // The standard distributions give other numbers with each library, and these do not.
    double uniform() { return double(random_() >> 11) * 0x1p-53; }
    int below(int n) { return int((random_() >> 32) * n >> 32); }

    /// Returns the prior chance that an emitter of this pixel lives until the frame `last`, and no longer.
    double ending(int pixel, int last) const { return endings_[std::ptrdiff_t(pixel) * frame_count_ + last]; }

    /// Makes the change with probability min(1, odds times the tempered likelihood ratio).
    bool accept(Change change, double odds) {
        if (!(uniform() < odds * std::exp(exponent_ * frames_.gain(change)))) return false;
        frames_.apply(change);
        return true;
    }

    void birth() {
        const double total = prior_sums_.back();
        LiveEmitter emitter{int(std::ranges::lower_bound(prior_sums_, uniform() * total) - prior_sums_.begin()), 0};
        double rest = uniform();
        while (emitter.last + 1 < frame_count_) {
            rest -= ending(emitter.pixel, emitter.last);
            if (!(rest >= 0)) break;
            ++emitter.last;
        }
        if (!accept({emitter.pixel, kNoPixel, 0, emitter.last}, total / double(emitters_.size() + 1))) return;
        residents_[emitter.pixel].push_back(int(emitters_.size()));
        emitters_.push_back(emitter);
    }

    void death(int chosen) {
        const LiveEmitter emitter = emitters_[chosen];
        if (!accept({kNoPixel, emitter.pixel, 0, emitter.last}, double(emitters_.size()) / prior_sums_.back())) return;
        std::erase(residents_[emitter.pixel], chosen);
        std::ranges::replace(residents_[emitters_.back().pixel], int(emitters_.size()) - 1, chosen);
        emitters_[chosen] = emitters_.back();
        emitters_.pop_back();
    }

    void age(int chosen) {
        LiveEmitter& emitter = emitters_[chosen];
        int shift = below(2 * kReach) - kReach;
        if (shift >= 0) ++shift;  // any within the reach but 0
        const int last = emitter.last + shift;
        if (last < 0 || last >= frame_count_) return;
        const Change change = shift < 0 ? Change{kNoPixel, emitter.pixel, last + 1, emitter.last}
                                        : Change{emitter.pixel, kNoPixel, emitter.last + 1, last};
        if (accept(change, ending(emitter.pixel, last) / ending(emitter.pixel, emitter.last))) emitter.last = last;
    }

    void walk(int chosen) {
        LiveEmitter& emitter = emitters_[chosen];
        const int direction = (below(8) + 5) % 9;  // any of 3 x 3 but the middle
        const int row = emitter.pixel / grid_.columns + direction / 3 - 1;
        const int column = emitter.pixel % grid_.columns + direction % 3 - 1;
        if (row < 0 || row >= grid_.rows || column < 0 || column >= grid_.columns) return;
        const int to = row * grid_.columns + column;
        const double odds =
            prior_[to] * ending(to, emitter.last) / (prior_[emitter.pixel] * ending(emitter.pixel, emitter.last));
        if (!accept({to, emitter.pixel, 0, emitter.last}, odds)) return;
        std::erase(residents_[emitter.pixel], chosen);
        emitter.pixel = to;
        residents_[to].push_back(chosen);
    }

    /// Exchanges the lifetimes of two emitters near each other. That moves neither, so the way back is as likely to be
    /// proposed.
    void swap(int chosen) {
        LiveEmitter* a = &emitters_[chosen];
        const int row = a->pixel / grid_.columns;
        const int column = a->pixel % grid_.columns;
        near_.clear();
        for (int r = std::max(row - kReach, 0); r <= std::min(row + kReach, grid_.rows - 1); ++r) {
            for (int c = std::max(column - kReach, 0); c <= std::min(column + kReach, grid_.columns - 1); ++c) {
                const int pixel = r * grid_.columns + c;
                if (pixel != a->pixel && !residents_[pixel].empty()) near_.push_back(pixel);
            }
        }
        if (near_.empty()) return;
        const std::vector<int>& others = residents_[near_[below(int(near_.size()))]];
        LiveEmitter* b = &emitters_[others[below(int(others.size()))]];
        if (a->last > b->last) std::swap(a, b);
        const double odds = ending(a->pixel, b->last) / ending(a->pixel, a->last) *
                            (ending(b->pixel, a->last) / ending(b->pixel, b->last));
        if (accept({a->pixel, b->pixel, a->last + 1, b->last}, odds)) std::swap(a->last, b->last);
    }

    Box grid_;
    int frame_count_;
    Frames frames_;
    std::mt19937_64 random_;
    const double* prior_;
    std::vector<double> prior_sums_, endings_;
    std::vector<LiveEmitter> emitters_;
    std::vector<std::vector<int>> residents_;  ///< for each pixel, its emitters' indices
    std::vector<int> near_;                    ///< room for the occupied pixels around a swap
    double exponent_ = 1;
};

/// Returns the likelihood's exponent at a move. It rises geometrically to 1, so that the chain does not freeze in the
/// first arrangement that fits, and it gets there before the half of the moves that is recorded.
double tempering(std::int64_t move, std::int64_t moves) {
    constexpr double kFirstExponent = 0.01;
    constexpr double kTemperedShare = 0.4;
    return std::pow(kFirstExponent, std::max(1 - double(move) / (kTemperedShare * double(moves)), 0.0));
}

}  // namespace

void sample_bleaching(const BleachingSeries& series, const Chain& chain) {
    const auto fits = [&](int Box::* side) {
        const int covered = series.footprint.*side + (series.sliding ? series.grid.*side - 1 : 0);
        return series.overhang.*side >= 0 && covered == series.image.*side + 2 * series.overhang.*side;
    };
    if (!fits(&Box::rows) || !fits(&Box::columns) || chain.samples < 1 || series.frames < 1) {
        throw std::invalid_argument("the footprints must cover the image and its overhang, and no more");
    }
    constexpr int kRoundsPerRefresh = 8;    // a refresh redraws every emitter
    constexpr int kMovesPerExponent = 256;  // spares a call of pow in most moves
    constexpr int kMovesPerReport = 65536;
    const std::ptrdiff_t pixels = series.grid.pixels();
    const std::ptrdiff_t size = series.frames * pixels;
    const std::int64_t rounds = 2 * std::int64_t(chain.samples);
    const std::int64_t moves_per_round = (chain.moves + rounds - 1) / rounds;
    std::fill_n(chain.mean, size, 0.0f);
    Sampler sampler(series, chain);
    for (std::int64_t round = 0; round < rounds; ++round) {
        if (round % kRoundsPerRefresh == 0) sampler.refresh();
        const std::int64_t first = round * moves_per_round;
        double exponent = 0;
        for (std::int64_t move = first; move < first + moves_per_round; ++move) {
            if (move == first || move % kMovesPerExponent == 0) exponent = tempering(move, rounds * moves_per_round);
            if (move % kMovesPerReport == 0 && chain.progress) chain.progress(move);
            sampler.step(exponent);
        }
        if (round >= chain.samples) sampler.record(chain.drawn + (round - chain.samples) * pixels, chain.mean);
    }
    // The emitters were counted by their last frame. Those alive in a frame are those that end in it or later.
    for (std::ptrdiff_t i = size - pixels - 1; i >= 0; --i) chain.mean[i] += chain.mean[i + pixels];
    for (std::ptrdiff_t i = 0; i < size; ++i) chain.mean[i] /= float(chain.samples);
}

}  // namespace punctum
