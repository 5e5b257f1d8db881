// Blinks on a grid of square cells, and their background. Lengths are in typical errors.
#pragma once

#include <algorithm>
#include <cstdint>

#include "sites/mixture.hpp"

namespace punctum::sites {

class Field {
public:
    /// The side of a cell, and so the least distance up to which a site finds its blinks. It is four errors of a blink
    /// with two and a half times the typical error.
    static constexpr double kCell = 10;

    using Key = std::int64_t;

    explicit Field(std::vector<Blink> blinks);

    std::span<Blink> blinks() { return blinks_; }
    static Key key_of(const Vector& place);

    /// Calls visit(first, last) with the keys that bound each of the three rows of cells around a cell.
    template <class Visit>
    static void rows_around(Key key, Visit&& visit) {
        for (const Key middle : {key - kRow, key, key + kRow}) visit(middle - 1, middle + 1);
    }

    /// Calls visit(blink) for the blinks in the three by three cells around a place.
    template <class Visit>
    void around(const Vector& place, Visit&& visit) {
        rows_around(key_of(place), [&](Key first, Key last) {
            const auto [begin, end] = cells_between(first, last);
            for (int i = cells_[begin].begin; i < cells_[end].begin; ++i) visit(blinks_[i]);
        });
    }

    /// Sets each blink's background to the density of the blinks that the sites leave unexplained in the three by three
    /// cells around it.
    void measure_background();

private:
    static constexpr Key kRow = Key(1) << 32;
    struct Cell {
        Key key;
        int begin;
    };

    std::pair<int, int> cells_between(Key first, Key last) const {
        const int begin = int(std::ranges::lower_bound(cells_, first, {}, &Cell::key) - cells_.begin());
        int end = begin;
        while (cells_[end].key <= last) ++end;
        return {begin, end};
    }

    std::vector<Blink> blinks_;
    std::vector<Cell> cells_;  // the occupied ones; one more marks the end
};

}  // namespace punctum::sites
