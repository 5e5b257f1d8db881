// The law of plain least squares, with unit weights.
// They do not describe the noise, so the errors come from the sandwich formula.
#pragma once

#include "punctum/noise/readings.hpp"

namespace punctum {

template <class T>
struct LeastSquares {
    static constexpr float kLeastLevel = 0.01f;  // photons; an empty box still needs a positive dispersion

    Readings<T> data;
    T dispersion;

    explicit LeastSquares(const Readings<T>& readings)
        : data(readings), dispersion(readings.excess * (max(readings.level, T(kLeastLevel)) + readings.least_shift)) {}

    Term<T> operator()(int pixel, const T& mean) const {
        return {select(data.is_usable(pixel), T(1), T(0)), data.photons[pixel] - mean};
    }

    /// Least squares takes any mean, and a bound at zero would bias it.
    T lowest_background(const T&, const T&) const { return T(-kUnusable); }

    template <class Image, int N>
    Matrix<T, N> covariance(const Image& image, const Ldlt<T, N>& factor) const {
        const Matrix<T, N> bread = factor.inverse();
        const auto variance_of = [&](int pixel, const T& mean) {
            const T variance = data.excess * (max(mean, T(0)) + data.shift[pixel]);
            return Term<T>{select(data.is_usable(pixel), variance, T(0)), T(0)};
        };
        const Matrix<T, N> filling = accumulate(image, variance_of).fisher;
        return product(product(bread, mirrored(filling)), bread);
    }
};

}  // namespace punctum
