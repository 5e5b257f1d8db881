#include "punctum/neighbours.hpp"

#include <bit>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <utility>

#include "support/memory.hpp"

namespace punctum {
namespace {

using Entry = Neighbours::Entry;

/// Deals the entries into buckets by their keys' leading bits, until few are left in each. `order_ties` gets every
/// run of equal keys that is longer than that, and insertion by `before` does the rest.
template <class Before, class OrderTies>
void sort_by_key(std::span<Entry> entries, std::vector<Entry>& spare, const Before& before,
                 const OrderTies& order_ties) {
    constexpr int kFew = 12, kMostBits = 11;
    const int size = int(entries.size());
    if (size > kFew) {
        std::int64_t low = entries[0].key, high = low;
        for (const Entry entry : entries)
            low = entry.key < low ? entry.key : low, high = entry.key > high ? entry.key : high;
        if (low == high) return order_ties(entries);
        const int bits = std::min(int(std::bit_width(unsigned(size))) + 1, kMostBits);
        const int shift = std::max(int(std::bit_width(std::uint64_t(high - low))) - bits, 0);
        const int buckets = int((high - low) >> shift) + 1;
        int ends[1 << kMostBits], fullest = 0;
        std::fill_n(ends, buckets, 0);
        for (const Entry entry : entries) fullest = std::max(fullest, ++ends[(entry.key - low) >> shift]);
        for (int bucket = 0, sum = 0; bucket < buckets; ++bucket) sum += std::exchange(ends[bucket], sum);
        spare.assign(entries.begin(), entries.end());
        for (const Entry entry : spare) entries[ends[(entry.key - low) >> shift]++] = entry;
        for (int bucket = 0, begin = 0; fullest > kFew && bucket < buckets; begin = ends[bucket++]) {
            const int count = ends[bucket] - begin;
            if (count > kFew) sort_by_key(entries.subspan(begin, count), spare, before, order_ties);
        }
    }
    for (int i = 1; i < size; ++i) {
        const Entry entry = entries[i];
        int to = i;
        for (; to > 0 && before(entry, entries[to - 1]); --to) entries[to] = entries[to - 1];
        entries[to] = entry;
    }
}

constexpr double kLimit = 1 << 29;

/// Rounds down, within a range that leaves room for the neighbours of a key.
std::int64_t step(double value) { return std::int64_t(std::clamp(value, -kLimit, kLimit) + kLimit); }

}  // namespace

Neighbours::Neighbours(const Points& points, double reach) {
    if (!(reach > 0)) throw std::invalid_argument("the reach of a search must be positive");
    if (points.size > std::numeric_limits<int>::max() / 2) throw std::invalid_argument("too many rows to search");
    const double *x = points.position[0], *y = points.position[1];
    reserve_large(entries_, points.size);
    for (int row = 0; row < points.size; ++row) {
        const std::int64_t layer = points.layer ? points.layer[row] : 0;
        if (layer >= 0 && std::isfinite(x[row] + y[row])) entries_.push_back({layer, row});
    }
    std::vector<Entry> spare;
    const auto by_key = [](Entry a, Entry b) { return a.key < b.key; };
    if (!std::ranges::is_sorted(entries_, by_key)) sort_by_key(entries_, spare, by_key, [](auto) {});
    double pairs = 0;
    for (int begin = 0, end = 0; begin < size(); begin = end) {
        while (end < size() && entries_[end].key == entries_[begin].key) ++end;
        layers_.push_back({entries_[begin].key, {begin, end}});
        pairs += double(end - begin) * (end - begin);
    }
    in_strips_ = pairs > 256.0 * size();

    const auto by_value = [&](Entry a, Entry b) {
        if (a.key != b.key) return a.key < b.key;
        for (const auto& columns : {points.position, points.error}) {
            for (const double* column : std::span(columns, 3)) {
                if (!column) continue;
                const auto first = std::bit_cast<std::int64_t>(column[a.row]);  // bits give NaN a place too
                const auto second = std::bit_cast<std::int64_t>(column[b.row]);
                if (first != second) return first < second;
            }
        }
        return false;
    };
    const double along = kSteps / reach, across = in_strips_ ? (1 - 1e-6) / reach : 0;
    for (const Layer& layer : layers_) {
        const std::span entries(entries_.data() + layer.places.begin, entries_.data() + layer.places.end);
        for (Entry& entry : entries) entry.key = step(y[entry.row] * across) * kStrip + step(x[entry.row] * along);
        sort_by_key(entries, spare, by_value, [&](std::span<Entry> ties) { std::ranges::sort(ties, by_value); });
    }
}

Neighbours::Run Neighbours::layer(std::int64_t id) const {
    const auto found = std::ranges::lower_bound(layers_, id, {}, &Layer::id);
    return found != layers_.end() && found->id == id ? found->places : Run{0, 0};
}

Cells::Cells(const Points& points, double radius) {
    if (!(radius > 0)) throw std::invalid_argument("the radius of a search must be positive");
    if (points.size > std::numeric_limits<int>::max() / 2) throw std::invalid_argument("too many rows to search");
    const auto [x, y, z] = points.position;
    const double scale = std::sqrt(z ? 3.0 : 2.0) * (1 + 1e-6) / radius;  // the margin covers rounding
    std::vector<Entry> entries, spare;
    reserve_large(entries, points.size), reserve_large(spare, points.size);
    for (int row = 0; row < points.size; ++row) {
        const double far = std::abs(x[row]) + std::abs(y[row]) + (z ? std::abs(z[row]) : 0);
        if (!std::isfinite(far)) continue;
        if (!(far * scale < kLimit))
            throw std::invalid_argument("a position lies over 300 million times the radius from the origin");
        entries.push_back({step(y[row] * scale) * kStrip + step(x[row] * scale), row});
    }
    const auto sort = [&](std::span<Entry> some) {
        sort_by_key(some, spare, [](Entry a, Entry b) { return a.key < b.key; }, [](auto) {});
    };
    sort(entries);
    const int count = int(entries.size());
    reserve_large(points_, count), reserve_large(cells_, count + 1), reserve_large(columns_, count + 1);
    for (const Entry entry : entries)
        points_.push_back({{x[entry.row], y[entry.row], z ? z[entry.row] : 0}, entry.row});
    for (int begin = 0, end = 0; begin < count; begin = end) {
        while (end < count && entries[end].key == entries[begin].key) ++end;
        columns_.push_back({entries[begin].key, int(cells_.size())});
        if (!z) {
            cells_.push_back({0, begin});
            continue;
        }
        for (int place = begin; place < end; ++place) entries[place].key = step(points_[place].at[2] * scale);
        sort({entries.data() + begin, entries.data() + end});
        for (int place = begin; place < end; ++place) {
            const Entry entry = entries[place];
            if (place == begin || entry.key != cells_.back().key) cells_.push_back({entry.key, place});
            points_[place] = {{x[entry.row], y[entry.row], z[entry.row]}, entry.row};
        }
    }
    columns_.push_back({std::numeric_limits<std::int64_t>::max(), int(cells_.size())});
    cells_.push_back({0, count});
}

}  // namespace punctum
