// Sorts blinks into cells, and measures their background.
#include "sites/field.hpp"

#include <limits>
#include <numbers>
#include <tuple>

namespace punctum::sites {
namespace {

/// What some cells hold.
struct Contents {
    double unexplained = 0;
    double blinks = 0;
    double z = 0;
    double z_squared = 0;

    void operator+=(const Contents& other) {
        unexplained += other.unexplained;
        blinks += other.blinks;
        z += other.z;
        z_squared += other.z_squared;
    }

    /// The depth of an even layer with the entropy of a Gaussian as wide as the blinks, or as one error.
    double thickness() const {
        const double variance = std::max(z_squared / blinks - z * z / (blinks * blinks), 1.0);
        return std::sqrt(2 * std::numbers::pi * std::numbers::e * variance);
    }
};

Contents contents_of(std::span<const Blink> blinks) {
    Contents contents;
    for (const Blink& blink : blinks) {
        const double share = blink.explained > 0 ? blink.background / (blink.background + blink.explained) : 1;
        contents += {blink.is_fitted ? share : 0, 1, blink.at[2], blink.at[2] * blink.at[2]};
    }
    return contents;
}

}  // namespace

Field::Field(std::vector<Blink> blinks) {
    std::vector<std::tuple<Key, Vector, int>> order;
    order.reserve(blinks.size());
    for (int i = 0; i < std::ssize(blinks); ++i) order.emplace_back(key_of(blinks[i].at), blinks[i].at, i);
    std::ranges::sort(order);

    blinks_.reserve(blinks.size());
    for (const auto& [key, at, i] : order) {
        if (cells_.empty() || cells_.back().key != key) cells_.push_back({key, int(blinks_.size())});
        blinks_.push_back(blinks[i]);
    }
    cells_.push_back({std::numeric_limits<Key>::max(), int(blinks_.size())});
}

Field::Key Field::key_of(const Vector& place) {
    constexpr double kFurthest = 1 << 30;  // keeps the key within its type; what lies beyond shares the last cell
    const auto cell = [&](int axis) { return Key(std::clamp(std::floor(place[axis] / kCell), -kFurthest, kFurthest)); };
    return cell(1) * kRow + cell(0);
}

void Field::measure_background() {
    const int cells = int(cells_.size()) - 1;
    const auto blinks_in = [&](int cell) {
        return std::span(blinks_.begin() + cells_[cell].begin, blinks_.begin() + cells_[cell + 1].begin);
    };
    std::vector<Contents> contents(cells);
    for (int cell = 0; cell < cells; ++cell) contents[cell] = contents_of(blinks_in(cell));

    for (int cell = 0; cell < cells; ++cell) {
        Contents near{.unexplained = 1};  // the mean of a Poisson rate, under a flat prior, is its count plus one
        rows_around(cells_[cell].key, [&](Key first, Key last) {
            const auto [begin, end] = cells_between(first, last);
            for (int other = begin; other < end; ++other) near += contents[other];
        });
        const bool has_depth = blinks_[0].precision[2] > 0;
        const double volume = 9 * kCell * kCell * (has_depth ? near.thickness() : 1);
        for (Blink& blink : blinks_in(cell)) blink.background = near.unexplained / volume;
    }
}

}  // namespace punctum::sites
