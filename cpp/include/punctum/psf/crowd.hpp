// Several emitters of any one kind in one box, each with its own parameters, on a common background.
#pragma once

#include "punctum/psf/emitter.hpp"

namespace punctum {

/// A Gaussian of any covariance, which stands for a defocused or aberrated emitter. It is sampled at the centres of the
/// pixels, so its own parameters are the variances along x and y with the pixel's 1/12 included, and their correlation.
struct Blob {
    static constexpr int kCount = kShape + 4;
    float sigma;

    float width() const { return sigma; }
    ShapeParameter shape(int p, Box) const {
        const float variance = sigma * sigma + 1.0f / 12;
        if (p == kShape + 2) return {0, -0.9f, 0.9f, 0.3f};
        return {variance, 0.4f * variance, 16 * variance, variance};
    }
    int scratch_size(Box) const { return 0; }

    template <class T>
    struct Image {
        Vector<T, kCount> theta;
        Box box;

        template <class Visit>
        void for_each(Visit&& visit) const {
            const T per_x = reciprocal(sqrt(theta[kShape])), per_y = reciprocal(sqrt(theta[kShape + 1]));
            const T r = theta[kShape + 2], k = reciprocal(1 - r * r), height = T(0.15915494f) * per_x * per_y * sqrt(k);
            for (int row = 0, pixel = 0; row < box.rows; ++row) {
                const T v = (T(row + 0.5f) - theta[kY]) * per_y;
                for (int column = 0; column < box.columns; ++column, ++pixel) {
                    const T u = (T(column + 0.5f) - theta[kX]) * per_x, pull_x = k * (u - r * v),
                            pull_y = k * (v - r * u);
                    const T share = height * exp(T(-0.5f) * (u * pull_x + v * pull_y)), light = theta[kPhotons] * share;
                    Vector<T, kCount> by;
                    by[kX] = light * pull_x * per_x, by[kY] = light * pull_y * per_y, by[kPhotons] = share;
                    by[kShape] = light * (T(0.5f) * per_x * per_x) * (u * pull_x - 1);
                    by[kShape + 1] = light * (T(0.5f) * per_y * per_y) * (v * pull_y - 1);
                    by[kShape + 2] = light * (k * r + pull_x * pull_y), by[kCount - 1] = T(1);
                    visit(pixel, theta[kCount - 1] + light, by);
                }
            }
        }
    };

    template <class T>
    Image<T> at(const Vector<T, kCount>& theta, Box box, T*) const {
        return {theta, box};
    }
};

using Member = EmitterOr<Blob>;

/// Parameters come member by member, `each` at a time, and the background is always the last of all kCount.
template <class T>
struct CrowdImage {
    using Scalar = T;
    static constexpr int kCount = 13;

    int pixels, size, each;
    T* mean;
    T* gradients;  ///< [member][pixel][parameter]
    Term<T>* terms;

    T* of(int member) const { return gradients + member * pixels * each; }

    template <class Visit>
    void for_each(Visit&& visit) const {
        Vector<T, kCount> gradient = Vector<T, kCount>::Zero();
        gradient[kCount - 1] = T(1);
        for (int pixel = 0; pixel < pixels; ++pixel) {
            for (int member = 0; member < size; ++member) {
                for (int p = 0; p < each; ++p) gradient[member * each + p] = of(member)[pixel * each + p];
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
            weights += at.weight, scores += at.weight * at.residual;
        }
        normal.fisher(kCount - 1, kCount - 1) = weights, normal.score[kCount - 1] = scores;
        each == 3   ? add_blocks<3>(normal)
        : each == 4 ? add_blocks<4>(normal)
        : each == 5 ? add_blocks<5>(normal)
                    : add_blocks<6>(normal);
        return normal;
    }

private:
    template <int Each>
    [[gnu::noinline]] void add_blocks(Normal<T, kCount>& normal) const {
        for (int a = 0; a < size; ++a) {
            add_block<Each, true>(a, a, normal);
            for (int b = 0; b < a; ++b) add_block<Each, false>(a, b, normal);
        }
    }

    template <int Each, bool Same>
    void add_block(int a, int b, Normal<T, kCount>& normal) const {
        T block[Each][Each]{}, score[Each]{}, with_background[Each]{};
        const T *left = of(a), *right = of(b);
        for (int pixel = 0; pixel < pixels; ++pixel, left += Each, right += Each) {
            PUNCTUM_UNROLL for (int p = 0; p < Each; ++p) {
                const T weighted = terms[pixel].weight * left[p];
                if constexpr (Same) score[p] += weighted * terms[pixel].residual, with_background[p] += weighted;
                PUNCTUM_UNROLL for (int q = 0; q < (Same ? p + 1 : Each); ++q) block[p][q] += weighted * right[q];
            }
        }
        PUNCTUM_UNROLL for (int p = 0; p < Each; ++p) {
            if constexpr (Same)
                normal.score[a * Each + p] = score[p], normal.fisher(kCount - 1, a * Each + p) = with_background[p];
            PUNCTUM_UNROLL for (int q = 0; q < (Same ? p + 1 : Each); ++q) normal.fisher(a * Each + p, b * Each + q) =
                block[p][q];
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

struct Crowd {
    static constexpr int kCount = CrowdImage<float>::kCount;

    Crowd(const Member& kind, int members, Box box);

    Member member;
    int size, each;
    float sigma;
    ShapeParameter limits[kCount];
    std::ptrdiff_t member_scratch;

    FreeMask free() const { return ((1u << size * each) - 1) | 1u << (kCount - 1); }
    float width() const { return sigma; }
    ShapeParameter shape(int p, Box) const { return limits[p]; }
    std::ptrdiff_t scratch_size(Box box) const {
        return member_scratch + std::ptrdiff_t(3 + size * each) * box.pixels();
    }

    template <class T>
    [[gnu::noinline, gnu::flatten]] CrowdImage<T> at(const Vector<T, kCount>& theta, Box box, T* scratch) const {
        const int pixels = box.pixels();
        T* mean = scratch + member_scratch;
        const CrowdImage<T> image{
            pixels, size, each, mean, mean + 3 * pixels, reinterpret_cast<Term<T>*>(mean + pixels)};
        for (int pixel = 0; pixel < pixels; ++pixel) mean[pixel] = theta[kCount - 1];
        for (int k = 0; k < size; ++k) {
            visit_member(member, theta.data() + k * each, box, scratch,
                         [mean, to = image.of(k)]<int N>(int pixel, const T& light, const Vector<T, N>& by) {
                             mean[pixel] += light;
                             PUNCTUM_UNROLL for (int p = 0; p < N - 1; ++p) to[pixel * (N - 1) + p] = by[p];
                         });
        }
        return image;
    }
};

}  // namespace punctum
