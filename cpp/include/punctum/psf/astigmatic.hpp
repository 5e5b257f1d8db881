// The Gaussian behind a cylindrical lens: its two widths are functions of z.
#pragma once

#include "punctum/psf/gaussian.hpp"

namespace punctum {

/// sigma(z) = sigma0 sqrt(1 + u^2 + a u^3 + b u^4), with u = (z - focus) / depth.
struct DefocusCurve {
    double sigma0, focus, depth, a, b;

    template <class T>
    void evaluate(const T& z, T& sigma, T& slope) const {
        const T u = (z - T(focus)) * T(1 / depth);
        const T root = sqrt(max(1 + u * u * (1 + u * (T(a) + u * T(b))), T(1e-4)));
        sigma = T(sigma0) * root;
        slope = T(sigma0 / depth) * u * (1 + u * (T(1.5 * a) + u * T(2 * b))) / root;
    }
};

struct AstigmaticWidths {
    static constexpr int kCount = 1;
    DefocusCurve x, y;
    float lowest, highest;  ///< the range of z
    float sigma;            ///< the typical width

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
    float width() const { return sigma; }
    ShapeParameter shape(int, Box) const { return {(lowest + highest) / 2, lowest, highest, float(x.depth) / 2}; }
};

using Astigmatic = Gaussian<AstigmaticWidths>;

}  // namespace punctum
