// The pixel-integrated Gaussian. Every variant is the same separable kernel with another map from its own parameters
// to the two widths.
#pragma once

#include "punctum/engine/model.hpp"

namespace punctum {

/// One axis of a Gaussian: the mass in a pixel, and its derivatives by the centre and by the width.
enum AxisProfile { kMass, kByCentre, kByWidth };

/// Fills `out[pixel][profile]` with the first `Profiles` profiles.
template <int Profiles, class T>
void integrate_axis(const T& centre, const T& sigma, int pixels, T (*out)[Profiles]) {
    constexpr double kOneOverRootTwoPi = 0.3989422804014327;
    const T inverse = reciprocal(sigma);
    const T height = T(kOneOverRootTwoPi) * inverse;
    // The distribution function is kept as a step plus a signed tail, so that neither tail cancels against 1.
    T edge(0), last_step(0), last_tail(0), last_density(0), last_moment(0);
    for (int i = 0; i <= pixels; ++i, edge += T(1)) {
        const T u = (edge - centre) * inverse;
        const T bell = exp(T(-0.5) * u * u);
        const T outer_mass = normal_tail(abs(u), bell);
        const T step = select(u < 0, T(0), T(1));
        const T tail = select(u < 0, outer_mass, -outer_mass);
        const T density = height * bell;
        const T moment = density * u;
        if (i > 0) {
            out[i - 1][kMass] = (step - last_step) + (tail - last_tail);
            out[i - 1][kByCentre] = last_density - density;
            if constexpr (Profiles > kByWidth) out[i - 1][kByWidth] = last_moment - moment;
        }
        last_step = step;
        last_tail = tail;
        last_density = density;
        last_moment = moment;
    }
}

/// A width map turns its own parameters into `sigma_x`, `sigma_y` and `chain(by_x, by_y, k)`, which takes derivatives
/// by the two widths to the derivative by its own parameter k.
///
/// Here `Count` of the widths are parameters: none, one for both axes, or two.
template <int Count>
struct PlainWidths {
    static constexpr int kCount = Count;
    double sigma_x, sigma_y;

    template <class T>
    struct Local {
        T sigma_x, sigma_y;
        T chain(const T& by_x, const T& by_y, int k) const {
            if constexpr (Count == 1) return by_x + by_y;
            return k == kX ? by_x : by_y;
        }
    };

    template <class T>
    Local<T> at(const T* own) const {
        if constexpr (Count == 0) return {T(sigma_x), T(sigma_y)};
        return {own[0], own[Count == 2]};
    }
    float width() const { return float(sigma_x + sigma_y) / 2; }
    ShapeParameter shape(int k, Box box) const {
        constexpr float kNarrowest = 0.15f;  // pixels; a narrower spot lies within one pixel, which hides its width
        constexpr float kStepShare = 0.3f;   // the image stays nearly linear over such a change of width
        const float start = float(k == kX ? sigma_x : sigma_y);
        return {start, kNarrowest, float(box.rows > box.columns ? box.rows : box.columns), kStepShare * start};
    }
};

/// The image of a Gaussian, held as its profiles along x and y.
template <class T, class Widths>
class GaussianImage {
public:
    using Scalar = T;
    static constexpr int kCount = kShape + Widths::kCount + 1;
    static constexpr int kProfiles = Widths::kCount ? 3 : 2;

    GaussianImage(const Widths& widths, const Vector<T, kCount>& theta, Box box, T* scratch)
        : widths_(widths.at(theta.data() + kShape)),
          theta_(theta),
          box_(box),
          x_(reinterpret_cast<Axis>(scratch)),
          y_(x_ + box.columns) {
        integrate_axis(theta[kX], widths_.sigma_x, box.columns, x_);
        integrate_axis(theta[kY], widths_.sigma_y, box.rows, y_);
    }

    template <class Visit>
    void for_each(Visit&& visit) const {
        for (int row = 0, pixel = 0; row < box_.rows; ++row) {
            const T height = theta_[kPhotons] * y_[row][kMass];
            T down[kPlain];
            PUNCTUM_UNROLL for (int p = 0; p < kPlain; ++p) down[p] = scale(p) * y_[row][kAlongY[p]];
            for (int column = 0; column < box_.columns; ++column, ++pixel) {
                const T* x = x_[column];
                visit(pixel, theta_[kCount - 1] + height * x[kMass],
                      to_model([&](int p) { return p == kPlain ? T(1) : down[p] * x[kAlongX[p]]; }));
            }
        }
    }

    /// Sums each row against the x profiles alone, and brings in the y profiles once a row.
    template <class TermOf>
    Normal<T, kCount> sum(TermOf&& term) const {
        T fisher[kPlain + 1][kPlain + 1]{}, score[kPlain + 1]{};
        for (int row = 0, pixel = 0; row < box_.rows; ++row) {
            const T* y = y_[row];
            const T height = theta_[kPhotons] * y[kMass];
            T weights[kProfiles]{}, scores[kProfiles]{}, pairs[kProfiles][kProfiles]{};
            for (int column = 0; column < box_.columns; ++column, ++pixel) {
                const T* x = x_[column];
                const Term<T> at = term(pixel, theta_[kCount - 1] + height * x[kMass]);
                fisher[kPlain][kPlain] += at.weight;
                score[kPlain] += at.weight * at.residual;
                PUNCTUM_UNROLL for (int a = 0; a < kProfiles; ++a) {
                    const T weighted = at.weight * x[a];
                    weights[a] += weighted;
                    scores[a] += weighted * at.residual;
                    PUNCTUM_UNROLL for (int b = 0; b <= a; ++b) pairs[a][b] += weighted * x[b];
                }
            }
            PUNCTUM_UNROLL for (int p = 0; p < kPlain; ++p) {
                score[p] += y[kAlongY[p]] * scores[kAlongX[p]];
                fisher[kPlain][p] += y[kAlongY[p]] * weights[kAlongX[p]];
                PUNCTUM_UNROLL for (int q = 0; q <= p; ++q) {
                    fisher[p][q] += y[kAlongY[p]] * y[kAlongY[q]] * symmetric(pairs, kAlongX[p], kAlongX[q]);
                }
            }
        }
        Normal<T, kCount> normal;
        normal.score = to_model([&](int p) { return scale(p) * score[p]; });
        Vector<T, kCount> half[kPlain + 1];
        PUNCTUM_UNROLL for (int p = 0; p <= kPlain; ++p) {
            half[p] = to_model([&](int q) { return scale(p) * scale(q) * symmetric(fisher, p, q); });
        }
        PUNCTUM_UNROLL for (int i = 0; i < kCount; ++i) {
            const Vector<T, kCount> line = to_model([&](int p) { return half[p][i]; });
            PUNCTUM_UNROLL for (int j = 0; j <= i; ++j) normal.fisher(i, j) = line[j];
        }
        return normal;
    }

private:
    using Axis = T (*)[kProfiles];

    // The plain parameters are x, y, photons and, if any is free, both widths. The derivative by each is one x profile
    // times one y profile times `scale`. Index kPlain stands for the background.
    static constexpr int kPlain = Widths::kCount ? 5 : 3;
    static constexpr AxisProfile kAlongX[] = {kByCentre, kMass, kMass, kByWidth, kMass};
    static constexpr AxisProfile kAlongY[] = {kMass, kByCentre, kMass, kMass, kByWidth};

    T scale(int p) const { return p == kPhotons || p == kPlain ? T(1) : theta_[kPhotons]; }

    template <int N>
    static const T& symmetric(const T (&lower)[N][N], int i, int j) {
        return lower[i < j ? j : i][i < j ? i : j];
    }

    /// Turns derivatives by the plain parameters into derivatives by the model's.
    template <class Plain>
    Vector<T, kCount> to_model(Plain&& plain) const {
        Vector<T, kCount> result;
        PUNCTUM_UNROLL for (int p = 0; p < kShape; ++p) result[p] = plain(p);
        PUNCTUM_UNROLL for (int k = 0; k < Widths::kCount; ++k) {
            result[kShape + k] = widths_.chain(plain(kShape + kX), plain(kShape + kY), k);
        }
        result[kCount - 1] = plain(kPlain);
        return result;
    }

    typename Widths::template Local<T> widths_;
    Vector<T, kCount> theta_;
    Box box_;
    Axis x_, y_;
};

/// The Gaussian model whose own parameters are those of a width map.
template <class Widths>
struct Gaussian {
    static constexpr int kCount = GaussianImage<double, Widths>::kCount;
    Widths widths;

    float width() const { return widths.width(); }
    ShapeParameter shape(int p, Box box) const { return widths.shape(p - kShape, box); }
    int scratch_size(Box box) const { return 3 * (box.rows + box.columns); }

    template <class T>
    GaussianImage<T, Widths> at(const Vector<T, kCount>& theta, Box box, T* scratch) const {
        return {widths, theta, box, scratch};
    }
};

using FixedGaussian = Gaussian<PlainWidths<0>>;
using RoundGaussian = Gaussian<PlainWidths<1>>;
using EllipticalGaussian = Gaussian<PlainWidths<2>>;

}  // namespace punctum
