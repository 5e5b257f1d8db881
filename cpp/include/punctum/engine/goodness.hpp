// How well a fit describes its box, and whether something simpler than a spot would do.
#pragma once

#include "punctum/noise/deviance_moments.hpp"
#include "punctum/noise/shifted_poisson.hpp"

namespace punctum {

/// The chance that a gamma variable with this mean and variance exceeds `value` (Wilson and Hilferty's cube root).
template <class T>
T gamma_tail(const T& value, const T& mean, const T& variance) {
    const T spread = variance / (9 * mean * mean);
    const T root = exp(log_ratio(max(value, T(kTinyPositive)), mean) * T(1.0 / 3));
    const T z = (root - 1 + spread) / sqrt(spread);
    const T tail = normal_tail(abs(z), exp(T(-0.5f) * z * z));
    return select(z < 0, 1 - tail, select(z > kNoTailBeyond, T(0), tail));
}

/// A pixel that expects fewer counts than this is dim: see `assess`.
inline constexpr float kDimCount = 0.8f;

/// What `assess` finds out about a fit.
template <class T, int N>
struct Assessment {
    Ldlt<T, N> factor;  ///< the factorized Fisher matrix, times the law's dispersion
    T deviance, p_value;
};

/// Compares the deviance with a gamma law that has its mean and variance given the fitted parameters.
///
/// Pixels that expect less than kDimCount enter with a share in proportion to it. At full weight, the rare photon in
/// such a pixel would skew the sum beyond what two moments describe, and at zero background the test would reject 2%
/// of correct fits at the 5% level.
template <class Image, class T>
Assessment<T, Image::kCount> assess(const Image& image, const ShiftedPoisson<T>& law, FreeMask free,
                                    const DevianceMoments& moments) {
    constexpr int N = Image::kCount;
    constexpr float kLeastShare = 0.02f;  // many photons in the dimmest pixel must still fail a fit
    // A gamma law needs a positive mean and variance, which the corrections for fitting could take from a dim box.
    constexpr float kLeastMoment = 0.1f;
    constexpr float kLeastVarianceKept = 0.25f;
    const Readings<T>& data = law.data;
    const T inverse_excess = reciprocal(data.excess);
    const T to_share = inverse_excess / T(kDimCount);
    const auto share_of = [&](int pixel, const T& mean) {
        return clamp((mean + data.shift[pixel]) * to_share, T(kLeastShare), T(1));
    };
    T deviance(0), statistic(0), expected(0), variance(0);
    T dimmest(kUnusable);
    const Normal<T, N> normal = accumulate(image, [&](int pixel, const T& mean) {
        const auto moment = moments.at(mean, data.shift[pixel]);
        const T share = share_of(pixel, mean);
        const T pixel_deviance = law.deviance(pixel, mean);
        deviance += pixel_deviance;
        statistic += share * pixel_deviance;
        dimmest = min(dimmest, mean + data.shift[pixel]);
        expected += share * moment(moments.mean);
        variance += share * share * moment(moments.variance);
        return Term<T>{law(pixel, mean).weight, share * moment(moments.with_count)};
    });
    const auto unusable = moments.at(T(0), T(kUnusable));
    const T left_out = T(data.box.pixels()) - data.usable;
    expected -= left_out * unusable(moments.mean);
    variance -= left_out * unusable(moments.variance);

    const Ldlt<T, N> factor(normal.fisher, free);
    const Vector<T, N> pull = factor.solve(normal.score) * data.excess;
    variance -= normal.score.dot(pull);

    // What fitting takes from the mean and from the variance. Unless some pixels are dim, it is 1 and 2 a parameter.
    const int fitted = __builtin_popcount(free & ((1u << N) - 1));
    T from_mean(fitted);
    T from_variance(2 * fitted);
    const Mask<T> is_dim = dimmest < T(kDimCount) * data.excess;
    if (any(is_dim)) {
        Matrix<T, N> curvature = Matrix<T, N>::Zero();  // the curvature of the statistic's mean in the score
        image.for_each([&](int pixel, const T& mean, const Vector<T, N>& gradient) {
            const T weight = law(pixel, mean).weight;
            const T own = share_of(pixel, mean) * moments.at(mean, data.shift[pixel])(moments.with_square);
            add_outer(curvature, weight * (own - weight * gradient.dot(pull)), gradient);
        });
        const Matrix<T, N> relative = product(factor.inverse(), mirrored(curvature));
        from_mean = select(is_dim, T(0.5f) * relative.trace(), from_mean);
        from_variance = select(is_dim, T(0.5f) * relative.cwiseProduct(relative.transpose()).sum(), from_variance);
    }
    expected = max(expected - from_mean, T(kLeastMoment));
    variance = max(max(variance - from_variance, T(kLeastVarianceKept) * variance), T(kLeastMoment));
    return {factor, deviance * inverse_excess, gamma_tail(statistic * inverse_excess, expected, variance)};
}

/// The score test: how much deviance a sloping background would take from the image `mean(pixel)`.
template <class T, class Mean>
T tilt_gain(const ShiftedPoisson<T>& law, Mean&& mean) {
    const Box box = law.data.box;
    constexpr FreeMask kAllThree = 0b111;
    Normal<T, 3> plane;  // its parameters are a level, and slopes along x and y
    T y(-0.5f * box.rows);
    for (int row = 0, pixel = 0; row < box.rows; ++row, y += T(1)) {
        T x(-0.5f * box.columns);
        T line(0), line_x(0), line_score(0);
        for (int column = 0; column < box.columns; ++column, ++pixel, x += T(1)) {
            const Term<T> at = law(pixel, mean(pixel));
            const T lever = at.weight * x;
            line += at.weight;
            line_x += lever;
            line_score += at.weight * at.residual;
            plane.fisher(1, 1) += lever * x;
            plane.score[1] += lever * at.residual;
        }
        plane.fisher(0, 0) += line;
        plane.fisher(1, 0) += line_x;
        plane.score[0] += line_score;
        plane.fisher(2, 0) += y * line;
        plane.fisher(2, 1) += y * line_x;
        plane.fisher(2, 2) += y * y * line;
        plane.score[2] += y * line_score;
    }
    return plane.score.dot(Ldlt<T, 3>(plane.fisher, kAllThree).solve(plane.score)) / law.dispersion;
}

/// Twice the log-likelihood ratio of the fitted spot against each of two boxes with no spot.
template <class T>
struct Evidence {
    T against_slope;  ///< a tilted background
    T against_spike;  ///< a flat background with one bright pixel
};

/// Compares a fitted spot, whose deviance is given, with the boxes that Evidence names.
template <class T>
Evidence<T> weigh_evidence(const ShiftedPoisson<T>& law, const T& spot_deviance) {
    const Readings<T>& data = law.data;
    T weights(0), weighted(0);
    for (int pixel = 0; pixel < data.box.pixels(); ++pixel) {
        const T weight = law(pixel, max(data.level, T(0))).weight;
        weights += weight;
        weighted += weight * data.photons[pixel];
    }
    constexpr float kDeepestLevel = -0.9f;  // in shifts; the expected count must stay positive
    const T flat = max(weighted / weights, T(kDeepestLevel) * data.least_shift);

    T deviance(0), spike(0);
    for (int pixel = 0; pixel < data.box.pixels(); ++pixel) {
        const T pixel_deviance = law.deviance(pixel, flat);
        deviance += pixel_deviance;
        spike = select(data.photons[pixel] > flat, max(spike, pixel_deviance), spike);
    }
    const T gain = deviance / data.excess - spot_deviance;
    return {gain - tilt_gain(law, [&](int) { return flat; }), gain - spike / data.excess};
}

}  // namespace punctum
