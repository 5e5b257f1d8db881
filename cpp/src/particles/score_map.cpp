#include "particles/score_map.hpp"

#include <cmath>
#include <stdexcept>

namespace punctum::particles {
namespace {

constexpr double kTail = 3.5;   // sds; the density is below the floor by then
constexpr int kMostSide = 255;  // nodes, so that a map takes 66 MB at most

int side_for(double radius, double blur, double cell) {
    const double half = std::ceil((radius + kTail * blur) / cell) + 2;
    if (!(radius > 0 && cell > 0 && blur >= cell && 2 * half < kMostSide)) {
        throw std::invalid_argument("the blur does not suit the size of the particles");
    }
    return 2 * int(half) + 1;
}

}  // namespace

ScoreMap::ScoreMap(const Reference& reference, double blur, double cell)
    : blur_(blur),
      cell_(cell),
      side_(side_for(reference.radius, blur, cell)),
      depth_(reference.is_flat ? 1 : side_),
      values_(std::size_t(side_) * side_ * depth_) {
    double total = 0;
    for (const Blob& blob : reference.blobs) {
        if (!(to_vector(blob.at).array().abs() <= reference.radius).all()) continue;
        deposit(blob);
        total += blob.weight;
    }
    if (!(total > 0)) return;

    constexpr double kDepositVariance = 1.0 / 6;  // in cells², of sharing a blob between two nodes
    const double sd = std::sqrt(blur * blur / (cell * cell) - kDepositVariance);
    smooth(1, sd);
    smooth(side_, sd);
    if (!is_flat()) smooth(std::ptrdiff_t(side_) * side_, sd);
    const float scale = float(1 / (total * std::pow(cell, is_flat() ? 2 : 3) * reference.floor));
    for (float& value : values_) {
        if (value > 0) value = std::log(1 + scale * value);
    }
}

ScoreMap::Corner ScoreMap::corner_of(const Vector& place) const {
    const double per_length = 1 / cell_;
    const double x = place.x() * per_length + side_ / 2;
    const double y = place.y() * per_length + side_ / 2;
    const double z = is_flat() ? 0 : place.z() * per_length + side_ / 2;
    const double last = side_ - 1;
    if (!(x >= 0 && x < last && y >= 0 && y < last && z >= 0 && z < last)) return {-1, 0, 0, 0};
    return {(std::ptrdiff_t(z) * side_ + int(y)) * side_ + int(x), x - int(x), y - int(y), z - int(z)};
}

void ScoreMap::deposit(const Blob& blob) {
    const Corner corner = corner_of(to_vector(blob.at));
    for (int z = 0; z < (is_flat() ? 1 : 2); ++z) {
        for (int y = 0; y < 2; ++y) {
            const double share = blob.weight * (z ? corner.z : 1 - corner.z) * (y ? corner.y : 1 - corner.y);
            float* row = &values_[corner.index + (z * side_ + y) * side_];
            row[0] += float(share * (1 - corner.x));
            row[1] += float(share * corner.x);
        }
    }
}

/// The grid's margin is empty and wider than the kernel, so that the values can be treated as one long row.
void ScoreMap::smooth(std::ptrdiff_t stride, double sd) {
    const int reach = int(kTail * sd + 0.5);
    const std::ptrdiff_t margin = reach * stride;
    const std::ptrdiff_t end = std::ssize(values_) - margin;
    std::vector<float> smoothed(values_.size());
    for (int offset = -reach; offset <= reach; ++offset) {
        const float tap = float(std::exp(-0.5 * offset * offset / (sd * sd)) / (sd * std::sqrt(2 * EIGEN_PI)));
        const float* from = values_.data() + margin;
        float* to = smoothed.data() + margin + offset * stride;
        for (std::ptrdiff_t i = 0; i < end - margin; ++i) to[i] += tap * from[i];
    }
    values_.swap(smoothed);
}

double ScoreMap::at(const Vector& place, Vector& gradient) const {
    const Corner corner = corner_of(place);
    if (corner.index < 0) {
        gradient.setZero();
        return 0;
    }
    // The value in one plane of nodes, and its slopes along x and y.
    const auto in_plane = [&](const float* node) {
        const double near_slope = node[1] - node[0];
        const double far_slope = node[side_ + 1] - node[side_];
        const double near = node[0] + corner.x * near_slope;
        const double far = node[side_] + corner.x * far_slope;
        return Vector(near + corner.y * (far - near), near_slope + corner.y * (far_slope - near_slope), far - near);
    };
    const Vector below = in_plane(&values_[corner.index]);
    const Vector above = is_flat() ? below : in_plane(&values_[corner.index + side_ * side_]);
    const Vector mixed = below + corner.z * (above - below);
    gradient = Vector(mixed[1], mixed[2], above[0] - below[0]) * (1 / cell_);
    return mixed[0];
}

}  // namespace punctum::particles
