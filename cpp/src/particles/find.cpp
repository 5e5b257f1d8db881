// Filtering an image of which only the occupied pixels are stored, so that the field's size costs nothing.
#include <algorithm>
#include <stdexcept>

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

/// As std::lower_bound, in steps that double. It is quicker if the result is near the start.
template <class Iterator>
Iterator first_from(Iterator begin, Iterator end, std::int64_t key) {
    std::ptrdiff_t step = 1;
    for (; step < end - begin && begin[step] < key; step *= 2) begin += step;
    return std::lower_bound(begin, begin + std::min(step, end - begin), key);
}

/// Calls visit(row, column, value) for the occupied pixels of a square, counted from its corner.
template <class Visit>
void visit_square(const SparseImage& image, std::int64_t top, std::int64_t left, int side, const Visit& visit) {
    auto key = image.keys.begin();
    for (int row = 0; row < side; ++row) {
        const std::int64_t first = (top + row) * kRow + left;
        key = first_from(key, image.keys.end(), first);
        for (; key != image.keys.end() && *key < first + side; ++key) {
            visit(row, int(*key - first), image.values[key - image.keys.begin()]);
        }
    }
}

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

std::vector<Peak> peaks_in_tile(const SparseImage& image, Stamp<double> kernel, double least, std::int64_t tile) {
    const int margin = kernel.reach + 1;  // the pixels that bear on the tile, and on those that border it
    const int side = kTile + 2 * margin + 2 * kernel.reach;
    std::vector<double> filtered(std::size_t(side) * side);
    const auto stamp = [&](int row, int column, double value) {
        for (int y = 0; y < kernel.side(); ++y) {
            double* to = &filtered[(row + y) * side + column];
            for (int x = 0; x < kernel.side(); ++x) to[x] += value * kernel.values[y * kernel.side() + x];
        }
    };
    visit_square(image, tile / kRow - margin, tile % kRow - margin, kTile + 2 * margin, stamp);

    std::vector<Peak> peaks;
    const int first = margin + kernel.reach;
    for (int y = 0; y < kTile; ++y) {
        for (int x = 0; x < kTile; ++x) {
            const double* at = &filtered[(first + y) * side + first + x];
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
    std::vector<std::vector<Peak>> by_tile(tiles.size());
    constexpr int kTilesPerTask = 16;
    parallel_for(std::ssize(tiles), kTilesPerTask, execution, [&](Range range) {
        for (auto i = range.begin; i < range.end; ++i) by_tile[i] = peaks_in_tile(image, kernel, least, tiles[i]);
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
    constexpr int kCentresPerTask = 256;
    parallel_for(std::ssize(centres), kCentresPerTask, execution, [&](Range range) {
        for (auto i = range.begin; i < range.end; ++i) {
            const auto add = [&](int row, int column, double value) {
                const int zone = zones.values[row * zones.side() + column];
                if (zone >= 0) sums[i * count + zone] += value;
            };
            visit_square(image, centres[i] / kRow - zones.reach, centres[i] % kRow - zones.reach, zones.side(), add);
        }
    });
}

}  // namespace punctum::particles
