// Copies boxes out of frames and camera maps, with NaN for the pixels that must not be fitted.
#include "localize/boxes.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/known_light.hpp"
#include "kernels/mix.hpp"

namespace punctum {
namespace {

constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
constexpr std::array kMaps = {&Camera::offset, &Camera::photons_per_count, &Camera::read_variance};

}  // namespace

/// Lets `read` write the part of the newest box that lies within the frame.
template <class Read>
void Boxes::cut(std::vector<float>& plane, Read read) const {
    float* to = newest(plane);
    const auto [frame, top, left] = places_.back();
    const int first_row = std::max(top, 0);
    const int first_column = std::max(left, 0);
    const Box inside{std::min(top + box_.rows, job_.frames.box.rows) - first_row,
                     std::min(left + box_.columns, job_.frames.box.columns) - first_column};
    if (inside.rows < box_.rows || inside.columns < box_.columns) std::fill_n(to, box_.pixels(), kNaN);
    if (inside.rows <= 0 || inside.columns <= 0) return;
    to += (first_row - top) * box_.columns + first_column - left;
    with_simd([&](auto simd) { read(simd, first_row, first_column, inside, to); });
}

void Boxes::add(Place place) {
    places_.push_back(place);
    cut(job_.frames, place.frame, planes_[0]);
    leave_out({job_.detection.bad_pixels, std::size_t(job_.detection.bad_count)}, size() - 1);
    for (std::size_t i = 0; i < kMaps.size(); ++i) {
        if (const Stack& map = (job_.camera.*kMaps[i]).pixels; map.data) cut(map, 0, planes_[i + 1]);
    }
    if (job_.background.pattern.data) add_known_background();
}

/// Only what rises above the box's darkest pixel is taken out. The flat background of the fit thus stays a count of
/// photons, for which its start and its bound are made.
void Boxes::add_known_background() {
    const Camera& camera = job_.camera;
    const int pixels = box_.pixels();
    cut(known_, [&](auto simd, int top, int left, Box size, float* to) {
        mix_kernel<simd>(job_.background, places_.back().frame, top, left, size, to, box_.columns);
    });
    const KnownLightJob light{.pixels = pixels,
                              .noise_share = job_.background.noise_share,
                              .known = newest(known_),
                              .offset = newest(planes_[1]),
                              .photons_per_count = camera.photons_per_count.pixels.data ? newest(planes_[2]) : nullptr,
                              .read_variance = newest(planes_[3])};
    with_simd([&](auto simd) { known_light_kernel<simd>(camera, light); });
}

float Boxes::known_background(std::ptrdiff_t index, float x, float y) const {
    if (!job_.background.pattern.data || !std::isfinite(x + y)) return 0;
    const int row = int(std::clamp(y, 0.0f, box_.rows - 1.0f));
    const int column = int(std::clamp(x, 0.0f, box_.columns - 1.0f));
    return known_[index * box_.pixels() + row * box_.columns + column];
}

/// The pixels of the newest box in a plane, which grows to hold them.
float* Boxes::newest(std::vector<float>& plane) const {
    const std::size_t end = places_.size() * box_.pixels();
    if (plane.size() < end) plane.resize(2 * end);
    return plane.data() + end - box_.pixels();
}

void Boxes::prefetch(Place place) const {
    constexpr int kBytesPerPixel[] = {1, 2, 2, 4, 4, 4, 8};  // in the order of PixelType
    const Stack& frames = job_.frames;
    const int column = std::clamp(place.left + box_.columns / 2, 0, frames.box.columns - 1);
    for (int row = std::max(place.top, 0); row < std::min(place.top + box_.rows, frames.box.rows); ++row) {
        const std::ptrdiff_t pixel =
            place.frame * frames.image_stride + row * frames.row_stride + column * frames.column_stride;
        __builtin_prefetch(static_cast<const char*>(frames.data) + pixel * kBytesPerPixel[int(frames.type)]);
    }
}

void Boxes::cut(const Stack& stack, std::ptrdiff_t image, std::vector<float>& plane) const {
    cut(plane, [&](auto simd, int top, int left, Box size, float* to) {
        read_kernel<simd>(stack, image, top, left, size, to, box_.columns);
    });
}

void Boxes::photons(std::ptrdiff_t index, float* to) const {
    const Camera& camera = job_.camera;
    const int pixels = box_.pixels();
    const float* counts = this->counts(index);
    const float* offsets = planes_[1].empty() ? nullptr : &planes_[1][index * pixels];
    const float* gains = planes_[2].empty() ? nullptr : &planes_[2][index * pixels];
    for (int i = 0; i < pixels; ++i) to[i] = counts[i] - (offsets ? offsets[i] : camera.offset.typical);
    for (int i = 0; i < pixels; ++i) to[i] *= gains ? gains[i] : camera.photons_per_count.typical;
    for (int i = 0; i < pixels; ++i) to[i] += counts[i] < camera.saturation ? 0 : kNaN;
}

void Boxes::leave_out(std::span<const std::int32_t> pixels, std::ptrdiff_t index) {
    const int columns = job_.frames.box.columns;
    const auto [frame, top, left] = places_[index];
    for (auto at = std::ranges::lower_bound(pixels, top * columns); at != pixels.end(); ++at) {
        const int row = *at / columns - top;
        const int column = *at % columns - left;
        if (row >= box_.rows) break;
        if (column >= 0 && column < box_.columns) {
            planes_[0][index * box_.pixels() + row * box_.columns + column] = kNaN;
        }
    }
}

Camera Boxes::camera() const {
    Camera camera = job_.camera;
    for (std::size_t i = 0; i < kMaps.size(); ++i) {
        const std::vector<float>& plane = planes_[i + 1];
        if (!plane.empty()) (camera.*kMaps[i]).pixels = Stack::packed(plane.data(), size(), box_);
    }
    return camera;
}

}  // namespace punctum
