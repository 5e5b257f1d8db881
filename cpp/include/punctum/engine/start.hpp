// Starting values for any model, from sums over a window around the brightest patch of the box.
#pragma once

#include <type_traits>

#include "punctum/engine/start_depth.hpp"

namespace punctum {

/// Starts the position from the window's centroid, and photons and background from the light within it and outside.
template <class Model, class T>
class WindowStart {
public:
    static int scratch_size(Box box) { return (box.rows + 1) * (box.columns + 1); }

    /// Measures how the window's sums respond to the model, so that the start is right for a spot near its centre.
    /// With `is_centred`, the window stays at the centre of the box, however bright the rest is.
    WindowStart(const Model& model, Box box, bool is_centred, T* scratch)
        : box_(box),
          is_centred_(is_centred),
          width_(model.width()),
          reach_(max(round(T(kReachInWidths * model.width())), T(1))) {
        nominal_.setZero();
        nominal_[kX] = T(box.columns / 2 + 0.5f);
        nominal_[kY] = T(box.rows / 2 + 0.5f);
        nominal_[kPhotons] = T(1);
        for (int p = kShape; p < kBackground<Model>; ++p) nominal_[p] = T(model.shape(p, box).start);
        model.at(nominal_, box, scratch).for_each([&](int pixel, const T& share, const auto& gradient) {
            const T dx = T(pixel % box.columns - box.columns / 2);
            const T dy = T(pixel / box.columns - box.rows / 2);
            const T inside = in_window(dx) * in_window(dy);
            share_inside_ += inside * share;
            share_outside_ += (1 - inside) * share;
            response_x_ += inside * dx * gradient[kX];
            response_y_ += inside * dy * gradient[kY];
        });
    }

    /// `given` holds the values that the caller chose, for the parameters whose bit is set in `given_mask`.
    Parameters<Model, T> operator()(const Readings<T>& data, const Parameters<Model, T>& given, unsigned given_mask,
                                    FreeMask free, T* scratch) const {
        Parameters<Model, T> theta = nominal_;
        if (!is_centred_ && (given_mask & kPositionMask) != kPositionMask) {
            find_patch(data, width_, scratch, theta[kX], theta[kY]);
        }
        for (const int axis : {kX, kY}) {
            if (given_mask >> axis & 1) theta[axis] = round(given[axis] - T(0.5f)) + T(0.5f);
        }

        T* window = scratch;
        T* lever = scratch + box_.columns;
        T width(0), height(0), mean_dx(0), mean_dy(0), total(0), inside(0), moment_x(0), moment_y(0);
        T dx = T(0.5f) - theta[kX];
        T dy = T(0.5f) - theta[kY];
        for (int column = 0; column < box_.columns; ++column, dx += T(1)) {
            window[column] = in_window(dx);
            lever[column] = window[column] * dx;
            width += window[column];
            mean_dx += lever[column];
        }
        for (int row = 0, pixel = 0; row < box_.rows; ++row, dy += T(1)) {
            T line(0), line_inside(0), line_moment(0);
            for (int column = 0; column < box_.columns; ++column, ++pixel) {
                const T& value = data.photons[pixel];
                line += value;
                line_inside += window[column] * value;
                line_moment += lever[column] * value;
            }
            const T weight = in_window(dy);
            total += line;
            height += weight;
            mean_dy += weight * dy;
            inside += weight * line_inside;
            moment_x += weight * line_moment;
            moment_y += weight * dy * line_inside;
        }

        // Each of the two sums is photons * share + background * area.
        const T area = width * height;
        const T rest = T(box_.pixels()) - area;
        const T outside = total - inside;
        const T determinant = share_inside_ * rest - share_outside_ * area;
        const T solved = (share_inside_ * outside - share_outside_ * inside) / determinant;
        T background = select(determinant > 0, solved, T(0.5f) * data.level);
        background = max(background, max(T(kLeastStartShare) * outside / max(rest, T(1)), T(kLeastStartBackground)));
        const auto chosen = [&](int p, const T& own) { return prefer_given<Model>(p, own, given, given_mask, free); };
        background = chosen(kBackground<Model>, background);
        const T noise = sqrt(data.excess * area * (abs(background) + data.least_shift) + 1);
        const T photons = max(inside - area * background, noise) / share_inside_;

        const auto offset = [&](const T& moment, const T& response) {
            return clamp(moment / (photons * response + T(kTinyPositive)), T(-0.5f) * reach_, T(0.5f) * reach_);
        };
        theta[kX] += offset(moment_x - background * mean_dx * height, response_x_);
        theta[kY] += offset(moment_y - background * mean_dy * width, response_y_);
        theta[kPhotons] = photons;
        theta[kBackground<Model>] = background;
        for (int p = 0; p < kBackground<Model>; ++p) theta[p] = chosen(p, theta[p]);
        return theta;
    }

private:
    // The window holds most of a spot's light, and leaves pixels outside it for the background.
    static constexpr float kReachInWidths = 1.6f;

    T in_window(const T& offset) const { return select(abs(offset) <= reach_, T(1), T(0)); }

    Box box_;
    bool is_centred_;
    float width_;
    T reach_;  // the window's half-width
    Parameters<Model, T> nominal_;
    T share_inside_ = T(0);
    T share_outside_ = T(0);
    T response_x_ = T(0);
    T response_y_ = T(0);
};

/// The way to start a fit of this model.
template <class Model, class T>
using Start = std::conditional_t<HasDepth<Model>, DepthStart<Model, T>, WindowStart<Model, T>>;

}  // namespace punctum
