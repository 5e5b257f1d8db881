// The first moments of what the blobs leave, within a window that has a blob's own shape.
#include "localize/centroids.hpp"

#include <cmath>

#include "localize/blobs.hpp"

namespace punctum {
namespace {

// The window fades between these squared distances, in the blob's standard deviations. A wider one sees more of a
// path's faint ends, and more of the background's noise.
constexpr float kWindowFull = 7;
constexpr float kWindowEnd = 15;
constexpr float kLitHeight = 3;  // standard deviations; the window also takes in the light that stands out beyond it

float value_at(const Map& map, int pixel) {
    return map.pixels.data ? static_cast<const float*>(map.pixels.data)[pixel] : map.typical;
}

}  // namespace

CentroidMeter::CentroidMeter(const Context& context)
    : context_(context), boxes_(context.job, context.job.detection.reach) {}

void CentroidMeter::add_light(const float* blob, std::vector<float>& image) const {
    Vector<float, Blob::kCount> theta = Vector<float, Blob::kCount>::Zero();
    std::copy_n(blob, kBlobParameters, theta.data());
    const auto add = [&](int pixel, float light, const auto&) { image[pixel] += light; };
    Blob{}.at<float>(theta, boxes_.box(), nullptr).for_each(add);
}

void CentroidMeter::read(const Group& blobs) {
    boxes_.clear(blobs.box);
    boxes_.add(blobs.place());
    boxes_.leave_out(blobs.frame->spike_pixels, 0);
    const Box box = boxes_.box();
    residual_.resize(box.pixels());
    variance_.resize(box.pixels());
    std::vector<float>& mean = variance_;
    std::ranges::fill(mean, blobs.fit.theta[Crowd::kCount - 1]);
    for (int k = 0; k < blobs.size; ++k) add_light(blobs.fit.theta + k * kBlobParameters, mean);
    others_.clear();
    const std::vector<Spot>& spots = blobs.frame->spots;
    for (int i = 0; i < std::ssize(spots); ++i) {
        const float x = float(spots[i].left - blobs.left) + spots[i].theta[kX];
        const float y = float(spots[i].top - blobs.top) + spots[i].theta[kY];
        const bool is_near = std::max(std::abs(x - box.columns / 2), std::abs(y - box.rows / 2)) < box.rows;
        if (!is_near || !spots[i].is_in_model || std::count(blobs.members, blobs.members + blobs.size, i)) continue;
        const float emitter[] = {x, y, spots[i].theta[kPhotons]};
        float blob[kBlobParameters];
        start_blob(std::array<const float*, 1>{emitter}, context_.width, blob);
        add_light(blob, mean);
        others_.push_back({x, y});
    }
    const Camera camera = boxes_.camera();
    boxes_.photons(0, residual_.data());
    for (int pixel = 0; pixel < box.pixels(); ++pixel) {
        const float photons = residual_[pixel];
        const float variance = camera.excess * std::max(mean[pixel], 0.0f) + value_at(camera.read_variance, pixel);
        const bool has_count = std::isfinite(photons);
        residual_[pixel] = has_count ? photons - mean[pixel] : 0;
        variance_[pixel] = has_count ? variance : 0;
    }
}

bool CentroidMeter::has_unexplained_light(int row, int column) const {
    const Box box = boxes_.box();
    const int reach = int(std::lround(context_.width));
    float sum = 0, variance = 0;
    for (int r = std::max(row - reach, 0); r <= std::min(row + reach, box.rows - 1); ++r) {
        for (int c = std::max(column - reach, 0); c <= std::min(column + reach, box.columns - 1); ++c) {
            sum += residual_[r * box.columns + c];
            variance += variance_[r * box.columns + c];
        }
    }
    return sum > 0 && sum * sum > kLitHeight * kLitHeight * variance;
}

Centroid CentroidMeter::around(const Group& blobs, int k) const {
    const Box box = boxes_.box();
    const float* blob = blobs.fit.theta + k * kBlobParameters;
    const float sigma_x = std::sqrt(blob[kShape]);
    const float sigma_y = std::sqrt(blob[kShape + 1]);
    const float correlation = blob[kShape + 2];
    std::vector<std::array<float, 2>> others = others_;
    for (int other = 0; other < blobs.size; ++other) {
        const float* theta = blobs.fit.theta + other * kBlobParameters;
        if (other != k) others.push_back({theta[kX], theta[kY]});
    }
    const float farthest = context_.job.detection.reach + 1.0f;

    Centroid centroid{};
    float photons = blob[kPhotons];
    for (int pixel = 0; pixel < box.pixels(); ++pixel) {
        const int row = pixel / box.columns;
        const int column = pixel % box.columns;
        const float offset[] = {column + 0.5f - blob[kX], row + 0.5f - blob[kY]};
        const float own_distance = squared(offset[kX]) + squared(offset[kY]);
        const auto is_nearer = [&](const auto& other) {
            return squared(column + 0.5f - other[kX]) + squared(row + 0.5f - other[kY]) < own_distance;
        };
        if (own_distance > squared(farthest) || std::ranges::any_of(others, is_nearer)) continue;
        const float u = offset[kX] / sigma_x;
        const float v = offset[kY] / sigma_y;
        const float in_sigmas = (u * u - 2 * correlation * u * v + v * v) / (1 - correlation * correlation);
        float window = std::clamp((kWindowEnd - in_sigmas) / (kWindowEnd - kWindowFull), 0.0f, 1.0f);
        if (window < 1 && has_unexplained_light(row, column)) window = 1;
        photons += window * residual_[pixel];
        for (const int axis : {kX, kY}) {
            centroid.shift[axis] += window * offset[axis] * residual_[pixel];
            centroid.variance[axis] += squared(window * offset[axis]) * variance_[pixel];
        }
    }
    photons = std::max(photons, blob[kPhotons]);
    for (const int axis : {kX, kY}) {
        centroid.shift[axis] /= photons;
        centroid.variance[axis] /= squared(photons);
    }
    return centroid;
}

}  // namespace punctum
