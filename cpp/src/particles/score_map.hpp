// The score of a blob at each place: log(1 + density / floor), on a grid around the origin.
#pragma once

#include "particles/geometry.hpp"

namespace punctum::particles {

class ScoreMap {
public:
    /// `cell` is the grid's step. Each blob of the reference is blurred by a Gaussian of sd `blur`.
    ScoreMap(const Reference& reference, double blur, double cell);

    /// Interpolates the score and its gradient. Both are 0 off the grid.
    double at(const Vector& place, Vector& gradient) const;

    bool is_flat() const { return depth_ == 1; }
    double blur() const { return blur_; }
    double cell() const { return cell_; }
    /// The nodes along an axis, which are an odd number. The origin is the middle one.
    int side() const { return side_; }
    int depth() const { return depth_; }
    /// With x as the fastest index.
    const std::vector<float>& values() const { return values_; }

private:
    struct Corner {
        std::ptrdiff_t index;  ///< of the node below a place; -1 off the grid
        double x, y, z;        ///< how far the place lies beyond it, in cells
    };

    Corner corner_of(const Vector& place) const;
    void deposit(const Blob& blob);
    void smooth(std::ptrdiff_t stride, double sd);

    double blur_, cell_;
    int side_, depth_;
    std::vector<float> values_;
};

}  // namespace punctum::particles
