// Filtering an image of which only the occupied pixels are stored, so that the field's size costs nothing.
#include <algorithm>
#include <limits>
#include <stdexcept>

#include "kernels/particles.hpp"
#include "punctum/particles.hpp"
#include "support/parallel.hpp"

namespace punctum::particles {
namespace {

constexpr std::int64_t kRow = SparseImage::kRow;
constexpr int kTile = 64;  // pixels a side; a tile's filtered values stay in the processor's cache

template <class T>
void check(const SparseImage& image, Stamp<T> stamp) {
    const bool are_keys_sound = std::ranges::is_sorted(image.keys) &&
                                (image.keys.empty() || (image.keys.front() >= 0 && image.keys.back() < kRow * kRow));
    if (image.keys.size() != image.values.size() || !are_keys_sound) {
        throw std::invalid_argument("a sparse image needs rising keys, and a value for each");
    }
    if (stamp.reach < 0 || stamp.reach >= kTile || std::ssize(stamp.values) != stamp.side() * stamp.side()) {
        throw std::invalid_argument("a stamp must be a small square with an odd side");
    }
}

/// An image's pixels in strips of rows, each in the order of its columns. A square is then a few runs of them.
class Strips {
public:
    explicit Strips(const SparseImage& image) {
        pixels_.reserve(image.keys.size());
        for (std::size_t i = 0; i < image.keys.size(); ++i) {
            const int row = int(image.keys[i] / kRow);
            if (strips_.empty() || strips_.back().number != row / kHeight) strips_.push_back({row / kHeight, i});
            pixels_.push_back({row, int(image.keys[i] % kRow), image.values[i]});
        }
        strips_.push_back({std::numeric_limits<std::int64_t>::max(), pixels_.size()});
        for (auto strip = strips_.begin(); strip + 1 != strips_.end(); ++strip) {
            std::ranges::stable_sort(pixels_.begin() + strip[0].begin, pixels_.begin() + strip[1].begin, {},
                                     &Pixel::column);
        }
    }

    /// Calls visit(row, column, value) for the occupied pixels of a square, counted from its corner.
    template <class Visit>
    void visit_square(std::int64_t top, std::int64_t left, int side, const Visit& visit) const {
        auto strip = std::ranges::lower_bound(strips_, top / kHeight, {}, &Strip::number);
        for (; strip->number <= (top + side - 1) / kHeight; ++strip) {
            const auto end = pixels_.begin() + strip[1].begin;
            auto pixel = std::ranges::lower_bound(pixels_.begin() + strip[0].begin, end, left, {}, &Pixel::column);
            for (; pixel != end && pixel->column < left + side; ++pixel) {
                const std::int64_t row = pixel->row - top;
                if (row >= 0 && row < side) visit(int(row), int(pixel->column - left), pixel->value);
            }
        }
    }

private:
    static constexpr int kHeight = 16;
    struct Pixel {
        int row, column;
        double value;
    };
    struct Strip {
        std::int64_t number;
        std::size_t begin;
    };

    std::vector<Pixel> pixels_;
    std::vector<Strip> strips_;  // one more marks the end
};

/// A filter's values, in rows that are padded with zeros to whole vectors.
struct PaddedKernel {
    int reach;
    Box size;
    std::vector<float> values;

    explicit PaddedKernel(Stamp<double> kernel)
        : reach(kernel.reach),
          size{kernel.side(), (kernel.side() + kPadding - 1) / kPadding * kPadding},
          values(size.pixels()) {
        for (int y = 0; y < size.rows; ++y) {
            std::ranges::copy(kernel.values.subspan(y * kernel.side(), kernel.side()), &values[y * size.columns]);
        }
    }
};

/// The keys of the corners of all tiles that have an occupied pixel within `reach`.
std::vector<std::int64_t> tiles_near(const SparseImage& image, int reach) {
    const auto corner = [](std::int64_t index) { return std::max<std::int64_t>(index, 0) / kTile * kTile; };
    std::vector<std::int64_t> tiles;
    for (const std::int64_t key : image.keys) {
        for (auto top = corner(key / kRow - reach); top <= key / kRow + reach; top += kTile) {
            for (auto left = corner(key % kRow - reach); left <= key % kRow + reach; left += kTile) {
                constexpr std::ptrdiff_t kMostTouched = 9;  // tiles by one pixel; the next mostly touches the same
                const std::int64_t tile = top * kRow + left;
                const auto recent = tiles.end() - std::min(kMostTouched, std::ssize(tiles));
                if (std::find(recent, tiles.end(), tile) == tiles.end()) tiles.push_back(tile);
            }
        }
    }
    std::ranges::sort(tiles);
    tiles.erase(std::unique(tiles.begin(), tiles.end()), tiles.end());
    return tiles;
}

std::vector<Peak> peaks_in_tile(const Strips& image, const PaddedKernel& kernel, double least, std::int64_t tile) {
    const int margin = kernel.reach + 1;  // the pixels that bear on the tile, and on those that border it
    const int rows = kTile + 2 * margin + 2 * kernel.reach;
    const int side = rows + kPadding;
    std::vector<float> filtered(std::size_t(rows) * side);
    const auto stamp = [&](int row, int column, double value) {
        float* to = &filtered[row * side + column];
        with_simd([&](auto simd) { stamp_kernel<simd>(kernel.values.data(), kernel.size, float(value), to, side); });
    };
    image.visit_square(tile / kRow - margin, tile % kRow - margin, kTile + 2 * margin, stamp);

    std::vector<Peak> peaks;
    const int first = margin + kernel.reach;
    for (int y = 0; y < kTile; ++y) {
        for (int x = 0; x < kTile; ++x) {
            const float* at = &filtered[(first + y) * side + first + x];
            // Of equal neighbours the first is the peak.
            const auto tops = [&](int offset) { return *at > at[-offset] && *at >= at[offset]; };
            if (*at > least && tops(1) && tops(side - 1) && tops(side) && tops(side + 1)) {
                peaks.push_back({tile + y * kRow + x, *at});
            }
        }
    }
    return peaks;
}

}  // namespace

std::vector<Peak> filtered_peaks(const SparseImage& image, Stamp<double> kernel, double least,
                                 const Execution& execution) {
    check(image, kernel);
    const std::vector<std::int64_t> tiles = tiles_near(image, kernel.reach);
    const Strips strips(image);
    const PaddedKernel padded(kernel);
    std::vector<std::vector<Peak>> by_tile(tiles.size());
    constexpr int kTilesPerTask = 16;
    parallel_for(std::ssize(tiles), kTilesPerTask, execution, [&](Range range) {
        for (auto i = range.begin; i < range.end; ++i) by_tile[i] = peaks_in_tile(strips, padded, least, tiles[i]);
    });
    std::vector<Peak> peaks;
    for (const auto& own : by_tile) peaks.insert(peaks.end(), own.begin(), own.end());
    return peaks;
}

void sum_zones(const SparseImage& image, std::span<const std::int64_t> centres, Stamp<int> zones, int count,
               const Execution& execution, std::span<double> sums) {
    check(image, zones);
    if (std::ranges::max(zones.values) >= count || sums.size() != centres.size() * count) {
        throw std::invalid_argument("each centre needs a sum for each zone");
    }
    const Strips strips(image);
    constexpr int kCentresPerTask = 256;
    parallel_for(std::ssize(centres), kCentresPerTask, execution, [&](Range range) {
        for (auto i = range.begin; i < range.end; ++i) {
            const auto add = [&](int row, int column, double value) {
                const int zone = zones.values[row * zones.side() + column];
                if (zone >= 0) sums[i * count + zone] += value;
            };
            strips.visit_square(centres[i] / kRow - zones.reach, centres[i] % kRow - zones.reach, zones.side(), add);
        }
    });
}

}  // namespace punctum::particles
