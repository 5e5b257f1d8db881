// Starting values for a model whose shape tells z, from a coarse search with its own images as matched filters.
//
// A PSF with one lobe is sought around the brightest patch, and one with several in the middle half of the box.
#pragma once

#include "punctum/engine/start_parts.hpp"
#include "punctum/psf/depth.hpp"

namespace punctum {

/// Starts x, y and z from the shift and the plane whose filter scores highest.
template <class Model, class T>
class DepthStart {
public:
    static int scratch_size(Box box) {
        const int reach = widest_reach(box);
        const int side = 2 * reach + 1;
        return (box.rows + 2 * reach) * (box.columns + 2 * reach) + Depth::kMaxPlanes * side * side;
    }

    /// With `is_centred`, the search stays within a pixel of the centre of the box.
    DepthStart(const Model& model, Box box, bool is_centred, T* scratch)
        : depth_(model.depth), box_(box), is_centred_(is_centred), stride_(box.columns + 2 * widest_reach(box)) {
        T* image = scratch + model.scratch_size(box);
        for (int first = 0; first < depth_.planes; first += kWidth<T>) {
            Parameters<Model, T> theta = Parameters<Model, T>::Zero();
            theta[kX] = T(box.columns / 2 + 0.5f);
            theta[kY] = T(box.rows / 2 + 0.5f);
            theta[kPhotons] = T(1);
            for (int i = 0; i < kWidth<T>; ++i) set_lane(theta[kZ], i, z_of(float(first + i)));
            model.at(theta, box, scratch).for_each([&](int pixel, const T& share, const auto&) {
                image[pixel] = share;
            });
            for (int i = 0; i < kWidth<T> && first + i < depth_.planes; ++i) make_filter(first + i, image, i);
        }
    }

    /// `given` holds the values that the caller chose, for the parameters whose bit is set in `given_mask`.
    Parameters<Model, T> operator()(const Readings<T>& data, const Parameters<Model, T>& given, unsigned given_mask,
                                    FreeMask free, T* scratch) const {
        Parameters<Model, T> theta;
        theta[kX] = T(box_.columns / 2 + 0.5f);
        theta[kY] = T(box_.rows / 2 + 0.5f);
        int reach = 1;
        if (!is_centred_ && (given_mask & kPositionMask) != kPositionMask) {
            if (peak_offset_ <= kOneLobeOffset) find_patch(data, depth_.sigma, scratch, theta[kX], theta[kY]);
            reach = search_reach();
        }
        for (const int axis : {kX, kY}) {
            if (given_mask >> axis & 1) theta[axis] = round(given[axis] - T(0.5f)) + T(0.5f);
        }

        const int margin = widest_reach(box_);
        const int side = 2 * reach + 1;
        T* light = scratch + margin * stride_ + margin;
        T* scores = scratch + (box_.rows + 2 * margin) * stride_;
        for (T* at = scratch; at < scores; ++at) *at = T(0);
        centre(data, theta[kX], theta[kY], light);

        T best(-kUnusable);
        T best_index(0);
        const T given_plane = clamp((given[kZ] - T(z_of(0))) / T(depth_.spacing()), T(0), T(depth_.planes - 1));
        for (int plane = 0; plane < depth_.planes; ++plane) {
            const Mask<T> is_wanted = abs(given_plane - T(plane)) <= T(given_mask >> kZ & 1 ? 0.5f : kUnusable);
            if (!any(is_wanted)) continue;
            correlate(filters_[plane], light, reach, scores + plane * side * side);
            for (int index = plane * side * side; index < (plane + 1) * side * side; ++index) {
                const Mask<T> is_better = is_wanted && scores[index] > best;
                best = select(is_better, scores[index], best);
                best_index = select(is_better, T(index), best_index);
            }
        }

        // Each lane refines its best column, row and plane to a fraction of a step.
        T step[3]{};
        T per_photon(0), share(0);
        for (int i = 0; i < kWidth<T>; ++i) {
            const int index = int(lane(best_index, i));
            const int plane = index / (side * side);
            const int place[] = {index % side, index / side % side, plane};
            const int apart[] = {1, side, side * side};
            const int ends[] = {side, side, given_mask >> kZ & 1 ? 0 : depth_.planes};
            for (int axis = 0; axis < 3; ++axis) {
                float vertex = 0;  // the vertex of the parabola through three scores
                if (place[axis] > 0 && place[axis] + 1 < ends[axis]) {
                    const float before = float(lane(best, i) - lane(scores[index - apart[axis]], i));
                    const float after = float(lane(best, i) - lane(scores[index + apart[axis]], i));
                    if (before + after > 0) vertex = 0.5f * (before - after) / (before + after);
                }
                set_lane(step[axis], i, float(place[axis]) + vertex);
            }
            set_lane(per_photon, i, filters_[plane].norm);
            set_lane(share, i, filters_[plane].share);
        }

        constexpr float kLeastVariance = 0.01f;  // so that an empty box starts with some photons
        const T noise = sqrt(data.excess * (abs(data.level) + data.least_shift) + T(kLeastVariance));
        theta[kX] += step[0] - T(reach);
        theta[kY] += step[1] - T(reach);
        theta[kZ] = z_of(step[2]);
        theta[kPhotons] = max(best, noise) / per_photon;
        theta[kBackground<Model>] =
            max(data.level - theta[kPhotons] * share, max(T(kLeastStartShare) * data.level, T(kLeastStartBackground)));
        for (int p = 0; p < Model::kCount; ++p) theta[p] = prefer_given<Model>(p, theta[p], given, given_mask, free);
        if (free >> kZ & 1) theta[kZ] = clamp(theta[kZ], T(depth_.lowest), T(depth_.highest));
        return theta;
    }

private:
    static constexpr int kZ = kShape;
    // A filter keeps the pixels above a share of its peak, which is raised until no more than kMaxTaps are left.
    // More taps make a better start, more slowly.
    static constexpr int kMaxTaps = 128;
    static constexpr float kFaintestTap = 0.08f;
    static constexpr float kFaintestTapGrowth = 1.15f;
    // A PSF whose brightest pixel stays within this many pixels of the emitter counts as one lobe.
    static constexpr int kOneLobeOffset = 3;

    /// The brightest pixels of one plane's image.
    struct Filter {
        int taps, offset[kMaxTaps];
        float weight[kMaxTaps];
        float norm;   ///< the score of one photon
        float share;  ///< the share of that photon in the average pixel
    };

    /// About a quarter of the box. Shifts are tried three by three, so 2 reach + 1 is a multiple of three.
    static int widest_reach(Box box) {
        const int side = box.rows > box.columns ? box.rows : box.columns;
        if (side < 24) return 4;
        if (side < 36) return 7;
        if (side < 48) return 10;
        return 13;
    }

    /// How far from the brightest patch, or from the centre of the box, the emitter is sought.
    int search_reach() const {
        if (peak_offset_ <= 1) return 1;
        if (peak_offset_ <= kOneLobeOffset) return kOneLobeOffset + 1;
        return widest_reach(box_);
    }

    template <class Number>
    Number z_of(const Number& plane) const {
        return Number(depth_.lowest) + (plane + Number(0.5f)) * Number(depth_.spacing());
    }
    float z_of(int plane) const { return z_of(float(plane)); }

    /// Makes a plane's filter from lane i of `image`.
    void make_filter(int plane, const T* image, int i) {
        const auto value = [&](int pixel) { return float(lane(image[pixel], i)); };
        int peak = 0;
        float total = 0, power = 0;
        for (int pixel = 0; pixel < box_.pixels(); ++pixel) {
            total += value(pixel);
            if (value(pixel) > value(peak)) peak = pixel;
        }
        for (const int away : {peak % box_.columns - box_.columns / 2, peak / box_.columns - box_.rows / 2}) {
            if (away * away > peak_offset_ * peak_offset_) peak_offset_ = away < 0 ? -away : away;
        }
        Filter& filter = filters_[plane];
        filter.share = total / float(box_.pixels());
        constexpr float kAboveZero = 1e-30f;  // lets the threshold grow even if the image is dark
        for (float least = kFaintestTap * value(peak) + kAboveZero;; least *= kFaintestTapGrowth) {
            int taps = 0;
            for (int pixel = 0; pixel < box_.pixels() && taps <= kMaxTaps; ++pixel) {
                if (!(value(pixel) > least)) continue;
                if (taps < kMaxTaps) {
                    filter.offset[taps] = pixel / box_.columns * stride_ + pixel % box_.columns;
                    filter.weight[taps] = value(pixel);
                }
                ++taps;
            }
            filter.taps = taps;
            if (taps <= kMaxTaps) break;
        }
        // Less their mean, the weights have unit length, so that the scores of all planes can be compared.
        float sum = 0;
        for (int tap = 0; tap < filter.taps; ++tap) {
            sum += filter.weight[tap];
            power += filter.weight[tap] * filter.weight[tap];
        }
        constexpr float kLeastPower = 1e-12f;  // keeps a flat filter finite
        const float length = __builtin_sqrtf(__builtin_fabsf(power - sum * sum / float(box_.pixels())) + kLeastPower);
        filter.norm = (__builtin_fabsf(power - sum * filter.share) + kLeastPower) / length;
        for (int tap = 0; tap < filter.taps; ++tap) filter.weight[tap] /= length;
    }

    /// Writes the readings less their mean, moved so that (x, y) comes to the centre of the box.
    void centre(const Readings<T>& data, const T& x, const T& y, T* light) const {
        const T dx = clamp(x - T(box_.columns / 2 + 0.5f), T(-box_.columns), T(box_.columns));
        const T dy = clamp(y - T(box_.rows / 2 + 0.5f), T(-box_.rows), T(box_.rows));
        bool is_done[kWidth<T>]{};
        for (int i = 0; i < kWidth<T>; ++i) {  // one pass serves all the lanes that move alike
            if (is_done[i]) continue;
            const int right = int(lane(dx, i));
            const int down = int(lane(dy, i));
            const Mask<T> is_alike = dx == T(lane(dx, i)) && dy == T(lane(dy, i));
            for (int j = i; j < kWidth<T>; ++j) is_done[j] |= lane(is_alike, j);
            for (int row = down > 0 ? down : 0; row < box_.rows + (down < 0 ? down : 0); ++row) {
                const T* from = data.photons + row * box_.columns;
                T* to = light + (row - down) * stride_ - right;
                for (int column = right > 0 ? right : 0; column < box_.columns + (right < 0 ? right : 0); ++column) {
                    to[column] = select(is_alike, from[column] - data.level, to[column]);
                }
            }
        }
    }

    /// Writes a filter's score at every shift within `reach`. Nine shifts at a time keep their sums in registers.
    void correlate(const Filter& filter, const T* light, int reach, T* scores) const {
        const int side = 2 * reach + 1;
        for (int row = 0; row < side; row += 3) {
            for (int column = 0; column < side; column += 3) {
                const T* corner = light + (row - reach) * stride_ + column - reach;
                T sums[9]{};
                for (int tap = 0; tap < filter.taps; ++tap) {
                    const T* from = corner + filter.offset[tap];
                    const T weight(filter.weight[tap]);
                    PUNCTUM_UNROLL for (int k = 0; k < 9; ++k) sums[k] += weight * from[k / 3 * stride_ + k % 3];
                }
                PUNCTUM_UNROLL for (int k = 0; k < 9; ++k) scores[(row + k / 3) * side + column + k % 3] = sums[k];
            }
        }
    }

    Depth depth_;
    Box box_;
    bool is_centred_;
    int stride_;           // the row stride of the centred readings, which lie within a margin of zeros
    int peak_offset_ = 0;  // how far the brightest pixel gets from the emitter
    Filter filters_[Depth::kMaxPlanes];
};

}  // namespace punctum
