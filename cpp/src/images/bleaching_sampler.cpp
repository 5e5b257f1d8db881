// Metropolis-Hastings over a list of emitters, each with a pixel and the last frame in which it shines.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <stdexcept>

#include "kernels/deconvolution.hpp"
#include "punctum/bleaching.hpp"

namespace punctum {
namespace {

constexpr int kReach = 3;        // of a swap, in pixels, and of a change of lifetime, in frames
constexpr float kFloor = 1e-3f;  // photons in a pixel: above the rounding that a mean gathers between two refreshes

/// In the frames from `first` to `last`, pixel `gains` has one emitter more and `loses` one fewer. -1 is no pixel.
struct Change {
    int gains, loses, first, last;
};

/// The frames and their means, with margins without counts so that no footprint needs clipping.
class Frames {
public:
    explicit Frames(const BleachingSeries& series)
        : s_(series),
          stride_(s_.image.columns + 2 * s_.overhang.columns + kPatchSlack),
          area_(stride_ * (s_.image.rows + 2 * s_.overhang.rows)),
          table_stride_(s_.footprint.columns + 2 * kReach + kPatchSlack),
          table_area_(table_stride_ * (s_.footprint.rows + 2 * kReach)),
          counts_(area_ * s_.frames),
          mean_(counts_.size(), 1),
          table_(table_area_ * (s_.sliding ? 1 : s_.grid.pixels())),
          caught_(s_.grid.pixels()) {
        spread(s_.counts, counts_);
        for (int j = 0; j < s_.grid.pixels(); ++j) {
            const int own = s_.sliding ? 0 : j;
            const auto [top, left] = corner(j);
            for (int i = 0; i < s_.footprint.pixels(); ++i) {
                const int r = i / s_.footprint.columns, c = i % s_.footprint.columns;
                const float light = s_.footprints[std::ptrdiff_t(own) * s_.footprint.pixels() + i];
                table_[own * table_area_ + (r + kReach) * table_stride_ + c + kReach] = light;
                const unsigned row = top + r - s_.overhang.rows, column = left + c - s_.overhang.columns;
                if (row < unsigned(s_.image.rows) && column < unsigned(s_.image.columns)) caught_[j] += light;
            }
        }
        with_simd([&](auto simd) { gain_ = patch_gain_kernel<simd>, apply_ = patch_apply_kernel<simd>; });
    }

    void clear() {
        spread(s_.background, mean_);
        for (float& mean : mean_) mean = std::max(mean, kFloor);
    }

    /// Of the log-likelihood.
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
    Box corner(int pixel) const { return s_.sliding ? Box{pixel / s_.grid.columns, pixel % s_.grid.columns} : Box{}; }

    void spread(const float* from, std::vector<float>& to) const {
        for (int t = 0; t < s_.frames; ++t) {
            for (int row = 0; row < s_.image.rows; ++row, from += s_.image.columns) {
                std::copy_n(from, s_.image.columns,
                            &to[t * area_ + (row + s_.overhang.rows) * stride_ + s_.overhang.columns]);
            }
        }
    }

    template <class Visit>
    void each_patch(Change change, Visit&& visit) {
        const int pixels[] = {change.gains < 0 ? change.loses : change.gains,
                              change.loses < 0 ? change.gains : change.loses};
        const Box at[] = {corner(pixels[0]), corner(pixels[1])};
        const int top = std::min(at[0].rows, at[1].rows), left = std::min(at[0].columns, at[1].columns);
        const Box size{s_.footprint.rows + std::abs(at[0].rows - at[1].rows),
                       s_.footprint.columns + std::abs(at[0].columns - at[1].columns)};
        Patch patch{nullptr, nullptr, stride_, size, {}, table_stride_, {}, kFloor};
        for (int i = 0; i < 2; ++i) {
            patch.footprints[i] = &table_[(s_.sliding ? 0 : pixels[i]) * table_area_ + kReach + left - at[i].columns +
                                          (kReach + top - at[i].rows) * table_stride_];
        }
        for (std::ptrdiff_t t = change.first; t <= change.last; ++t) {
            const std::ptrdiff_t first = t * area_ + top * stride_ + left;
            const double* brightness = s_.brightness + t * s_.grid.pixels();
            patch.counts = &counts_[first], patch.mean = &mean_[first];
            patch.weights[0] = change.gains < 0 ? 0 : float(brightness[change.gains]);
            patch.weights[1] = change.loses < 0 ? 0 : -float(brightness[change.loses]);
            visit(patch, pixels);
        }
    }

    const BleachingSeries& s_;
    std::ptrdiff_t stride_, area_, table_stride_, table_area_;
    std::vector<float> counts_, mean_, table_;
    std::vector<double> caught_;  ///< the share of each pixel's light that falls on the image
    float (*gain_)(const Patch&) = nullptr;
    void (*apply_)(const Patch&) = nullptr;
};

class Sampler {
public:
    Sampler(const BleachingSeries& series, const Chain& chain)
        : grid_(series.grid),
          length_(series.frames),
          frames_(series),
          random_(chain.seed),
          prior_(chain.prior),
          prior_sums_(grid_.pixels()),
          endings_(std::size_t(length_) * grid_.pixels()),
          residents_(grid_.pixels()) {
        std::partial_sum(prior_, prior_ + grid_.pixels(), prior_sums_.begin());
        for (std::ptrdiff_t j = 0; j < grid_.pixels(); ++j) {
            double alive = 1;
            for (std::ptrdiff_t t = 0; t < length_; ++t) {
                const double survival = t + 1 < length_ ? series.survival[t * grid_.pixels() + j] : 0;
                endings_[j * length_ + t] = alive * (1 - survival);
                alive *= survival;
            }
        }
    }

    /// Sums the means anew, which sheds their rounding errors.
    void refresh() {
        frames_.clear();
        for (const Emitter& e : emitters_) frames_.apply({e.pixel, -1, 0, e.last});
    }

    void step(double exponent) {
        exponent_ = exponent;
        const int kind = below(100);
        if (kind < 10) return birth();
        if (emitters_.empty()) return;
        const int chosen = below(int(emitters_.size()));
        kind < 20 ? death(chosen) : kind < 35 ? age(chosen) : kind < 55 ? walk(chosen) : swap(chosen);
    }

    /// Counts the emitters of each pixel, and adds them to `endings` by last frame.
    void record(std::uint16_t* counts, float* endings) const {
        for (int j = 0; j < grid_.pixels(); ++j) {
            if (residents_[j].size() > UINT16_MAX) throw std::invalid_argument("a pixel holds over 65535 emitters");
            counts[j] = std::uint16_t(residents_[j].size());
        }
        for (const Emitter& e : emitters_) ++endings[std::ptrdiff_t(e.last) * grid_.pixels() + e.pixel];
    }

private:
    struct Emitter {
        int pixel, last;
    };

    double uniform() { return double(random_() >> 11) * 0x1p-53; }
    int below(int n) { return int((random_() >> 32) * n >> 32); }
    double ending(int pixel, int last) const { return endings_[std::ptrdiff_t(pixel) * length_ + last]; }

    /// Makes the change with probability min(1, odds times the tempered likelihood ratio).
    bool accept(Change change, double odds) {
        if (!(uniform() < odds * std::exp(exponent_ * frames_.gain(change)))) return false;
        frames_.apply(change);
        return true;
    }

    void birth() {
        const double total = prior_sums_.back();
        Emitter e{int(std::ranges::lower_bound(prior_sums_, uniform() * total) - prior_sums_.begin()), 0};
        for (double rest = uniform(); e.last + 1 < length_ && (rest -= ending(e.pixel, e.last)) >= 0;) ++e.last;
        if (!accept({e.pixel, -1, 0, e.last}, total / double(emitters_.size() + 1))) return;
        residents_[e.pixel].push_back(int(emitters_.size()));
        emitters_.push_back(e);
    }

    void death(int chosen) {
        const Emitter e = emitters_[chosen];
        if (!accept({-1, e.pixel, 0, e.last}, double(emitters_.size()) / prior_sums_.back())) return;
        std::erase(residents_[e.pixel], chosen);
        std::ranges::replace(residents_[emitters_.back().pixel], int(emitters_.size()) - 1, chosen);
        emitters_[chosen] = emitters_.back();
        emitters_.pop_back();
    }

    void age(int chosen) {
        Emitter& e = emitters_[chosen];
        const int shift = below(2 * kReach) - kReach, last = e.last + shift + (shift >= 0);
        if (last < 0 || last >= length_) return;
        const Change change = shift < 0 ? Change{-1, e.pixel, last + 1, e.last} : Change{e.pixel, -1, e.last + 1, last};
        if (accept(change, ending(e.pixel, last) / ending(e.pixel, e.last))) e.last = last;
    }

    void walk(int chosen) {
        Emitter& e = emitters_[chosen];
        const int direction = (below(8) + 5) % 9;  // any of 3 x 3 but the middle
        const int row = e.pixel / grid_.columns + direction / 3 - 1,
                  column = e.pixel % grid_.columns + direction % 3 - 1;
        if (row < 0 || row >= grid_.rows || column < 0 || column >= grid_.columns) return;
        const int to = row * grid_.columns + column;
        const double odds = prior_[to] * ending(to, e.last) / (prior_[e.pixel] * ending(e.pixel, e.last));
        if (!accept({to, e.pixel, 0, e.last}, odds)) return;
        std::erase(residents_[e.pixel], chosen);
        residents_[e.pixel = to].push_back(chosen);
    }

    /// A swap moves no emitter, so the way back is as likely to be proposed.
    void swap(int chosen) {
        Emitter* a = &emitters_[chosen];
        const int row = a->pixel / grid_.columns, column = a->pixel % grid_.columns;
        near_.clear();
        for (int r = std::max(row - kReach, 0); r <= std::min(row + kReach, grid_.rows - 1); ++r) {
            for (int c = std::max(column - kReach, 0); c <= std::min(column + kReach, grid_.columns - 1); ++c) {
                const int pixel = r * grid_.columns + c;
                if (pixel != a->pixel && !residents_[pixel].empty()) near_.push_back(pixel);
            }
        }
        if (near_.empty()) return;
        const std::vector<int>& others = residents_[near_[below(int(near_.size()))]];
        Emitter* b = &emitters_[others[below(int(others.size()))]];
        if (a->last > b->last) std::swap(a, b);
        const double odds = ending(a->pixel, b->last) / ending(a->pixel, a->last) *
                            (ending(b->pixel, a->last) / ending(b->pixel, b->last));
        if (accept({a->pixel, b->pixel, a->last + 1, b->last}, odds)) std::swap(a->last, b->last);
    }

    Box grid_;
    int length_;
    Frames frames_;
    std::mt19937_64 random_;
    const double* prior_;
    std::vector<double> prior_sums_, endings_;
    std::vector<Emitter> emitters_;
    std::vector<std::vector<int>> residents_;
    std::vector<int> near_;
    double exponent_ = 1;
};

}  // namespace

void sample_bleaching(const BleachingSeries& series, const Chain& chain) {
    const auto fits = [&](int Box::* side) {
        const int covered = series.footprint.*side + (series.sliding ? series.grid.*side - 1 : 0);
        return series.overhang.*side >= 0 && covered == series.image.*side + 2 * series.overhang.*side;
    };
    if (!fits(&Box::rows) || !fits(&Box::columns) || chain.samples < 1 || series.frames < 1) {
        throw std::invalid_argument("the footprints must cover the image and its overhang, and no more");
    }
    const std::ptrdiff_t pixels = series.grid.pixels(), size = series.frames * pixels;
    const std::int64_t rounds = 2 * std::int64_t(chain.samples), each = (chain.moves + rounds - 1) / rounds;
    std::fill_n(chain.mean, size, 0.0f);
    Sampler sampler(series, chain);
    for (std::int64_t move = 0, round = 0; round < rounds; ++round) {
        if (round % 8 == 0) sampler.refresh();
        for (double exponent = 0; move < (round + 1) * each; ++move) {
            if (move % 256 == 0 || exponent == 0) {
                exponent = std::pow(0.01, std::max(1 - double(move) / (0.4 * double(rounds * each)), 0.0));
            }
            if (move % 65536 == 0 && chain.progress) chain.progress(move);
            sampler.step(exponent);
        }
        if (round >= chain.samples) sampler.record(chain.drawn + (round - chain.samples) * pixels, chain.mean);
    }
    for (std::ptrdiff_t i = size - pixels - 1; i >= 0; --i) chain.mean[i] += chain.mean[i + pixels];
    for (std::ptrdiff_t i = 0; i < size; ++i) chain.mean[i] /= float(chain.samples);
}

}  // namespace punctum
