// What a model is. It holds the physics and knows nothing of the solver, the noise, threads or Python.
// Lengths are in pixels, and pixel (row, column) covers [column, column + 1) x [row, row + 1).
//
// A model is a plain struct with
//   kCount                     its number of parameters: x, y, photons, any of its own, and background last
//   width()                    the standard deviation of a Gaussian that resembles it
//   shape(p, box)              the start and limits of its own parameter p
//   scratch_size(box)          how many scalars `at` needs
//   at(theta, box, scratch)    its image, which stays valid until the scratch is used again
//
// An image has `for_each(visit)`, which calls visit(pixel, mean, gradient) in row order. It may also have `sum(term)`,
// a faster way to the result of `accumulate` below.
#pragma once

#include "punctum/engine/linear.hpp"
#include "punctum/stack.hpp"

namespace punctum {

/// The places of the parameters. A model's own begin at kShape.
enum : int { kX, kY, kPhotons, kShape };
/// The bits of x and y in a mask of parameters.
inline constexpr FreeMask kPositionMask = 1u << kX | 1u << kY;
/// The place of the background, which is always last.
template <class Model>
inline constexpr int kBackground = Model::kCount - 1;

template <class Model, class T>
using Parameters = Vector<T, Model::kCount>;

/// The start and limits of one of a model's own parameters.
struct ShapeParameter {
    float start, lower, upper;
    float longest_step;
    bool is_even = false;  ///< the image is even in it: `lower` stands for zero, and a fit may rest there

    /// Whether a fit has run into an end of the range.
    template <class T>
    Mask<T> is_at_limit(const T& value) const {
        constexpr float kMarginInSteps = 1e-3f;  // a clamped step ends at the limit only to within rounding
        const float margin = kMarginInSteps * longest_step;
        return (is_even ? Mask<T>{} : value < T(lower + margin)) || value > T(upper - margin);
    }
};

/// What a noise law makes of one pixel: its Fisher weight, and its score divided by that weight.
template <class T>
struct Term {
    T weight, residual;
};

/// The normal equations of an image, given `term(pixel, mean)`, which is called once a pixel in row order.
template <class Image, class TermOf>
auto accumulate(const Image& image, TermOf&& term) {
    if constexpr (requires { image.sum(term); }) {
        return image.sum(term);
    } else {
        using T = typename Image::Scalar;
        Normal<T, Image::kCount> normal;
        image.for_each([&](int pixel, const T& mean, const Vector<T, Image::kCount>& gradient) {
            const Term<T> at = term(pixel, mean);
            normal.score += gradient * (at.weight * at.residual);
            add_outer(normal.fisher, at.weight, gradient);
        });
        return normal;
    }
}

/// The normal equations of an image under a noise law.
template <class Image, class Law>
auto normal_equations(const Image& image, const Law& law, bool with_scores = true) {
    if constexpr (requires { law.terms(image); }) {
        return accumulate(image, law.terms(image, with_scores));
    } else {
        return accumulate(image, law);
    }
}

}  // namespace punctum
