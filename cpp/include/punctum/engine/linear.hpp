// Small symmetric systems over any scalar, solved without a branch on the values.
#pragma once

#include <Eigen/Core>

#include "punctum/engine/scalar.hpp"

#define PUNCTUM_UNROLL _Pragma("GCC unroll 16")

namespace punctum {

template <class T, int N>
using Vector = Eigen::Matrix<T, N, 1, Eigen::DontAlign>;  // T brings its own alignment
template <class T, int N>
using Matrix = Eigen::Matrix<T, N, N, Eigen::DontAlign>;

/// Bit p is set where parameter p is fitted.
using FreeMask = unsigned;

/// The normal equations. Over pixels with gradient j, `fisher` sums weight j j^T in its lower triangle, and `score`
/// sums weight residual j.
template <class T, int N>
struct Normal {
    Matrix<T, N> fisher = Matrix<T, N>::Zero();
    Vector<T, N> score = Vector<T, N>::Zero();
};

/// Adds weight v v^T to the lower triangle of `a`.
template <class T, int N>
void add_outer(Matrix<T, N>& a, const T& weight, const Vector<T, N>& v) {
    PUNCTUM_UNROLL for (int i = 0; i < N; ++i) {
        PUNCTUM_UNROLL for (int j = 0; j <= i; ++j) a(i, j) += weight * v[i] * v[j];
    }
}

/// The symmetric matrix with this lower triangle.
template <class T, int N>
Matrix<T, N> mirrored(Matrix<T, N> a) {
    for (int i = 0; i < N; ++i) {
        for (int j = 0; j < i; ++j) a(j, i) = a(i, j);
    }
    return a;
}

/// The matrix product as a plain loop, which keeps the code of the larger models small.
template <class T, int N>
Matrix<T, N> product(const Matrix<T, N>& a, const Matrix<T, N>& b) {
    Matrix<T, N> result;
    for (int i = 0; i < N * N; ++i) {
        T sum(0);
        for (int k = 0; k < N; ++k) sum += a(i % N, k) * b(k, i / N);
        result.data()[i] = sum;
    }
    return result;
}

/// The factorization L D L^T of the free rows and columns of a symmetric matrix. Solutions are zero for the other
/// parameters.
template <class T, int N>
class Ldlt {
public:
    /// Reads the lower triangle of `a`, whose diagonal is multiplied by 1 + `damping`.
    Ldlt(const Matrix<T, N>& a, FreeMask free, const T& damping = T(0)) {
        Matrix<T, N> scaled;  // L D
        PUNCTUM_UNROLL for (int i = 0; i < N; ++i) {
            PUNCTUM_UNROLL for (int j = 0; j <= i; ++j) {
                T rest = i == j ? a(i, i) + a(i, i) * damping : a(i, j);
                PUNCTUM_UNROLL for (int k = 0; k < j; ++k) rest -= scaled(i, k) * lower_(j, k);
                if (j < i) {
                    scaled(i, j) = rest;
                    lower_(i, j) = rest * inverse_pivot_[j];
                } else if (free >> i & 1) {
                    const T least = a(i, i) * T(kLeastPivot) + T(kLeastPivotOfZero);
                    singular_ = singular_ || !(rest > least);
                    inverse_pivot_[i] = reciprocal(max(rest, least));
                } else {
                    inverse_pivot_[i] = T(0);
                }
            }
        }
    }

    /// True where some combination of the free parameters is not determined.
    Mask<T> singular() const { return singular_; }

    /// Solves for the last parameter first, and passes each value through `limit(p, value)` before the earlier ones
    /// are found from it. They then make up for what the limit took.
    template <class Limit>
    Vector<T, N> solve(Vector<T, N> x, Limit&& limit) const {
        PUNCTUM_UNROLL for (int i = 0; i < N; ++i) {
            PUNCTUM_UNROLL for (int k = 0; k < i; ++k) x[i] -= lower_(i, k) * x[k];
        }
        PUNCTUM_UNROLL for (int i = N - 1; i >= 0; --i) {
            x[i] *= inverse_pivot_[i];
            PUNCTUM_UNROLL for (int k = i + 1; k < N; ++k) x[i] -= lower_(k, i) * x[k];
            x[i] = limit(i, x[i]);
        }
        return x;
    }

    Vector<T, N> solve(const Vector<T, N>& x) const {
        return solve(x, [](int, const T& value) { return value; });
    }

    Matrix<T, N> inverse() const {
        Matrix<T, N> result;
        PUNCTUM_UNROLL for (int i = N - 1; i >= 0; --i) {
            PUNCTUM_UNROLL for (int j = N - 1; j >= i; --j) {
                T entry = i == j ? inverse_pivot_[i] : T(0);
                PUNCTUM_UNROLL for (int k = i + 1; k < N; ++k) entry -= lower_(k, i) * result(k, j);
                result(i, j) = result(j, i) = entry;
            }
        }
        return result;
    }

private:
    // A pivot is at least this share of its diagonal entry, since float32 sums leave no digit below it.
    static constexpr float kLeastPivot = 1e-5f;
    static constexpr float kLeastPivotOfZero = 1e-30f;  // keeps the reciprocal finite where that entry is zero

    Matrix<T, N> lower_;
    Vector<T, N> inverse_pivot_;
    Mask<T> singular_{};
};

}  // namespace punctum
