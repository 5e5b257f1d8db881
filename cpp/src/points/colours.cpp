// Expectation and maximization for a mixture of dyes.
#include "kernels/colours.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>

namespace punctum::colours {
namespace {

constexpr double kLeastShare = 1e-6;  // keeps a logarithm finite, and lets a part that is empty come back

/// Calls visit(simd, batch, first) for successive batches, where `first` is the number of the batch's first row.
template <class Visit>
void in_batches(Rows rows, std::span<const Dye> dyes, double floor_width, const Visit& visit) {
    if (rows.ratios.size() != rows.variances.size() || dyes.size() > kMostDyes) {
        throw std::invalid_argument("each ratio needs a variance, and a mixture has eight dyes at most");
    }
    double rest = 1;
    for (const Dye& dye : dyes) rest -= dye.share;
    Batch batch;
    batch.count = int(dyes.size());
    batch.dyes = dyes.data();
    batch.floor = float(std::max(rest, kLeastShare) / floor_width);
    for (std::size_t first = 0; first < rows.ratios.size(); first += Batch::kRoom) {
        batch.size = int(std::min<std::size_t>(Batch::kRoom, rows.ratios.size() - first));
        std::fill(std::copy_n(&rows.ratios[first], batch.size, batch.ratios), std::end(batch.ratios), 0);
        std::fill(std::copy_n(&rows.variances[first], batch.size, batch.variances), std::end(batch.variances), 1);
        std::fill(std::fill_n(batch.weights, batch.size, 1), std::end(batch.weights), 0);
        with_simd([&](auto simd) { visit(simd, batch, first); });
    }
}

/// The variance of a dye's ratio if its odds vary by a small factor, over that factor's variance.
double spread_scale(const Dye& dye) {
    constexpr double kNearestEnd = 0.01;  // a dye that is dark in one channel varies as one with this ratio does
    const double inner = std::clamp(dye.ratio, kNearestEnd, 1 - kNearestEnd);
    return std::pow(inner * (1 - inner), 2);
}

/// A step of maximization. The spreads take one of Fisher scoring, which can reach zero.
void improve(std::span<Dye> dyes, const DyeSums* sums, double rows, bool shares_spread) {
    constexpr double kTiny = 1e-300;
    const auto to_spread = [](double variance) { return std::sqrt(std::max(variance, 0.0)); };
    double shared_excess = 0;
    double shared_weight = kTiny;
    for (Dye& dye : dyes) {
        const DyeSums& own = *sums++;
        const double ratio = std::min(std::max(dye.ratio + own.miss / (own.weight + kTiny), dye.lowest), dye.highest);
        const double move = ratio - dye.ratio;
        const double excess = own.excess - 2 * move * own.spread_miss + move * move * own.spread_weight;
        dye.ratio = ratio;
        dye.share = std::max(own.rows / rows, kLeastShare);
        dye.spread = to_spread(excess / (own.spread_weight + kTiny));
        shared_excess += spread_scale(dye) * excess;
        shared_weight += spread_scale(dye) * spread_scale(dye) * own.spread_weight;
    }
    if (!shares_spread) return;
    for (Dye& dye : dyes) dye.spread = to_spread(spread_scale(dye) * shared_excess / shared_weight);
}

}  // namespace

Fit fit_mixture(Rows rows, std::span<Dye> dyes, double floor_width, bool shares_spread) {
    constexpr int kMostRounds = 200;
    constexpr double kSettled = 0.02;  // a gain of log likelihood in a round, far below the 0.5 of one standard error
    double before = -std::numeric_limits<double>::infinity();
    for (int round = 0;; ++round) {
        Fit fit{};
        DyeSums sums[kMostDyes]{};
        in_batches(rows, dyes, floor_width,
                   [&](auto simd, const Batch& batch, std::size_t) { sums_kernel<simd>(batch, fit, sums); });
        if (std::abs(fit.log_likelihood - before) < kSettled || round == kMostRounds) return fit;
        before = fit.log_likelihood;
        improve(dyes, sums, double(rows.ratios.size()), shares_spread);
    }
}

void gains_of_peaks(Rows rows, std::span<const Dye> dyes, double floor_width, std::span<const double> places,
                    std::span<const double> shares, std::span<double> gains) {
    if (gains.size() != places.size() * shares.size()) throw std::invalid_argument("each peak needs room for its gain");
    std::ranges::fill(gains, 0);
    in_batches(rows, dyes, floor_width, [&](auto simd, const Batch& batch, std::size_t) {
        peaks_kernel<simd>(batch, places.data(), int(places.size()), shares.data(), int(shares.size()), gains.data());
    });
}

void judge_rows(Rows rows, std::span<const Dye> dyes, double floor_width, double confidence, double farthest,
                std::span<std::int8_t> verdicts, std::span<double> confusion) {
    if (verdicts.size() != rows.ratios.size() || confusion.size() != dyes.size() * (dyes.size() + 1)) {
        throw std::invalid_argument("each row needs room for its verdict, and each dye for a sum for each verdict");
    }
    std::ranges::fill(confusion, 0);
    in_batches(rows, dyes, floor_width, [&](auto simd, const Batch& batch, std::size_t first) {
        judge_kernel<simd>(batch, float(confidence), float(farthest), &verdicts[first], confusion.data());
    });
}

}  // namespace punctum::colours
