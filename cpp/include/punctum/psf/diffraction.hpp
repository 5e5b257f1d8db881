// The pixel-integrated Airy and Born-Wolf patterns. With the series C of series.hpp, and X and Y its cosines
// integrated over each column and each row, the image is Y C X^T.
#pragma once

#include <type_traits>

#include "punctum/psf/series.hpp"
#include "punctum/psf/stored_image.hpp"

namespace punctum {

/// out[i][j] = a[i] . b[j] for I rows of a and J rows of b, summed in registers.
template <int I, int J, class A, class B, class T>
void multiply_block(const A* a, const B* b, int length, T* out, std::ptrdiff_t stride) {
    T sums[I][J]{};
    for (int m = 0; m < length; ++m) {
        PUNCTUM_UNROLL for (int i = 0; i < I; ++i) {
            PUNCTUM_UNROLL for (int j = 0; j < J; ++j) sums[i][j] += a[i * length + m] * T(b[j * length + m]);
        }
    }
    PUNCTUM_UNROLL for (int i = 0; i < I; ++i) {
        PUNCTUM_UNROLL for (int j = 0; j < J; ++j) out[i * stride + j] = sums[i][j];
    }
}

/// out = a b^T, where each row of a and b has `length` entries.
template <class T, class B>
[[gnu::noinline]] void multiply(const T* a, int rows, const B* b, int columns, int length, T* out) {
    constexpr int kBlockColumns = kWidth<T> == 16 ? 4 : 3;  // AVX-512 has more registers for the sums
    const auto strip = [&]<int I>(int i) {
        const T* lines = a + i * length;
        T* to = out + std::ptrdiff_t(i) * columns;
        int j = 0;
        for (; j + kBlockColumns <= columns; j += kBlockColumns) {
            multiply_block<I, kBlockColumns>(lines, b + j * length, length, to + j, columns);
        }
        for (; j < columns; ++j) multiply_block<I, 1>(lines, b + j * length, length, to + j, columns);
    };
    // Strips have up to four rows. Five rows go as three and two, since a strip of one is slow.
    int i = 0;
    for (; i + 4 <= rows && rows - i != 5; i += 4) strip.template operator()<4>(i);
    for (; i + 3 <= rows; i += 3) strip.template operator()<3>(i);
    for (; i + 2 <= rows; i += 2) strip.template operator()<2>(i);
    if (i < rows) strip.template operator()<1>(i);
}

/// What the optics contribute to a diffraction pattern.
struct Optics {
    Series series;
    double alpha;          ///< 2 pi NA / wavelength
    double highest_alpha;  ///< for which the series still covers the box
    double phase_per_z;    ///< the defocus phase W at the pupil's edge, for each unit of z
};

/// A diffraction pattern. Its own parameters are z, if `Defocus`, and then alpha, if `Width`. The image is even in z.
template <bool Defocus, bool Width>
struct Diffraction {
    static constexpr int kZ = kShape;
    static constexpr int kAlpha = kShape + Defocus;
    static constexpr int kCount = kShape + Defocus + Width + 1;
    Optics optics;

    float width() const {
        // These are the widths, in units of 1 / alpha, of Gaussians that resemble the patterns.
        constexpr float kFocusedWidth = 1.323f;
        constexpr float kDefocusedWidth = 1.7f;
        return (Defocus ? kDefocusedWidth : kFocusedWidth) / float(optics.alpha);
    }

    ShapeParameter shape(int p, Box) const {
        if (p == kAlpha) {
            // Both are shares of the nominal alpha: wide limits, and a step over which the image stays nearly linear.
            constexpr float kLowestAlpha = 0.1f;
            constexpr float kAlphaStep = 0.25f;
            const float alpha = float(optics.alpha);
            return {alpha, kLowestAlpha * alpha, float(optics.highest_alpha), kAlphaStep * alpha};
        }
        // The image has no slope in z at the focus, so z starts well away from it and never quite gets there.
        constexpr int kStartPhase = 2;
        constexpr float kLowestPhase = 0.03f;
        const float radian = float(1 / optics.phase_per_z);
        const float highest = float(optics.series.highest_phase) * radian;
        const float start = highest > 2 * kStartPhase * radian ? kStartPhase * radian : highest / 2;
        return {
            .start = start, .lower = kLowestPhase * radian, .upper = highest, .longest_step = radian, .is_even = true};
    }

    std::ptrdiff_t scratch_size(Box box) const {
        const std::ptrdiff_t terms = optics.series.terms;
        return std::ptrdiff_t(kCount) * box.pixels() + terms * (3 * box.rows + 4 * box.columns) +
               (Defocus ? 2 * terms * terms + 2 * optics.series.orders : 0);
    }

    template <class T>
    [[gnu::noinline, gnu::flatten]] StoredImage<T, kCount> at(const Vector<T, kCount>& theta, Box box,
                                                              T* scratch) const {
        const int terms = optics.series.terms;
        const std::ptrdiff_t pixels = box.pixels();
        const std::ptrdiff_t wide = box.columns * terms;
        const std::ptrdiff_t tall = box.rows * terms;
        T* x = scratch + kCount * pixels;
        T* y = x + 3 * wide;
        T* across = y + 3 * tall;
        T* c = across + wide;
        const auto plane = [&](int p) { return scratch + p * pixels; };
        const auto multiply_along_x = [&](const T* profile, const auto* coefficients) {
            multiply(profile, box.columns, coefficients, terms, terms, across);
        };
        const auto multiply_along_y = [&](const T* profile, int p) {
            multiply(profile, box.rows, across, box.columns, terms, plane(p));
        };

        T alpha(optics.alpha);
        if constexpr (Width) alpha = theta[kAlpha];
        integrate_axis(theta[kX], alpha, box.columns, x);
        integrate_axis(theta[kY], alpha, box.rows, y);
        const auto* series = [&] {
            if constexpr (Defocus) {
                defocus(theta[kZ], c);
                return c;
            } else {
                return table<T>();
            }
        }();

        multiply_along_x(x, series);
        multiply_along_y(y, kPhotons);
        multiply_along_y(y + tall, kY);
        if constexpr (Width) multiply_along_y(y + 2 * tall, kAlpha);
        multiply_along_x(x + wide, series);
        multiply_along_y(y, kX);
        if constexpr (Defocus) {
            multiply_along_x(x, c + terms * terms);
            multiply_along_y(y, kZ);
        }
        if constexpr (Width) {
            multiply_along_x(x + 2 * wide, series);
            multiply_along_y(y, kCount - 1);
            for (std::ptrdiff_t i = 0; i < pixels; ++i) plane(kAlpha)[i] += plane(kCount - 1)[i];
        }
        // In the dark rings, the series' own error could make a mean negative.
        constexpr double kDarkest = kWidth<T> == 1 ? 1e-12 : 1e-9;  // the lanes have single precision
        const T darkest = T(kDarkest) * alpha * alpha;
        for (std::ptrdiff_t i = 0; i < pixels; ++i) plane(kPhotons)[i] = max(plane(kPhotons)[i], darkest);
        return {scratch, pixels, theta[kPhotons], theta[kCount - 1]};
    }

private:
    template <class T>
    const auto* table() const {
        if constexpr (std::is_same_v<T, double>) {
            return optics.series.doubles;
        } else {
            return optics.series.floats;
        }
    }

    /// Fills out[profile][pixel][m] with the rise of sin(k_m alpha e) over each pixel, where e is the distance from the
    /// centre, and with its derivatives by the centre and by alpha.
    template <class T>
    void integrate_axis(const T& centre, const T& alpha, int pixels, T* out) const {
        const int terms = optics.series.terms;
        const T reach(optics.series.reach);
        const T lowest_frequency(1.0 / terms);
        const std::ptrdiff_t profile = pixels * terms;
        constexpr int kRun = 4;  // pixels at once, whose edges turn independently
        for (int first = 0; first < pixels; first += kRun) {
            T edge[kRun + 1], sine[kRun + 1], cosine[kRun + 1], turn_sine[kRun + 1], turn_cosine[kRun + 1];
            PUNCTUM_UNROLL for (int j = 0; j <= kRun; ++j) {
                edge[j] = T(first + j) - centre;
                sin_cos(clamp(alpha * edge[j], -reach, reach) * lowest_frequency, sine[j], cosine[j]);
                turn_sine[j] = 2 * sine[j] * cosine[j];
                turn_cosine[j] = 1 - 2 * sine[j] * sine[j];
            }
            for (int m = 0; m < terms; ++m) {
                const T frequency = T(2 * m + 1) * lowest_frequency;
                PUNCTUM_UNROLL for (int j = 0; j < kRun; ++j) {
                    if (first + j >= pixels) break;
                    T* to = out + (first + j) * terms + m;
                    to[0] = sine[j + 1] - sine[j];
                    to[profile] = frequency * alpha * (cosine[j] - cosine[j + 1]);
                    if constexpr (Width) {
                        to[2 * profile] = frequency * (edge[j + 1] * cosine[j + 1] - edge[j] * cosine[j]);
                    }
                }
                PUNCTUM_UNROLL for (int j = 0; j <= kRun; ++j) {
                    const T turned = sine[j] * turn_cosine[j] + cosine[j] * turn_sine[j];
                    cosine[j] = cosine[j] * turn_cosine[j] - sine[j] * turn_sine[j];
                    sine[j] = turned;
                }
            }
        }
    }

    /// Writes the series at z, and after it the series' derivative by z.
    template <class T>
    void defocus(const T& z, T* c) const {
        const int terms = optics.series.terms;
        const int orders = optics.series.orders;
        const int size = terms * terms;
        // The values and slopes of the Chebyshev polynomials lie behind the two series.
        T* value = c + 2 * size;
        T* slope = value + orders;
        const T scale(optics.phase_per_z / optics.series.highest_phase);
        const T share = clamp(z * scale, T(-1), T(1));
        value[0] = T(1);
        value[1] = 2 * share * share - 1;
        slope[0] = T(0);
        slope[1] = 4 * share * scale;
        for (int k = 2; k < orders; ++k) {
            value[k] = 2 * value[1] * value[k - 1] - value[k - 2];
            slope[k] = 2 * (slope[1] * value[k - 1] + value[1] * slope[k - 1]) - slope[k - 2];
        }
        for (int m = 0; m < terms; ++m) {
            for (int n = 0; n <= m; ++n) {
                T sums[2];
                multiply_block<2, 1>(value, table<T>() + (m * terms + n) * orders, orders, sums, 1);
                c[m * terms + n] = c[n * terms + m] = sums[0];
                c[size + m * terms + n] = c[size + n * terms + m] = sums[1];
            }
        }
    }
};

using FixedAiry = Diffraction<false, false>;
using ScaledAiry = Diffraction<false, true>;
using FixedBornWolf = Diffraction<true, false>;
using ScaledBornWolf = Diffraction<true, true>;

}  // namespace punctum
