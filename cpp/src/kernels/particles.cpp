#include "kernels/particles.hpp"

#include "punctum/engine/lanes.hpp"

namespace punctum::particles {

template <Simd>
[[gnu::flatten]] void stamp_kernel(const float* stamp, Box size, float value, float* to, std::ptrdiff_t stride) {
    for (int row = 0; row < size.rows; ++row, stamp += size.columns, to += stride) {
        for (int x = 0; x < size.columns; x += kWidth<Lanes>) {
            (Lanes::load(to + x) + value * Lanes::load(stamp + x)).store(to + x);
        }
    }
}

template <Simd>
[[gnu::flatten]] void corner_odds_kernel(const ArcBlock& block, int corners, float lobe, float* odds) {
    constexpr float kTurn = 6.28318531f;
    constexpr float kFar = -12.5f;  // the exponent at five sds, beyond which the density is nothing
    for (int first = 0; first < block.size; first += kWidth<Lanes>) {
        const Lanes variance = Lanes::load(block.variance + first);
        const Lanes scale = Lanes::load(block.odds + first) / (2 * sqrt(kTurn * variance));
        const Lanes sharpness = -0.5f / variance;
        const auto density = [&](Lanes miss) {
            const Lanes exponent = sharpness * miss * miss;
            return select(exponent > kFar, exp(exponent), 0);
        };
        for (int k = 0; k < corners; ++k) {
            const Lanes offset = Lanes::load(block.offset + first) - k;
            (scale * (density(offset - lobe) + density(offset + lobe))).store(odds + k * ArcBlock::kRoom + first);
        }
    }
}

template void stamp_kernel<PUNCTUM_ISA::kSimd>(const float*, Box, float, float*, std::ptrdiff_t);
template void corner_odds_kernel<PUNCTUM_ISA::kSimd>(const ArcBlock&, int, float, float*);

}  // namespace punctum::particles
