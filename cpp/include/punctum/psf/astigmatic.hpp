// The Gaussian behind a cylindrical lens: its two widths are functions of z.
#pragma once

#include "punctum/psf/depth.hpp"
#include "punctum/psf/gaussian.hpp"
#include "punctum/psf/stored_image.hpp"

namespace punctum {

/// The width along one axis against z. sigma^2 is a polynomial in (z - focus) / depth, lowest power first.
struct DefocusCurve {
    double focus, depth;
    int terms;
    const double* variance;  ///< must outlive the curve

    /// The width, with `blur` added to its square, and its derivative by z.
    template <class T>
    void evaluate(const T& z, T& sigma, T& slope, double blur = 0) const {
        const T u = (z - T(focus)) * T(1 / depth);
        constexpr double kLeastVariance =
            1e-4;  // a polynomial may turn negative outside the range that it was fitted to
        T square(0), by_u(0);
        for (int k = terms - 1; k >= 0; --k) {
            by_u = by_u * u + square;
            square = square * u + T(variance[k]);
        }
        sigma = sqrt(max(square, T(kLeastVariance)) + T(blur));
        slope = T(0.5 / depth) * by_u / sigma;
    }
};

/// The width map (see gaussian.hpp) whose one parameter is z.
struct AstigmaticWidths {
    static constexpr int kCount = 1;
    DefocusCurve x, y;

    template <class T>
    struct Local {
        T sigma_x, sigma_y, slope_x, slope_y;
        T chain(const T& by_x, const T& by_y, int) const { return slope_x * by_x + slope_y * by_y; }
    };

    template <class T>
    Local<T> at(const T* own) const {
        Local<T> local;
        x.evaluate(own[0], local.sigma_x, local.slope_x);
        y.evaluate(own[0], local.sigma_y, local.slope_y);
        return local;
    }
};

/// An astigmatic Gaussian with its axes along x and y.
struct Astigmatic : Gaussian<AstigmaticWidths> {
    Depth depth;

    Astigmatic(const DefocusCurve& x, const DefocusCurve& y, Depth range) : Gaussian{{x, y}}, depth(range) {}
    float width() const { return depth.sigma; }
    ShapeParameter shape(int, Box) const { return depth.parameter(); }
};

/// An astigmatic Gaussian with its axes turned from x towards y, which is not separable. Four points a pixel of a
/// slightly wider Gaussian match the pixel's moments to the fifth order: they are within 2e-5 of the peak if sigma is a
/// pixel, and 1e-3 at half that.
struct TurnedAstigmatic {
    static constexpr int kZ = kShape;
    static constexpr int kCount = kShape + 2;
    DefocusCurve x, y;
    Depth depth;
    double cosine, sine;

    float width() const { return depth.sigma; }
    ShapeParameter shape(int, Box) const { return depth.parameter(); }
    std::ptrdiff_t scratch_size(Box box) const { return std::ptrdiff_t(kCount - 1) * box.pixels(); }

    template <class T>
    [[gnu::noinline, gnu::flatten]] StoredImage<T, kCount> at(const Vector<T, kCount>& theta, Box box,
                                                              T* planes) const {
        constexpr double kOffset = 0.25406637407730737;  // the points' distance along each axis; kOffset^4 = 1 / 240
        constexpr double kBlur = 1.0 / 12 - kOffset * kOffset;  // the part of a pixel's variance that the points lack
        constexpr double kOneOverTwoPi = 0.15915494309189535;
        T sigma_p, sigma_q, slope_p, slope_q;
        x.evaluate(theta[kZ], sigma_p, slope_p, kBlur);
        y.evaluate(theta[kZ], sigma_q, slope_q, kBlur);
        // p and q run along the two axes, in their own widths.
        const T per_p = 1 / sigma_p;
        const T per_q = 1 / sigma_q;
        const T height = T(0.25 * kOneOverTwoPi) * per_p * per_q;
        const T px = T(cosine) * per_p;
        const T py = T(sine) * per_p;
        const T qx = T(-sine) * per_q;
        const T qy = T(cosine) * per_q;
        const T grow_p = slope_p * per_p;
        const T grow_q = slope_q * per_q;
        T point_p[4], point_q[4];
        for (int k = 0; k < 4; ++k) {
            const T dx(k % 2 ? kOffset : -kOffset);
            const T dy(k / 2 ? kOffset : -kOffset);
            point_p[k] = px * dx + py * dy;
            point_q[k] = qx * dx + qy * dy;
        }
        const std::ptrdiff_t pixels = box.pixels();
        T* to = planes;
        for (int row = 0; row < box.rows; ++row) {
            const T dy = T(row + 0.5f) - theta[kY];
            for (int column = 0; column < box.columns; ++column, ++to) {
                const T dx = T(column + 0.5f) - theta[kX];
                const T mid_p = px * dx + py * dy;
                const T mid_q = qx * dx + qy * dy;
                T sum(0), by_p(0), by_q(0), spread(0);
                PUNCTUM_UNROLL for (int k = 0; k < 4; ++k) {
                    const T p = mid_p + point_p[k];
                    const T q = mid_q + point_q[k];
                    const T p2 = p * p;
                    const T q2 = q * q;
                    const T bell = exp(T(-0.5) * (p2 + q2));
                    sum += bell;
                    by_p += bell * p;
                    by_q += bell * q;
                    spread += bell * (grow_p * p2 + grow_q * q2);
                }
                to[kX * pixels] = height * (px * by_p + qx * by_q);
                to[kY * pixels] = height * (py * by_p + qy * by_q);
                to[kPhotons * pixels] = height * sum;
                to[kZ * pixels] = height * (spread - (grow_p + grow_q) * sum);
            }
        }
        return {planes, pixels, theta[kPhotons], theta[kCount - 1]};
    }
};

}  // namespace punctum
