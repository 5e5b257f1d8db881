// The operations that models, laws and the solver may use on their scalar, for plain `float` and `double`.
// lanes.hpp has the same set for a scalar that holds one spot per SIMD lane, so generic code never branches on a value:
// it selects, and asks `any` only to skip work that no lane needs.
#pragma once

#include <cmath>
#include <concepts>

namespace punctum {

/// Stands for zero in a divisor or under a logarithm. Its product with a count is not yet subnormal in float32.
inline constexpr float kTinyPositive = 1e-20f;

/// From this many standard deviations on, the normal tail counts as zero. The lanes' `exp` stops falling soon after.
inline constexpr int kNoTailBeyond = 12;

/// Caps an exponent, so that the product of two such powers is still finite in float32.
inline constexpr int kLargestExponent = 40;

/// The number of spots held by one value of the scalar.
template <class T>
inline constexpr int kWidth = 1;

/// The result of comparing two scalars.
template <class T>
using Mask = decltype(T() < T());

inline bool any(bool mask) { return mask; }
inline int count(bool mask) { return mask; }
inline bool lane(bool mask, int) { return mask; }

// clang-format off
template <std::floating_point T> T lane(T value, int) { return value; }
template <std::floating_point T> void set_lane(T& value, int, double to) { value = T(to); }
template <std::floating_point T> T select(bool mask, T yes, T no) { return mask ? yes : no; }
/// Like the processor's own, `max` and `min` return `b` when either is NaN.
template <std::floating_point T> T max(T a, T b) { return a > b ? a : b; }
template <std::floating_point T> T min(T a, T b) { return a < b ? a : b; }
template <std::floating_point T> T abs(T a) { return std::fabs(a); }
template <std::floating_point T> T sqrt(T a) { return std::sqrt(a); }
template <std::floating_point T> T round(T a) { return std::nearbyint(a); }
template <std::floating_point T> T exp(T a) { return std::exp(a); }
template <std::floating_point T> void sin_cos(T a, T& sine, T& cosine) {
    sine = std::sin(a);
    cosine = std::cos(a);
}
template <std::floating_point T> T reciprocal(T a) { return 1 / a; }
/// Good to four digits: enough for a weight, which moves no estimate's mean.
template <std::floating_point T> T rough_reciprocal(T a) { return 1 / a; }
/// ln(a / b) for positive a and b, to full relative precision when they are close.
template <std::floating_point T> T log_ratio(T a, T b) { return 2 * a > b ? std::log1p((a - b) / b) : std::log(a / b); }
/// The standard normal's mass above u >= 0, given `bell` = exp(-u^2 / 2).
template <std::floating_point T> T normal_tail(T u, T /*bell*/) { return std::erfc(u * T(0.7071067811865476)) / 2; }
// clang-format on

/// The number of entries in a table for `lookup`, which one AVX-512 register holds.
inline constexpr int kOctaves = 16;

/// Which of the kOctaves octaves from 2^`lowest` holds `a`; the first and last take all that lies beyond them.
template <std::floating_point T>
int octave(T a, int lowest) {
    return a > 0 ? int(min(max(std::logb(a) - lowest, T(0)), T(kOctaves - 1))) : 0;
}
inline float lookup(const float (&table)[kOctaves], int index) { return table[index]; }

template <class T>
T clamp(const T& value, const T& lower, const T& upper) {
    return min(max(value, lower), upper);
}

}  // namespace punctum
