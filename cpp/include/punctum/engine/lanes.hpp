// A float32 scalar that holds one spot, or one pixel, per SIMD lane. It offers the operations of scalar.hpp.
//
// The type lives in a namespace named after the instruction set of the translation unit. Templates instantiated on it
// therefore get distinct symbols, and the linker cannot hand AVX-512 code to an older processor.
#pragma once

#include <Eigen/Core>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "punctum/engine/scalar.hpp"
#include "punctum/simd.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
#define PUNCTUM_ISA avx512
#elif defined(__AVX2__)
#define PUNCTUM_ISA avx2
#else
#define PUNCTUM_ISA baseline
#endif

namespace punctum {
namespace PUNCTUM_ISA {

inline constexpr Simd kSimd = Simd::PUNCTUM_ISA;
inline constexpr int kLanes = kSimd == Simd::avx512 ? 16 : kSimd == Simd::avx2 ? 8 : 4;
using Floats = float __attribute__((vector_size(4 * kLanes)));
using Ints = std::int32_t __attribute__((vector_size(4 * kLanes)));

/// The result of a comparison: all bits are set in the lanes where it holds.
struct LaneMask {
    Ints bits{};
    friend LaneMask operator&&(LaneMask a, LaneMask b) { return {a.bits & b.bits}; }
    friend LaneMask operator||(LaneMask a, LaneMask b) { return {a.bits | b.bits}; }
    friend LaneMask operator!(LaneMask a) { return {~a.bits}; }
};

/// An index into a table, for each lane.
struct LaneIndex {
    Ints value;
};

/// kLanes floats that act as one number. A plain number converts to the same value in every lane.
struct Lanes {
    Floats value;

    Lanes() = default;
    Lanes(Floats from) : value(from) {}
    template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
    Lanes(Number from) : value(float(from) - Floats{}) {}

    static Lanes load(const float* from) {
        Lanes result;
        __builtin_memcpy(&result.value, from, sizeof(Floats));
        return result;
    }
    void store(float* to) const { __builtin_memcpy(to, &value, sizeof(Floats)); }

    friend Lanes operator+(Lanes a, Lanes b) { return a.value + b.value; }
    friend Lanes operator-(Lanes a, Lanes b) { return a.value - b.value; }
    friend Lanes operator*(Lanes a, Lanes b) { return a.value * b.value; }
    friend Lanes operator/(Lanes a, Lanes b) { return a.value / b.value; }
    friend Lanes operator-(Lanes a) { return -a.value; }
    Lanes& operator+=(Lanes b) { return *this = *this + b; }
    Lanes& operator-=(Lanes b) { return *this = *this - b; }
    Lanes& operator*=(Lanes b) { return *this = *this * b; }
    friend LaneMask operator<(Lanes a, Lanes b) { return {a.value < b.value}; }
    friend LaneMask operator<=(Lanes a, Lanes b) { return {a.value <= b.value}; }
    friend LaneMask operator>(Lanes a, Lanes b) { return {a.value > b.value}; }
    friend LaneMask operator>=(Lanes a, Lanes b) { return {a.value >= b.value}; }
    friend LaneMask operator==(Lanes a, Lanes b) { return {a.value == b.value}; }
};

/// Bit i is set where lane i is.
inline unsigned to_bits(LaneMask mask) {
#if defined(__AVX512F__)
    return _mm512_movepi32_mask(__m512i(mask.bits));
#elif defined(__AVX2__)
    return _mm256_movemask_ps(__m256(mask.bits));
#elif defined(__x86_64__)
    return _mm_movemask_ps(__m128(mask.bits));
#else
    const Ints bits = mask.bits & Ints{1, 2, 4, 8};
    return bits[0] | bits[1] | bits[2] | bits[3];
#endif
}

// The layout of a float32, for the functions that work on its bits.
inline constexpr int kMantissaBits = 23;
inline constexpr int kExponentBias = 127;
inline constexpr int kExponentUnit = 1 << kMantissaBits;
inline constexpr int kAllButSign = 0x7fffffff;

inline bool any(LaneMask mask) { return to_bits(mask) != 0; }
inline int count(LaneMask mask) { return __builtin_popcount(to_bits(mask)); }
inline bool lane(LaneMask mask, int index) { return mask.bits[index]; }
inline float lane(const Lanes& a, int index) { return a.value[index]; }
inline void set_lane(Lanes& a, int index, float to) { a.value[index] = to; }
inline Lanes select(LaneMask mask, Lanes yes, Lanes no) { return mask.bits ? yes.value : no.value; }
inline Lanes abs(Lanes a) { return Floats(Ints(a.value) & kAllButSign); }

#if defined(__AVX512F__)
inline constexpr __mmask16 kAll = 0xffff;  // The unmasked forms make GCC 12 warn inside its own header.
inline Lanes max(Lanes a, Lanes b) { return _mm512_maskz_max_ps(kAll, a.value, b.value); }
inline Lanes min(Lanes a, Lanes b) { return _mm512_maskz_min_ps(kAll, a.value, b.value); }
inline Lanes rough_reciprocal(Lanes a) { return _mm512_maskz_rcp14_ps(kAll, a.value); }
inline Lanes reciprocal(Lanes a) {
    const Lanes r = rough_reciprocal(a);
    return r + r * (1 - a * r);  // one step of Newton's method
}
#else
inline Lanes max(Lanes a, Lanes b) { return a.value > b.value ? a.value : b.value; }
inline Lanes min(Lanes a, Lanes b) { return a.value < b.value ? a.value : b.value; }
inline Lanes rough_reciprocal(Lanes a) { return 1 / a; }
inline Lanes reciprocal(Lanes a) { return 1 / a; }
#endif

inline Lanes sqrt(Lanes a) {
    for (int i = 0; i < kLanes; ++i) a.value[i] = __builtin_sqrtf(a.value[i]);
    return a;
}

/// Adding kRounder to a number below kRoundable leaves the nearest integer in the low bits of the sum.
inline constexpr float kRoundable = 1 << 22;
inline constexpr float kRounder = 3 << 22;

inline Lanes round(Lanes a) { return select(abs(a) < kRoundable, (a + kRounder) - kRounder, a); }

/// The argument must be at most 88. The result stops falling at exp(-80), before it would be subnormal.
inline Lanes exp(Lanes a) {
    constexpr float kLowestArgument = -80;
    constexpr float kLog2OfE = 1.44269504f;
    // A polynomial gives 2^f for the fraction f, and the whole part of the power is added to its exponent's bits.
    const Lanes power = max(a, kLowestArgument) * kLog2OfE;
    const Lanes whole = power + kRounder;
    const Lanes f = power - (whole - kRounder);
    const Lanes fraction =
        1.00000007f +
        f * (0.693146967f + f * (0.240221195f + f * (0.0555071331f + f * (0.00967555108f + f * 0.00132764905f))));
    return Floats(Ints(fraction.value) + (Ints(whole.value) << kMantissaBits));
}

inline void sin_cos(Lanes a, Lanes& sine, Lanes& cosine) {
    // Whole half-turns are taken off the angle. Pi comes in two parts, so that the first product is exact.
    constexpr float kOneOverPi = 0.318309886f;
    constexpr float kPiHigh = 3.140625f;
    constexpr float kPiLow = 9.67653590e-4f;
    const Lanes whole = a * kOneOverPi + kRounder;
    const Lanes halves = whole - kRounder;
    const Lanes r = (a - halves * kPiHigh) - halves * kPiLow;
    const Lanes r2 = r * r;
    // These become the Taylor series of sin(r) / r and of cos(r).
    Lanes odd = 1;
    Lanes even = 1;
#pragma GCC unroll 6
    for (int n = 12; n > 0; n -= 2) {
        odd = 1 - odd * (r2 * (1.f / (n * (n + 1))));
        even = 1 - even * (r2 * (1.f / (n * (n - 1))));
    }
    const Ints sign = Ints(whole.value) << 31;  // an odd number of half-turns flips both signs
    sine = Floats(Ints((r * odd).value) ^ sign);
    cosine = Floats(Ints(even.value) ^ sign);
}

inline Lanes log_ratio(Lanes a, Lanes b) {
    constexpr float kLn2 = 0.69314718f;
    // Scale b by the power of two that brings it nearest to a; the rest is 2 atanh((a - b) / (a + b)).
    const Ints power = (Ints(a.value) - Ints(b.value) + kExponentUnit / 2) & ~(kExponentUnit - 1);
    const Lanes near = Floats(Ints(b.value) + power);
    const Lanes s = (a - near) * reciprocal(a + near);
    const Lanes s2 = s * s;
    return Lanes(__builtin_convertvector(power, Floats)) * (kLn2 / kExponentUnit) +
           s * (2 + s2 * (0.6666673f + s2 * (0.39985f + s2 * 0.2976f)));
}

/// A minimax fit: the relative error is 5e-7 near 0 and at most 2e-5 out to u = 9.
inline Lanes normal_tail(Lanes u, Lanes bell) {
    const Lanes t = reciprocal(1 + 0.29f * u);
    return bell * t *
           (0.117243028f +
            t * (0.0979563459f + t * (0.187321648f + t * (-0.103728854f + t * (0.291790961f - t * 0.0905829106f)))));
}

inline LaneIndex octave(Lanes a, int lowest) {
    const Lanes first = Floats(Ints{} + ((kExponentBias + lowest) << kMantissaBits));
    const Lanes last = first * (1 << (kOctaves - 1));
    return {(Ints(min(max(a, first), last).value) - Ints(first.value)) >> kMantissaBits};
}

inline Lanes lookup(const float (&table)[kOctaves], LaneIndex index) {
#if defined(__AVX512F__)
    return _mm512_maskz_permutexvar_ps(kAll, __m512i(index.value), _mm512_loadu_ps(table));
#elif defined(__AVX2__)
    const Floats low = _mm256_permutevar8x32_ps(_mm256_loadu_ps(table), __m256i(index.value));
    const Floats high = _mm256_permutevar8x32_ps(_mm256_loadu_ps(table + 8), __m256i(index.value));
    return index.value > 7 ? high : low;
#else
    return Floats{table[index.value[0]], table[index.value[1]], table[index.value[2]], table[index.value[3]]};
#endif
}

/// Interleaves the lower (`Half` = 0) or upper halves of a and b.
template <int Half, int... I>
Floats zip(Floats a, Floats b, std::integer_sequence<int, I...>) {
    return __builtin_shufflevector(a, b, (I / 2 + I % 2 * kLanes + Half * kLanes / 2)...);
}

/// Turns kLanes rows of kLanes floats, `stride` apart, so that row i ends up in lane i of `to[0..kLanes)`.
inline void transpose(const float* from, std::ptrdiff_t stride, Lanes* to) {
    Floats rows[kLanes], next[kLanes];
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) rows[i] = Lanes::load(from + i * stride).value;
#pragma GCC unroll 4
    for (int round = 1; round < kLanes; round *= 2) {
#pragma GCC unroll 8
        for (int i = 0; i < kLanes / 2; ++i) {
            next[2 * i] = zip<0>(rows[i], rows[i + kLanes / 2], std::make_integer_sequence<int, kLanes>());
            next[2 * i + 1] = zip<1>(rows[i], rows[i + kLanes / 2], std::make_integer_sequence<int, kLanes>());
        }
#pragma GCC unroll 16
        for (int i = 0; i < kLanes; ++i) rows[i] = next[i];
    }
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) to[i] = rows[i];
}

}  // namespace PUNCTUM_ISA

using PUNCTUM_ISA::Lanes;
template <>
inline constexpr int kWidth<Lanes> = PUNCTUM_ISA::kLanes;

}  // namespace punctum

template <>
struct Eigen::NumTraits<punctum::Lanes> : Eigen::NumTraits<float> {
    using Real = punctum::Lanes;
    using NonInteger = punctum::Lanes;
    using Literal = punctum::Lanes;
    using Nested = punctum::Lanes;
};
