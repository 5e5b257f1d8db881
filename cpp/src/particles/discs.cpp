// Which discs hold each place. A grid is hashed into buckets, so that the field's size costs nothing.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "punctum/particles.hpp"

namespace punctum::particles {
namespace {

/// The cells are as wide as a disc. Each lists the discs that touch it, and shares that list with any cell of its hash.
class DiscGrid {
public:
    DiscGrid(std::span<const Place> centres, double radius)
        : cells_per_length_(0.5 / radius), starts_(std::bit_ceil(8 * centres.size() + 1) + 1) {
        const auto visit_buckets = [&](const auto& visit) {
            for (int disc = 0; disc < std::ssize(centres); ++disc) {
                const auto [x, y] = centres[disc];
                for (auto row = cell(y - radius); row <= cell(y + radius); ++row) {
                    for (auto column = cell(x - radius); column <= cell(x + radius); ++column) {
                        visit(bucket(column, row), disc);
                    }
                }
            }
        };
        visit_buckets([&](std::size_t own, int) { ++starts_[own]; });
        std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
        discs_.resize(starts_.back());
        visit_buckets([&](std::size_t own, int disc) { discs_[--starts_[own]] = disc; });
    }

    /// All discs that hold the place, and some others. A disc may be listed twice.
    std::span<const int> near(Place place) const {
        const std::size_t own = bucket(cell(place[0]), cell(place[1]));
        return {discs_.data() + starts_[own], discs_.data() + starts_[own + 1]};
    }

private:
    std::int64_t cell(double position) const {
        constexpr double kFurthest = 0x1p40;  // cells from the origin; the last one takes all beyond, and NaN
        const double cells = position * cells_per_length_;
        return std::int64_t(kFurthest + (cells > -kFurthest ? std::min(cells, kFurthest) : -kFurthest));
    }

    std::size_t bucket(std::uint64_t column, std::uint64_t row) const {
        constexpr std::uint64_t kScatter = 0x9e3779b97f4a7c15;  // 2^64 over the golden ratio
        return (column + (row * kScatter >> 32)) & (starts_.size() - 2);
    }

    double cells_per_length_;
    std::vector<std::size_t> starts_;  // of each bucket's discs; their number is a power of two
    std::vector<int> discs_;
};

}  // namespace

void find_discs(std::span<const Place> centres, double radius, std::span<const Place> places,
                std::span<HoldingDiscs> found) {
    if (!(radius > 0 && std::isfinite(radius)) || found.size() != places.size()) {
        throw std::invalid_argument("discs need a radius, and each place room for its result");
    }
    const DiscGrid grid(centres, radius);
    std::ranges::transform(places, found.begin(), [&](Place place) {
        HoldingDiscs holding{-1, -1};
        double nearest = radius * radius;
        double next = nearest;
        for (const int disc : grid.near(place)) {
            const double across = place[0] - centres[disc][0];
            const double down = place[1] - centres[disc][1];
            const double square = across * across + down * down;
            if (square < nearest) {
                holding = {disc, holding.nearest};
                next = nearest;
                nearest = square;
            } else if (square < next && disc != holding.nearest) {
                holding.next = disc;
                next = square;
            }
        }
        return holding;
    });
}

}  // namespace punctum::particles
