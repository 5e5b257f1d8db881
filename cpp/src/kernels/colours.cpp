#include "kernels/colours.hpp"

#include "kernels/totals.hpp"

namespace punctum::colours {
namespace {

constexpr int kStep = kWidth<Lanes>;
constexpr float kOverTwoPi = 0.159154943f;

/// A normal density over its peak. It stops falling at ten standard deviations, so that products do not underflow.
Lanes bell(Lanes chi_square) { return exp(-0.5f * min(chi_square, 100)); }

Lanes log(Lanes value) { return log_ratio(max(value, 1e-30f), Lanes(1)); }

/// One vector of a batch's rows, against each dye.
struct Memberships {
    Lanes weight, variance;
    Lanes miss[kMostDyes], precision[kMostDyes];
    Lanes probability[kMostDyes];  // 0 beyond the last row
    Lanes density;                 // of the whole mixture

    Memberships(const Batch& batch, int first)
        : weight(Lanes::load(batch.weights + first)),
          variance(Lanes::load(batch.variances + first)),
          density(batch.floor) {
        for (int k = 0; k < batch.count; ++k) {
            const Dye& dye = batch.dyes[k];
            miss[k] = Lanes::load(batch.ratios + first) - dye.ratio;
            precision[k] = reciprocal(variance + dye.spread * dye.spread);
            probability[k] = dye.share * sqrt(kOverTwoPi * precision[k]) * bell(chi_square(k));
            density += probability[k];
        }
        const Lanes scale = weight / density;
        for (int k = 0; k < batch.count; ++k) probability[k] *= scale;
    }

    Lanes chi_square(int k) const { return miss[k] * miss[k] * precision[k]; }
};

}  // namespace

template <Simd>
[[gnu::flatten]] void sums_kernel(const Batch& batch, Fit& fit, DyeSums* sums) {
    Lanes log_likelihood = 0, doubt = 0;
    struct {
        Lanes rows = 0, weight = 0, miss = 0, spread_weight = 0, spread_miss = 0, excess = 0;
    } own[kMostDyes];
    for (int first = 0; first < batch.size; first += kStep) {
        const Memberships rows(batch, first);
        Lanes of_any = 0;
        for (int k = 0; k < batch.count; ++k) {
            const Lanes weight = rows.probability[k] * rows.precision[k];
            const Lanes spread_weight = weight * rows.precision[k];
            own[k].rows += rows.probability[k];
            own[k].weight += weight;
            own[k].miss += weight * rows.miss[k];
            own[k].spread_weight += spread_weight;
            own[k].spread_miss += spread_weight * rows.miss[k];
            own[k].excess += spread_weight * (rows.miss[k] * rows.miss[k] - rows.variance);
            of_any += rows.probability[k];
            doubt -= rows.probability[k] * log(rows.probability[k]);
        }
        doubt += of_any * log(of_any);
        log_likelihood += rows.weight * log(rows.density);
    }
    fit.log_likelihood += total(log_likelihood);
    fit.doubt += total(doubt);
    for (int k = 0; k < batch.count; ++k) {
        sums[k].rows += total(own[k].rows);
        sums[k].weight += total(own[k].weight);
        sums[k].miss += total(own[k].miss);
        sums[k].spread_weight += total(own[k].spread_weight);
        sums[k].spread_miss += total(own[k].spread_miss);
        sums[k].excess += total(own[k].excess);
    }
}

template <Simd>
[[gnu::flatten]] void peaks_kernel(const Batch& batch, const double* places, int place_count, const double* shares,
                                   int share_count, double* gains) {
    const int vectors = (batch.size + kStep - 1) / kStep;
    Lanes precision[Batch::kRoom / kStep];
    Lanes height[Batch::kRoom / kStep];  // of a peak at each row, over the mixture's density there
    Lanes rise[Batch::kRoom / kStep];
    for (int i = 0; i < vectors; ++i) {
        const Memberships rows(batch, i * kStep);
        precision[i] = reciprocal(rows.variance);
        height[i] = sqrt(kOverTwoPi * precision[i]) / rows.density;
    }
    for (int place = 0; place < place_count; ++place) {
        for (int i = 0; i < vectors; ++i) {
            const Lanes miss = Lanes::load(batch.ratios + i * kStep) - places[place];
            rise[i] = Lanes::load(batch.weights + i * kStep) * (height[i] * bell(miss * miss * precision[i]) - 1);
        }
        for (int share = 0; share < share_count; ++share) {
            Lanes gain = 0;
            for (int i = 0; i < vectors; ++i) gain += log(1 + shares[share] * rise[i]);
            gains[place * share_count + share] += total(gain);
        }
    }
}

template <Simd>
[[gnu::flatten]] void judge_kernel(const Batch& batch, float confidence, float farthest, std::int8_t* verdicts,
                                   double* confusion) {
    Lanes sums[kMostDyes][kMostDyes + 1] = {};
    for (int first = 0; first < batch.size; first += kStep) {
        const Memberships rows(batch, first);
        Lanes verdict = batch.count;
        for (int k = 0; k < batch.count; ++k) {
            verdict = select(rows.probability[k] > confidence && rows.chi_square(k) <= farthest * farthest, k, verdict);
        }
        for (int given = 0; given <= batch.count; ++given) {
            for (int k = 0; k < batch.count; ++k) sums[k][given] += select(verdict == given, rows.probability[k], 0);
        }
        for (int i = 0; i < kStep && first + i < batch.size; ++i) verdicts[first + i] = std::int8_t(lane(verdict, i));
    }
    for (int k = 0; k < batch.count; ++k) {
        for (int given = 0; given <= batch.count; ++given)
            confusion[k * (batch.count + 1) + given] += total(sums[k][given]);
    }
}

template void sums_kernel<PUNCTUM_ISA::kSimd>(const Batch&, Fit&, DyeSums*);
template void peaks_kernel<PUNCTUM_ISA::kSimd>(const Batch&, const double*, int, const double*, int, double*);
template void judge_kernel<PUNCTUM_ISA::kSimd>(const Batch&, float, float, std::int8_t*, double*);

}  // namespace punctum::colours
