// The camera's own law: Poisson convolved with read noise, behind a multiplication register if the excess is above 1.
#pragma once

#include "punctum/noise/emccd.hpp"
#include "punctum/noise/poisson_gaussian.hpp"
#include "punctum/noise/readings.hpp"

namespace punctum {

template <class T>
class ExactLaw {
public:
    Readings<T> data;
    T dispersion = T(1);

    /// Each pixel has a Term of two scalars, and an EmccdPixel of four.
    static std::ptrdiff_t scratch_size(Box box) { return 6 * std::ptrdiff_t(box.pixels()); }

    [[gnu::noinline, gnu::flatten]] ExactLaw(const Readings<T>& readings, const ExactTables& tables, T* scratch)
        : data(readings),
          tables_(tables),
          terms_(reinterpret_cast<Term<T>*>(scratch)),
          multiplied_(reinterpret_cast<EmccdPixel<T>*>(terms_ + data.box.pixels())) {
        if (tables.excess > 1) {
            for (int i = 0; i < data.box.pixels(); ++i) multiplied_[i] = {data.photons[i], noise(i)};
        }
    }

    /// Takes the whole image first. The pixels' long chains of arithmetic then overlap, and are compiled once.
    template <class Image>
    auto terms(const Image& image, bool with_scores = true) const {
        image.for_each([&](int pixel, const T& mean, const auto&) { terms_[pixel].weight = mean; });
        convert_means(with_scores);
        return [this](int pixel, const T&) { return terms_[pixel]; };
    }

    T lowest_background(const T& background, const T& bound) const {
        constexpr float kSlackPerSquaredShift = 0.02f;  // read noise keeps the weights finite, so zero may be reached
        return max(
            T(kLeastBackgroundKept) * background - T(kSlackPerSquaredShift) * data.least_shift * data.least_shift,
            max(bound, T(0)));
    }

    template <class Image, int N>
    Matrix<T, N> covariance(const Image&, const Ldlt<T, N>& factor) const {
        return factor.inverse();
    }

private:
    /// A pixel's read variance. An unusable pixel gets a small one, which keeps it on the quick paths.
    T noise(int pixel) const {
        constexpr float kStandInVariance = 0.01f;
        return select(data.is_usable(pixel), data.excess * data.shift[pixel], T(kStandInVariance));
    }

    /// Turns the means, which wait in the terms' weights, into terms. Their residuals hold the values in between.
    [[gnu::noinline, gnu::flatten]] void convert_means(bool with_scores) const {
        const auto for_each_pixel = [&](auto&& visit) {
            for (int i = 0; i < data.box.pixels(); ++i) visit(i, terms_[i].weight + T(kLeastShift), terms_[i].residual);
        };
        if (!with_scores) {
            for_each_pixel([&](int, const T&, T& score) { score = T(0); });
        } else if (tables_.excess > 1) {
            for_each_pixel([&](int i, const T& mean, T& score) { score = multiplied_[i].score(mean); });
            for_each_pixel([&](int i, const T& mean, T& score) {
                const Mask<T> is_noisy = noise(i) > T(EmccdPixel<T>::kHighestVariance);
                if (any(is_noisy)) {
                    score = select(is_noisy, noisy_emccd_score(data.photons[i], mean, noise(i), tables_), score);
                }
            });
        } else {
            for_each_pixel(
                [&](int i, const T& mean, T& count) { count = likeliest_count(data.photons[i], mean, noise(i)); });
            for_each_pixel([&](int i, const T& mean, T& count) {
                count = poisson_gaussian_score(data.photons[i], mean, noise(i), count);
            });
        }
        for_each_pixel([&](int i, const T& mean, T& score) {
            const T variance = tables_.variance(mean, noise(i));
            terms_[i] = {select(data.is_usable(i), rough_reciprocal(variance), T(0)),
                         select(data.is_usable(i), score * variance, T(0))};
        });
    }

    const ExactTables& tables_;
    Term<T>* terms_;
    EmccdPixel<T>* multiplied_;
};

}  // namespace punctum
