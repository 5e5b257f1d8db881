// The score of a Poisson count that a register multiplied before Gaussian read noise was added.
//
// With x the charge over the gain, z = 2 sqrt(mean x) and G the read noise's density, the reading y has the density
//   exp(-mean) [G(y) + mean * integral of exp(-x) G(y - x) 2 I1(z) / z dx],
// and that density plus its derivative by the mean is exp(-mean) * integral of exp(-x) G(y - x) I0(z) dx.
#pragma once

#include "punctum/noise/exact_tables.hpp"

namespace punctum {

/// Adds one node's part of the two integrals. `weight` includes exp(z). The relative error is 4e-5.
template <class T>
void add_bessel_pair(const T& z, const T& weight, T& with_zero, T& with_one) {
    // These polynomials in r = 1 / (1 + z / 4), highest power first, stand for the two Bessel functions over exp(z).
    constexpr int kTerms = 10;
    constexpr float kZero[kTerms] = {5.22903311f,  -22.691272f,  38.1289793f,   -31.516833f,  14.6014208f,
                                     -3.72622446f, 0.621949207f, 0.0464829896f, 0.107000927f, 0.199466668f};
    constexpr float kOne[kTerms] = {-0.563685293f, 4.67983381f,  -12.0755635f, 13.5018463f,  -7.14299172f,
                                    2.33589378f,   -0.16274224f, 0.188143702f, 0.139553545f, 0.0997386413f};
    const T r = reciprocal(1 + T(0.25f) * z);
    const T scale = weight * sqrt(r);
    T zero(kZero[0]);
    T one(kOne[0]);
    for (int i = 1; i < kTerms; ++i) {
        zero = zero * r + T(kZero[i]);
        one = one * r + T(kOne[i]);
    }
    with_zero += scale * zero;
    with_one += scale * r * one;
}

/// exp(-x) G(y - x) is a truncated normal that does not depend on the mean. While the read noise is well below a
/// photon, two nodes that share its first three moments stand in for it.
template <class T>
struct EmccdPixel {
    static constexpr float kHighestVariance = 0.35f * 0.35f;  ///< with more read noise, use noisy_emccd_score
    T dark;                                                   ///< G(y), in the units of the nodes' weights
    T low, high;                                              ///< z over the root of the mean
    T low_weight;

    EmccdPixel(const T& reading, const T& variance) {
        constexpr int kLowestZeta = -4;  // further below zero, the moments of the truncated normal cancel in float32
        constexpr float kOneOverRootTwoPi = 0.39894228f;
        const T noise = sqrt(variance);
        const T per_noise = reciprocal(noise);
        const T zeta = max(reading * per_noise - noise, T(kLowestZeta));
        const T bell = exp(T(-0.5f) * zeta * zeta);
        const T tail = normal_tail(abs(zeta), bell);
        const T hazard = select(zeta > kNoTailBeyond, T(0),
                                T(kOneOverRootTwoPi) * bell * reciprocal(select(zeta < 0, tail, 1 - tail)));
        const T centre = zeta + hazard;
        const T spread = 1 - hazard * centre;
        const T skew = T(0.5f) * hazard * (centre * (centre + hazard) - 1) * reciprocal(spread);
        const T arm = sqrt(skew * skew + spread);
        dark = hazard * per_noise;
        low_weight = T(0.5f) + T(0.5f) * skew * reciprocal(arm);
        low = 2 * sqrt(noise * max(centre + skew - arm, T(0)));
        high = 2 * sqrt(noise * (centre + skew + arm));
    }

    T score(const T& mean) const {
        const T root = sqrt(mean);
        const T z = root * high;
        T with_zero(0), with_one(0);
        add_bessel_pair(z, 1 - low_weight, with_zero, with_one);
        add_bessel_pair(root * low, low_weight * exp(root * low - z), with_zero, with_one);
        return with_zero * reciprocal(dark * exp(-z) + mean * with_one) - 1;
    }
};

/// The score for any read noise, by quadrature over the root of the charge.
template <class T>
T noisy_emccd_score(const T& reading, const T& mean, const T& variance, const ExactTables& tables) {
    const T root = sqrt(mean);
    const T sharpness = T(0.5f) * reciprocal(variance);
    const T spread = 2 * mean + 1;
    const T peak = max(max(mean + (reading - mean) * spread / (spread + variance), reading - variance), T(0));
    constexpr int kReachInSigmas = 5;  // the nodes span the integrand's peak and no more
    const T reach = kReachInSigmas * min(sqrt(variance), sqrt(2 * max(peak, mean)) + 2);
    const T from = sqrt(max(peak - reach, T(0)));
    const T span = sqrt(peak + reach) - from;
    const auto exponent = [&](const T& r) {
        return -(r - root) * (r - root) - (reading - r * r) * (reading - r * r) * sharpness;
    };
    const T highest = exponent(sqrt(peak));
    const auto density = [&](const T& r) { return exp(min(exponent(r) - highest, T(kLargestExponent))); };
    T with_zero(0), with_one(0);
    for (int i = 0; i < ExactTables::kNodes; ++i) {
        const T r = from + span * T(tables.node[i]);
        add_bessel_pair(2 * root * r, 2 * r * span * T(tables.weight[i]) * density(r), with_zero, with_one);
    }
    return with_zero / (density(T(0)) + mean * with_one) - 1;
}

}  // namespace punctum
