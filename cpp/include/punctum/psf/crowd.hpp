// Several emitters of any one kind in one box, each with its own parameters, on a common background.
#pragma once

#include "punctum/psf/emitter.hpp"

namespace punctum {

/// A Gaussian of any covariance, which stands for a defocused or aberrated emitter. It is sampled at the centres of the
/// pixels, so its own parameters are the variances along x and y with the pixel's 1/12 included, and their correlation.
struct Blob {
    static constexpr int kCount = kShape + 4;
    // The limits keep the covariance well away from singular, and the blob within four widths of the PSF.
    static constexpr float kMaxCorrelation = 0.9f;
    static constexpr float kCorrelationStep = 0.3f;
    static constexpr float kLeastVarianceRatio = 0.4f;
    static constexpr float kMaxVarianceRatio = 16;
    static constexpr float kOneOverTwoPi = 0.15915494f;

    float sigma;

    float width() const { return sigma; }
    ShapeParameter shape(int p, Box) const {
        const float variance = sigma * sigma + 1.0f / 12;
        if (p == kShape + 2) return {0, -kMaxCorrelation, kMaxCorrelation, kCorrelationStep};
        return {variance, kLeastVarianceRatio * variance, kMaxVarianceRatio * variance, variance};
    }
    int scratch_size(Box) const { return 0; }

    template <class T>
    struct Image {
        Vector<T, kCount> theta;
        Box box;

        template <class Visit>
        void for_each(Visit&& visit) const {
            const T inverse_sigma_x = reciprocal(sqrt(theta[kShape]));
            const T inverse_sigma_y = reciprocal(sqrt(theta[kShape + 1]));
            const T correlation = theta[kShape + 2];
            const T k = reciprocal(1 - correlation * correlation);
            const T height = T(kOneOverTwoPi) * inverse_sigma_x * inverse_sigma_y * sqrt(k);
            for (int row = 0, pixel = 0; row < box.rows; ++row) {
                const T v = (T(row + 0.5f) - theta[kY]) * inverse_sigma_y;
                for (int column = 0; column < box.columns; ++column, ++pixel) {
                    const T u = (T(column + 0.5f) - theta[kX]) * inverse_sigma_x;
                    const T pull_x = k * (u - correlation * v);
                    const T pull_y = k * (v - correlation * u);
                    const T share = height * exp(T(-0.5f) * (u * pull_x + v * pull_y));
                    const T light = theta[kPhotons] * share;
                    Vector<T, kCount> gradient;
                    gradient[kX] = light * pull_x * inverse_sigma_x;
                    gradient[kY] = light * pull_y * inverse_sigma_y;
                    gradient[kPhotons] = share;
                    gradient[kShape] = light * (T(0.5f) * inverse_sigma_x * inverse_sigma_x) * (u * pull_x - 1);
                    gradient[kShape + 1] = light * (T(0.5f) * inverse_sigma_y * inverse_sigma_y) * (v * pull_y - 1);
                    gradient[kShape + 2] = light * (k * correlation + pull_x * pull_y);
                    gradient[kCount - 1] = T(1);
                    visit(pixel, theta[kCount - 1] + light, gradient);
                }
            }
        }
    };

    template <class T>
    Image<T> at(const Vector<T, kCount>& theta, Box box, T*) const {
        return {theta, box};
    }
};

/// The model of each emitter in a crowd.
using Member = EmitterOr<Blob>;

/// The image of a crowd. Parameters come member by member, and the background is always the last of all kCount.
template <class T>
struct CrowdImage {
    using Scalar = T;
    static constexpr int kCount = 13;  // four members of three parameters, or three of four, and the background

    int pixels, size, parameters_per_emitter;
    T* mean;
    T* gradients;  ///< [member][pixel][parameter]
    Term<T>* terms;

    T* gradients_of(int member) const { return gradients + member * pixels * parameters_per_emitter; }

    template <class Visit>
    void for_each(Visit&& visit) const {
        Vector<T, kCount> gradient = Vector<T, kCount>::Zero();
        gradient[kCount - 1] = T(1);
        for (int pixel = 0; pixel < pixels; ++pixel) {
            for (int member = 0; member < size; ++member) {
                const T* own = gradients_of(member) + pixel * parameters_per_emitter;
                for (int p = 0; p < parameters_per_emitter; ++p) gradient[member * parameters_per_emitter + p] = own[p];
            }
            visit(pixel, mean[pixel], gradient);
        }
    }

    /// Goes over the pixels once for each two members, so that the sums stay in registers.
    template <class TermOf>
    Normal<T, kCount> sum(TermOf&& term) const {
        Normal<T, kCount> normal;
        T weights(0), scores(0);
        for (int pixel = 0; pixel < pixels; ++pixel) {
            const Term<T> at = terms[pixel] = term(pixel, mean[pixel]);
            weights += at.weight;
            scores += at.weight * at.residual;
        }
        normal.fisher(kCount - 1, kCount - 1) = weights;
        normal.score[kCount - 1] = scores;
        if (parameters_per_emitter == 3) {
            add_blocks<3>(normal);
        } else if (parameters_per_emitter == 4) {
            add_blocks<4>(normal);
        } else if (parameters_per_emitter == 5) {
            add_blocks<5>(normal);
        } else {
            add_blocks<6>(normal);
        }
        return normal;
    }

private:
    template <int PerEmitter>
    [[gnu::noinline]] void add_blocks(Normal<T, kCount>& normal) const {
        for (int a = 0; a < size; ++a) {
            add_block<PerEmitter, true>(a, a, normal);
            for (int b = 0; b < a; ++b) add_block<PerEmitter, false>(a, b, normal);
        }
    }

    template <int PerEmitter, bool IsDiagonal>
    void add_block(int a, int b, Normal<T, kCount>& normal) const {
        T block[PerEmitter][PerEmitter]{}, score[PerEmitter]{}, with_background[PerEmitter]{};
        const T* left = gradients_of(a);
        const T* right = gradients_of(b);
        for (int pixel = 0; pixel < pixels; ++pixel, left += PerEmitter, right += PerEmitter) {
            PUNCTUM_UNROLL for (int p = 0; p < PerEmitter; ++p) {
                const T weighted = terms[pixel].weight * left[p];
                if constexpr (IsDiagonal) {
                    score[p] += weighted * terms[pixel].residual;
                    with_background[p] += weighted;
                }
                PUNCTUM_UNROLL for (int q = 0; q < (IsDiagonal ? p + 1 : PerEmitter); ++q) {
                    block[p][q] += weighted * right[q];
                }
            }
        }
        PUNCTUM_UNROLL for (int p = 0; p < PerEmitter; ++p) {
            if constexpr (IsDiagonal) {
                normal.score[a * PerEmitter + p] = score[p];
                normal.fisher(kCount - 1, a * PerEmitter + p) = with_background[p];
            }
            PUNCTUM_UNROLL for (int q = 0; q < (IsDiagonal ? p + 1 : PerEmitter); ++q) {
                normal.fisher(a * PerEmitter + p, b * PerEmitter + q) = block[p][q];
            }
        }
    }
};

/// The image of one member without background, from its parameters.
template <class T, class Visit>
void visit_member(const Member& member, const T* parameters, Box box, T* scratch, Visit&& visit) {
    std::visit(
        [&]<class Model>(const Model& model) {
            Parameters<Model, T> theta;
            for (int p = 0; p < Model::kCount; ++p) theta[p] = p < kBackground<Model> ? parameters[p] : T(0);
            model.at(theta, box, scratch).for_each(visit);
        },
        member);
}

/// The model of `size` emitters of one kind.
struct Crowd {
    static constexpr int kCount = CrowdImage<float>::kCount;

    Crowd(const Member& kind, int members, Box box);

    Member member;
    int size, parameters_per_emitter;
    float sigma;
    ShapeParameter limits[kCount];
    std::ptrdiff_t member_scratch;

    FreeMask free() const { return ((1u << size * parameters_per_emitter) - 1) | 1u << (kCount - 1); }
    float width() const { return sigma; }
    ShapeParameter shape(int p, Box) const { return limits[p]; }
    std::ptrdiff_t scratch_size(Box box) const {
        return member_scratch + std::ptrdiff_t(3 + size * parameters_per_emitter) * box.pixels();
    }

    template <class T>
    [[gnu::noinline, gnu::flatten]] CrowdImage<T> at(const Vector<T, kCount>& theta, Box box, T* scratch) const {
        const int pixels = box.pixels();
        // After the member's own scratch come, for every pixel: a mean, a Term of two values, and the gradients.
        T* mean = scratch + member_scratch;
        const CrowdImage<T> image{
            pixels, size, parameters_per_emitter, mean, mean + 3 * pixels, reinterpret_cast<Term<T>*>(mean + pixels)};
        for (int pixel = 0; pixel < pixels; ++pixel) mean[pixel] = theta[kCount - 1];
        for (int k = 0; k < size; ++k) {
            visit_member(
                member, theta.data() + k * parameters_per_emitter, box, scratch,
                [mean, to = image.gradients_of(k)]<int N>(int pixel, const T& light, const Vector<T, N>& gradient) {
                    mean[pixel] += light;
                    PUNCTUM_UNROLL for (int p = 0; p < N - 1; ++p) to[pixel * (N - 1) + p] = gradient[p];
                });
        }
        return image;
    }
};

}  // namespace punctum
