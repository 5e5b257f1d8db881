// Drawing points: the sorting of their Gaussians for the kernel, and histograms that wrap around.
#include "kernels/render.hpp"

#include <cmath>
#include <numbers>
#include <stdexcept>

#include "support/parallel.hpp"

namespace punctum {
namespace {

/// Sorts Gaussians into bands of rows that fit the cache, and that threads draw without meeting.
class Bands {
public:
    explicit Bands(const Canvas& canvas) : canvas_(canvas) {
        while (height_bits_ < kMostHeightBits && (canvas.stride << height_bits_) < kBandPixels) ++height_bits_;
        per_plane_ = ((canvas.size[1] - 1) >> height_bits_) + 1;
        bands_.resize(std::size_t(per_plane_) * canvas.size[2]);
        for (int axis = 0; axis < 3; ++axis) scale_[axis] = 1 / canvas.step[axis];
    }

    void add(const Points& points, std::ptrdiff_t row, float weight) {
        Profile across;
        Profile down;
        Profile deep{};
        if (!std::isfinite(weight) || !place(points, row, 0, across) || !place(points, row, 1, down)) return;
        if (points.position[2] && !place(points, row, 2, deep)) return;
        for (int plane = deep.first; plane <= deep.last; ++plane) {
            const float part = points.position[2] ? weight * share(deep, plane) : weight;
            for (int index = down.first >> height_bits_; index <= down.last >> height_bits_; ++index) {
                Band& band = bands_[std::size_t(plane) * per_plane_ + index];
                const int slot = band.count % Splats::kSize;
                if (slot == 0) band.splats.push_back(kUnused);
                Splats& splats = band.splats.back();
                splats.centre[0][slot] = float(across.centre);
                splats.centre[1][slot] = float(down.centre - (index << height_bits_));
                splats.width[0][slot] = float(across.width);
                splats.width[1][slot] = float(down.width);
                splats.weight[slot] = part;
                ++band.count;
                ++waiting_;
            }
        }
    }

    /// Whether enough is waiting to be worth a visit to every band.
    bool is_full() const { return waiting_ >= std::max<std::size_t>(kMostWaiting, bands_.size()); }

    void draw(const Execution& execution) {
        parallel_for(std::ssize(bands_), 1, execution, [&](Range task) {
            Band& band = bands_[task.begin];
            const int top = int(task.begin % per_plane_) << height_bits_;
            const Box size{std::min(1 << height_bits_, canvas_.size[1] - top), canvas_.size[0]};
            float* pixels = canvas_.data + (task.begin / per_plane_ * canvas_.size[1] + top) * canvas_.stride;
            with_simd([&](auto simd) {
                render_kernel<simd>(band.splats.data(), std::ssize(band.splats), size, pixels, int(canvas_.stride));
            });
            band.splats.clear();
            band.count = 0;
        });
        waiting_ = 0;
    }

private:
    static constexpr int kLeastHeightBits = 4;            // in lower bands, many Gaussians would be drawn twice
    static constexpr int kMostHeightBits = 7;             // with higher ones, a narrow image would leave threads idle
    static constexpr int kBandPixels = 1 << 16;           // fits a second-level cache
    static constexpr std::size_t kMostWaiting = 1 << 18;  // Gaussians; trades memory for passes over the canvas
    static constexpr double kNarrowest = 1e-3;  // pixels; a width of 0 is drawn as this, and so falls in one pixel
    static constexpr double kWidest = 1e8;      // pixels; the ends of a wider Gaussian might not fit an int

    struct Band {
        std::vector<Splats> splats;
        unsigned count = 0;
    };
    /// A Gaussian along one axis, in pixels.
    struct Profile {
        double centre, width;
        int first, last;
    };
    /// Gaussians that have no weight, and lie wholly left of the canvas.
    static constexpr Splats kUnused = [] {
        Splats splats{};
        for (int i = 0; i < Splats::kSize; ++i) {
            splats.centre[0][i] = -9;
            splats.width[0][i] = 1;
            splats.width[1][i] = 1;
        }
        return splats;
    }();

    /// Fills in a row's profile along one axis, and returns whether it touches the canvas.
    bool place(const Points& points, std::ptrdiff_t row, int axis, Profile& profile) const {
        const double centre = (points.position[axis][row] - canvas_.origin[axis]) * scale_[axis];
        const double width = std::max(points.error[axis][row] * scale_[axis], kNarrowest);
        const double low = centre - kGaussianReach * width;
        const double high = centre + kGaussianReach * width;
        if (!(high > 0 && low < canvas_.size[axis] && width < kWidest)) return false;
        profile = {centre, width, std::max(int(low), 0), std::min(int(high), canvas_.size[axis] - 1)};
        return true;
    }

    /// Returns the part of a Gaussian along z that falls in one plane.
    static float share(const Profile& profile, int plane) {
        const auto mass_to = [&](int edge) {
            const float u = float((edge - profile.centre) / profile.width);
            return std::erf(std::clamp(u, -kGaussianReach, kGaussianReach) / std::numbers::sqrt2_v<float>);
        };
        static const float kWhole = 2 * std::erf(kGaussianReach / std::numbers::sqrt2_v<float>);
        return (mass_to(plane + 1) - mass_to(plane)) / kWhole;
    }

    const Canvas& canvas_;
    double scale_[3];
    int height_bits_ = kLeastHeightBits;  // a band has 2^height_bits_ rows
    int per_plane_;
    std::size_t waiting_ = 0;
    std::vector<Band> bands_;
};

}  // namespace

void render(const Points& points, const double* weights, const Canvas& canvas, const Execution& execution) {
    if (canvas.stride < std::max(canvas.size[0], kLeastStride) || std::ranges::min(canvas.size) < 1) {
        throw std::invalid_argument("the canvas is empty, or its rows are too close");
    }
    if (std::ranges::max(canvas.size) > kLongestSide) throw std::invalid_argument("a side of the canvas is too long");
    if (!points.error[0]) return with_simd([&](auto simd) { histogram_kernel<simd>(points, weights, canvas); });
    if (points.position[2] && !points.error[2]) throw std::invalid_argument("a volume needs widths along z");
    Bands bands(canvas);
    for (std::ptrdiff_t row = 0; row < points.size; ++row) {
        bands.add(points, row, weights ? float(weights[row]) : 1);
        if (bands.is_full()) bands.draw(execution);
    }
    bands.draw(execution);
}

void fold(const Points& points, const double* weights, double pixel, double angle, int bits, float* images) {
    constexpr double kFar = double(std::int64_t(1) << 40);  // makes every index positive, so that casts round down
    const double cosine = std::cos(angle) / pixel;
    const double sine = std::sin(angle) / pixel;
    const std::int64_t mask = (1 << bits) - 1;
    for (std::ptrdiff_t row = 0; row < points.size; ++row) {
        const double x = points.position[0][row];
        const double y = points.position[1][row];
        const double u = cosine * x + sine * y;
        const double v = cosine * y - sine * x;
        if (!(std::abs(u) + std::abs(v) < kFar)) continue;
        const std::int64_t half = points.layer ? points.layer[row] & 1 : 0;
        const std::int64_t image_row = std::int64_t(v + kFar) & mask;
        const std::int64_t image_column = std::int64_t(u + kFar) & mask;
        images[(half << bits | image_row) << bits | image_column] += float(weights[row]);
    }
}

}  // namespace punctum
