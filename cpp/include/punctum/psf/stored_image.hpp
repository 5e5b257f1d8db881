// The image of a model that computes all its pixels before they are visited.
#pragma once

#include "punctum/engine/model.hpp"

namespace punctum {

/// Plane kPhotons holds the image of one photon, and plane p that image's derivative by parameter p.
template <class T, int N>
struct StoredImage {
    using Scalar = T;
    static constexpr int kCount = N;

    const T* planes;
    std::ptrdiff_t pixels;
    T photons, background;

    template <class Visit>
    void for_each(Visit&& visit) const {
        for (int pixel = 0; pixel < pixels; ++pixel) {
            Vector<T, N> gradient;
            PUNCTUM_UNROLL for (int p = 0; p < N - 1; ++p) {
                gradient[p] = p == kPhotons ? planes[p * pixels + pixel] : photons * planes[p * pixels + pixel];
            }
            gradient[N - 1] = T(1);
            visit(pixel, background + photons * gradient[kPhotons], gradient);
        }
    }
};

}  // namespace punctum
