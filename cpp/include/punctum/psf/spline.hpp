// A measured PSF, as a uniform cubic B-spline with one knot a pixel.
//
// All pixels of a box share one fractional offset from the knots, so the image is four planes collapsed into one and
// then filtered along x and y. Each lane collapses its own window with whole-row loads, and a transposition brings the
// rows into the lanes: nothing is gathered.
#pragma once

#include <vector>

#include "punctum/psf/depth.hpp"
#include "punctum/psf/stored_image.hpp"

namespace punctum {

/// A view of a SplineTable, which must outlive it. Each row lies between kMargin zeros, and each plane between two
/// rows of zeros, so that a window that is clamped to those reads zero wherever it leaves the table.
struct Knots {
    static constexpr int kMargin = 16;
    const float* first;
    int planes;
    Box box;
    std::ptrdiff_t row_stride, plane_stride;
};

/// Owns a spline's coefficients, padded as Knots describes.
class SplineTable {
public:
    /// Copies B-spline coefficients in the order [plane][row][column]. There must be four planes or more.
    SplineTable(const float* coefficients, int planes, Box box);
    Knots view() const;

private:
    int planes_;
    Box box_;
    std::vector<float> padded_;
};

/// The weights of the four knots around a point that lies `f` past the second, and their derivatives by f.
template <class T>
struct CubicWeights {
    T value[4], slope[4];

    explicit CubicWeights(const T& f) {
        const T g = 1 - f;
        const T half(0.5);
        const T sixth(1.0 / 6);
        const T two_thirds(2.0 / 3);
        value[0] = sixth * g * g * g;
        value[1] = two_thirds - f * f * (1 - half * f);
        value[3] = sixth * f * f * f;
        value[2] = two_thirds - g * g * (1 - half * g);
        slope[0] = -half * g * g;
        slope[1] = f * (T(1.5) * f - 2);
        slope[3] = half * f * f;
        slope[2] = g * (2 - T(1.5) * g);
    }
};

/// A spline PSF. Its own parameter is z. The image is zero beyond the table's sides, and wherever the spline is
/// negative.
struct Spline {
    static constexpr int kZ = kShape;
    static constexpr int kCount = kShape + 2;
    Knots knots;
    double centre_x, centre_y;  ///< where the emitter lies, in knots from the first
    double first_z, z_step;     ///< where the planes lie
    Depth depth;

    float width() const { return depth.sigma; }
    ShapeParameter shape(int, Box) const { return depth.parameter(); }
    /// The scratch holds the image's planes, a line of knots and its derivative by z, and a ring of 4 x 3 a column.
    std::ptrdiff_t scratch_size(Box box) const {
        return std::ptrdiff_t(kCount - 1) * box.pixels() + 2 * (box.columns + 3 + 2 * Knots::kMargin) +
               12 * box.columns;
    }

    template <class T>
    [[gnu::noinline, gnu::flatten]] StoredImage<T, kCount> at(const Vector<T, kCount>& theta, Box box,
                                                              T* scratch) const {
        const std::ptrdiff_t pixels = box.pixels();
        // Pixel 0 lies at these knots. The clamps leave a far or NaN emitter an index, and an empty window.
        const T u = clamp(T(centre_x + 0.5) - theta[kX], T(-box.columns - 4), T(knots.box.columns + 4));
        const T v = clamp(T(centre_y + 0.5) - theta[kY], T(-box.rows - 4), T(knots.box.rows + 4));
        const T left = round(u - T(0.5));
        const T top = round(v - T(0.5));
        const CubicWeights<T> across(u - left);
        const CubicWeights<T> down(v - top);
        const Windows<T> windows(*this, left, top, theta[kZ]);

        const int length = box.columns + 3 + Knots::kMargin;
        T* line = scratch + (kCount - 1) * pixels;
        T* line_by_z = line + length;
        const auto ring = reinterpret_cast<T(*)[4][3]>(line_by_z + length);  // the last four rows, filtered along x
        for (int row = 0; row < box.rows + 3; ++row) {
            for (int column = 0; column < box.columns + 3; column += kWidth<T>) {
                windows.collapse(row, column, line + column, line_by_z + column);
            }
            for (int column = 0; column < box.columns; ++column) {
                const auto filter = [&](const T* weights, const T* from) {
                    from += column;
                    return weights[0] * from[0] + weights[1] * from[1] + weights[2] * from[2] + weights[3] * from[3];
                };
                const T newest[3] = {filter(across.value, line), filter(across.slope, line),
                                     filter(across.value, line_by_z)};
                T(*rows)[3] = ring[column];
                PUNCTUM_UNROLL for (int k = 0; k < 3; ++k) rows[row & 3][k] = newest[k];
                if (row < 3) continue;
                const auto blend = [&](const T* weights, int k) {
                    return weights[0] * rows[(row + 1) & 3][k] + weights[1] * rows[(row + 2) & 3][k] +
                           weights[2] * rows[(row + 3) & 3][k] + weights[3] * newest[k];
                };
                const T share = blend(down.value, 0);
                const T planes[] = {-blend(down.value, 1), -blend(down.slope, 0), share, blend(down.value, 2)};
                T* to = scratch + std::ptrdiff_t(row - 3) * box.columns + column;
                PUNCTUM_UNROLL for (int p = 0; p <= kZ; ++p) to[p * pixels] = select(share > 0, planes[p], T(0));
            }
        }
        return {scratch, pixels, theta[kPhotons], theta[kCount - 1]};
    }

private:
    /// Where each lane's box lies in the table, and how it weighs four planes.
    template <class T>
    class Windows {
    public:
        Windows(const Spline& spline, const T& left, const T& top, const T& z) : knots_(spline.knots) {
            // Past the last plane, the image goes on along its tangent for one step, and then stays.
            const T w = clamp((z - T(spline.first_z)) * T(1 / spline.z_step), T(0), T(knots_.planes - 1));
            const T within = clamp(w, T(1), T(knots_.planes - 2));
            const T plane = clamp(round(within - T(0.5)), T(1), T(knots_.planes - 3));
            const CubicWeights<T> along_z(within - plane);
            for (int k = 0; k < 4; ++k) {
                value_[k] = along_z.value[k] + (w - within) * along_z.slope[k];
                slope_[k] = along_z.slope[k] * T(1 / spline.z_step);
            }
            for (int i = 0; i < kWidth<T>; ++i) {
                left_[i] = int(lane(left, i)) - 1;
                top_[i] = int(lane(top, i)) - 1;
                plane_[i] = knots_.first + (int(lane(plane, i)) - 1) * knots_.plane_stride;
            }
        }

        /// Writes kWidth knots of one row of the windows, at each lane's z, and their derivatives by z.
        void collapse(int row, int column, T* line, T* line_by_z) const {
            T values[kWidth<T>], slopes[kWidth<T>];
            for (int i = 0; i < kWidth<T>; ++i) {
                const float* from = plane_[i] + confine(top_[i] + row, -1, knots_.box.rows) * knots_.row_stride +
                                    confine(left_[i] + column, -Knots::kMargin, knots_.box.columns);
                T value(0), slope(0);
                PUNCTUM_UNROLL for (int k = 0; k < 4; ++k) {
                    const T run = load(from + k * knots_.plane_stride);
                    value += T(lane(value_[k], i)) * run;
                    slope += T(lane(slope_[k], i)) * run;
                }
                values[i] = value;
                slopes[i] = slope;
            }
            turn(values, line);
            turn(slopes, line_by_z);
        }

    private:
        static_assert(kWidth<T> <= Knots::kMargin);
        static int confine(int index, int lower, int upper) {
            if (index < lower) return lower;
            return index > upper ? upper : index;
        }
        static T load(const float* from) {
            if constexpr (kWidth<T> == 1) {
                return *from;
            } else {
                return T::load(from);
            }
        }
        static void turn(const T* rows, T* to) {
            if constexpr (kWidth<T> == 1) {
                *to = *rows;
            } else {
                transpose(reinterpret_cast<const float*>(rows), kWidth<T>, to);
            }
        }

        const Knots knots_;
        T value_[4], slope_[4];
        const float* plane_[kWidth<T>];
        int left_[kWidth<T>], top_[kWidth<T>];
    };
};

}  // namespace punctum
