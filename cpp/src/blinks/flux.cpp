// A robust regression of the blinks' fluxes on their places.
#include "blinks/flux.hpp"

#include "blinks/statistics.hpp"
#include "blinks/sweep.hpp"

namespace punctum::blinks {
namespace {

constexpr float kAssumedFlicker = 0.5f;
constexpr float kLeastSpread = 0.1f;  // photons are measured no better in a crowd
constexpr float kUsualTerm = 0.5f;    // how much a term may change the logarithm between a tile's centre and its edge
constexpr float kOutlierSpreads = 2;  // a flux that is so far off weighs half
constexpr int kReweightings = 3;

}  // namespace

FluxLaw::FluxLaw(const Canvas& canvas, const Molecules& assumed) : canvas_(canvas), assumed_(assumed) {}

/// Each coordinate runs from -1 to 1.
FluxLaw::Terms FluxLaw::terms_at(const Shared& place) const {
    const auto scaled = [&](int p) {
        const SharedRange& range = canvas_.range(p);
        return (2 * place[p] - range.lowest - range.highest) / (range.highest - range.lowest);
    };
    const float x = scaled(kX);
    const float y = scaled(kY);
    const float z = canvas_.has_z() ? scaled(kZ) : 0;
    return {1, x, y, z, x * x, y * y, z * z, x * y};
}

float FluxLaw::at(const Shared& place) const {
    const Terms terms = terms_at(place);
    return std::inner_product(terms.begin(), terms.end(), coefficients_.begin(), 0.0f);
}

/// Only the frames within a blink show a molecule's whole flux.
void FluxLaw::learn(std::span<const Blink* const> blinks) {
    std::vector<Flux> fluxes;
    std::vector<float> logarithms;
    for (const Blink* blink : blinks) {
        if (blink->length() < 3) continue;
        std::vector<float> within(blink->photons.begin() + 1, blink->photons.end() - 1);
        const float photons = median_of(within);
        if (!(photons > 0)) continue;
        fluxes.push_back({blink->shared, std::log(photons)});
        logarithms.push_back(std::log(photons));
    }
    coefficients_ = {weighed(median_of(logarithms), fluxes.size(), std::log(assumed_.photons))};
    measure_spread(fluxes);
    for (int round = 0; round < kReweightings && std::ssize(fluxes) > 2 * kTerms; ++round) {
        regress(fluxes);
        measure_spread(fluxes);
    }
    learn_flicker(blinks);
}

void FluxLaw::measure_spread(std::span<const Flux> fluxes) {
    std::vector<float> squares;
    for (const Flux& flux : fluxes) squares.push_back(std::pow(flux.logarithm - at(flux.place), 2.0f));
    const float shown = std::sqrt(median_of(squares) / kMedianOfSquare);
    spread_ = std::max(weighed(shown, fluxes.size(), assumed_.photon_spread), kLeastSpread);
}

void FluxLaw::regress(std::span<const Flux> fluxes) {
    float entries[Bordered::floats(kTerms)]{};
    const Bordered sum{entries, kTerms};
    for (const Flux& flux : fluxes) {
        const Terms terms = terms_at(flux.place);
        const float miss = (flux.logarithm - at(flux.place)) / kOutlierSpreads;
        const float weight = 1 / (spread_ * spread_ + miss * miss);
        for (int i = 0; i < kTerms; ++i) {
            for (int j = 0; j < kTerms; ++j) sum(i, j) += weight * terms[i] * terms[j];
            sum.add_score(i, weight * terms[i] * flux.logarithm);
        }
    }
    for (int i = 1; i < kTerms; ++i) sum(i, i) += 1 / (kUsualTerm * kUsualTerm);
    for (int i = 0; i < kTerms; ++i) sum.sweep(i, kTinyPivot);
    for (int i = 0; i < kTerms; ++i) coefficients_[i] = sum.score(i);
}

void FluxLaw::learn_flicker(std::span<const Blink* const> blinks) {
    std::vector<float> squares;
    for (const Blink* blink : blinks) {
        for (int i = 2; i + 1 < blink->length(); ++i) {
            const float ratio = blink->photons[i] / blink->photons[i - 1];
            if (ratio > 0 && std::isfinite(ratio)) squares.push_back(std::log(ratio) * std::log(ratio) / 2);
        }
    }
    const float shown = std::sqrt(median_of(squares) / kMedianOfSquare);
    flicker_ = std::clamp(weighed(shown, squares.size(), kAssumedFlicker), kLeastSpread, spread_);
}

}  // namespace punctum::blinks
