// Evaluates the emitters' images a batch at a time, and adds each into its frame.
#include "punctum/draw.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "punctum/images.hpp"
#include "support/checks.hpp"

namespace punctum {
namespace {

constexpr std::ptrdiff_t kBatchSize = 64;  // it fills the lanes, and the images stay in the cache

struct Corner {
    std::int32_t frame;
    int top, left;
};

bool can_be_drawn(const DrawJob& job, std::int32_t frame, const double* theta, int count) {
    const bool is_finite = std::all_of(theta, theta + count - 1, [](double value) { return std::isfinite(value); });
    const bool is_near = theta[kX] > -job.reach && theta[kX] < job.frame_size.columns + job.reach &&
                         theta[kY] > -job.reach && theta[kY] < job.frame_size.rows + job.reach;
    return is_finite && is_near && frame >= 0 && frame < job.frames;
}

void add_image(const DrawJob& job, Corner corner, const double* image) {
    const int side = 2 * job.reach + 1;
    const Box size = job.frame_size;
    float* frame = job.photons + std::ptrdiff_t(corner.frame) * size.pixels();
    for (int row = std::max(corner.top, 0); row < std::min(corner.top + side, size.rows); ++row) {
        const double* from = image + (row - corner.top) * side;
        for (int column = std::max(corner.left, 0); column < std::min(corner.left + side, size.columns); ++column) {
            frame[row * size.columns + column] += float(from[column - corner.left]);
        }
    }
}

}  // namespace

void draw_emitters(const Psf& psf, const DrawJob& job) {
    check_box(job.frame_size, kMaxImageSide, "frames");
    if (job.reach < 0 || job.reach > kMaxImageSide) throw std::invalid_argument("the reach is out of range");
    const int count = parameter_count(psf);
    const Box box{2 * job.reach + 1, 2 * job.reach + 1};
    std::vector<Corner> corners;
    std::vector<double> parameters;
    std::vector<double> images;
    for (std::ptrdiff_t next = 0; next < job.size;) {
        corners.clear();
        parameters.clear();
        for (; next < job.size && std::ssize(corners) < kBatchSize; ++next) {
            const double* theta = job.parameters + next * count;
            if (!can_be_drawn(job, job.frame[next], theta, count)) continue;
            const int top = int(std::floor(theta[kY])) - job.reach;
            const int left = int(std::floor(theta[kX])) - job.reach;
            corners.push_back({job.frame[next], top, left});
            const auto in_box = parameters.insert(parameters.end(), theta, theta + count);
            in_box[kX] -= left;
            in_box[kY] -= top;
            in_box[count - 1] = 0;
        }
        images.resize(corners.size() * box.pixels());
        ImageJob batch;
        batch.box = box;
        batch.size = std::ssize(corners);
        batch.parameters = parameters.data();
        batch.mean = images.data();
        evaluate_images(psf, batch, Precision::float32);
        for (std::size_t i = 0; i < corners.size(); ++i) add_image(job, corners[i], images.data() + i * box.pixels());
    }
}

}  // namespace punctum
