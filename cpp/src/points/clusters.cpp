#include "punctum/clusters.hpp"

#include <numeric>
#include <stdexcept>

#include "support/parallel.hpp"

namespace punctum {
namespace {

using Point = Cells::Point;
using Position = std::array<double, 3>;
using Near = std::span<const int>;

double squared_distance(const Position& a, const Position& b) {
    const double x = a[0] - b[0], y = a[1] - b[1], z = a[2] - b[2];
    return x * x + y * y + z * z;
}

template <class Wanted, class Visit>
void sweep(const Cells& cells, const Execution& execution, const Wanted& wanted, const Visit& visit) {
    parallel_for(cells.columns(), 4096, execution,
                 [&](Range range) { cells.sweep({int(range.begin), int(range.end)}, wanted, visit); });
}

/// Sets each point's count. Only cells of fewer than `most` points search, so the time is at most linear in `most`.
void count_up_to(Cells& cells, double radius, int most, const Execution& execution) {
    if (most < 1) throw std::invalid_argument("the number of points must be at least 1");
    const double limit = radius * radius;
    const auto undecided = [&](int cell) {
        const int own = int(cells[cell].size());
        for (Point& point : cells[cell]) point.count = std::min(own, most);
        return own < most;
    };
    sweep(cells, execution, undecided, [&](int cell, Near near) {
        for (Point& point : cells[cell]) {
            int count = point.count;
            for (std::size_t i = 0; i < near.size() && count < most; ++i)
                for (const Point& other : cells[near[i]]) count += squared_distance(point.at, other.at) <= limit;
            point.count = std::min(count, most);
        }
    });
}

struct Box {
    Position low, high;

    explicit Box(std::span<const Point> points) : low(points[0].at), high(low) {
        for (const Point& point : points) {
            for (int axis = 0; axis < 3; ++axis)
                low[axis] = std::min(low[axis], point.at[axis]), high[axis] = std::max(high[axis], point.at[axis]);
        }
    }

    /// Moves the points within reach of the box to the front, and returns them.
    std::span<Point> reaching(std::span<Point> points, double limit) const {
        const auto rest = std::ranges::partition(points, [&](const Point& point) {
            Position nearest;
            for (int axis = 0; axis < 3; ++axis) nearest[axis] = std::clamp(point.at[axis], low[axis], high[axis]);
            return squared_distance(point.at, nearest) <= limit;
        });
        return points.first(points.size() - rest.size());
    }
};

/// Whether any pair is within reach. Large sets are pruned and halved, which reorders them: two dense clouds that just
/// miss each other would otherwise cost the product of their sizes.
bool touch(std::span<Point> a, std::span<Point> b, double limit) {
    constexpr std::size_t kFew = 8;
    if (a.size() < b.size()) std::swap(a, b);
    for (const Point& one : b.first(b.size() <= kFew ? b.size() : 1)) {
        for (const Point& other : a)
            if (squared_distance(one.at, other.at) <= limit) return true;
    }
    if (b.size() <= kFew || (a = Box(b).reaching(a, limit)).empty()) return false;
    const Box box(a);
    b = box.reaching(b, limit);
    const int axis = std::ranges::max({0, 1, 2}, {}, [&](int i) { return box.high[i] - box.low[i]; });
    const std::size_t half = a.size() / 2;
    std::ranges::nth_element(a, a.begin() + half, {}, [&](const Point& point) { return point.at[axis]; });
    return touch(a.first(half), b, limit) || touch(a.subspan(half), b, limit);
}

/// Each cell's cluster, numbered in the cells' order, or -1. Its first `cores[cell]` points are its core points.
std::vector<int> connect(Cells& cells, const std::vector<int>& cores, double limit, const Execution& execution) {
    std::vector<int> parent(cells.size());  // never after the cell itself
    std::iota(parent.begin(), parent.end(), 0);
    const auto root = [&](int cell) {
        while (parent[cell] != cell) cell = parent[cell] = parent[parent[cell]];
        return cell;
    };
    const auto has_core = [&](int cell) { return cores[cell] > 0; };
    sweep(cells, {1, execution.poll}, has_core, [&](int cell, Near near) {
        for (const int other : near) {
            if (other > cell || !has_core(other)) continue;
            const int ours = root(cell), theirs = root(other);
            if (ours != theirs && touch(cells[cell].first(cores[cell]), cells[other].first(cores[other]), limit))
                parent[std::max(ours, theirs)] = std::min(ours, theirs);
        }
    });
    for (int cell = 0, clusters = 0; cell < cells.size(); ++cell)
        parent[cell] = !has_core(cell) ? -1 : parent[cell] == cell ? clusters++ : parent[parent[cell]];
    return parent;
}

}  // namespace

void count_neighbours(const Points& points, double radius, int most, const Execution& execution, int* counts) {
    Cells cells(points, radius);
    count_up_to(cells, radius, most, execution);
    std::fill_n(counts, points.size, 0);
    for (int cell = 0; cell < cells.size(); ++cell)
        for (const Point& point : cells[cell]) counts[point.row] = point.count;
}

void dbscan(const Points& points, double radius, int min_points, const Execution& execution, int* labels) {
    Cells cells(points, radius);
    count_up_to(cells, radius, min_points, execution);
    std::vector<int> cores(cells.size());
    for (int cell = 0; cell < cells.size(); ++cell) {
        const auto rest = std::ranges::partition(cells[cell], [&](const Point& p) { return p.count == min_points; });
        cores[cell] = int(cells[cell].size() - rest.size());
    }
    const double limit = radius * radius;
    const std::vector<int> cluster = connect(cells, cores, limit, execution);

    std::fill_n(labels, points.size, -1);
    const auto has_border = [&](int cell) {
        for (const Point& point : cells[cell]) labels[point.row] = cluster[cell];
        return cores[cell] < std::ssize(cells[cell]);
    };
    sweep(cells, execution, has_border, [&](int cell, Near near) {
        if (std::ranges::all_of(near, [&](int other) { return cluster[other] < 0 || cluster[other] == cluster[cell]; }))
            return;
        for (const Point& point : cells[cell].subspan(cores[cell])) {
            double nearest = limit;
            const auto look_in = [&](int other) {
                for (const Point& core : cells[other].first(cores[other])) {
                    const double distance = squared_distance(point.at, core.at);
                    if (distance <= nearest) nearest = distance, labels[point.row] = cluster[other];
                }
            };
            look_in(cell);
            std::ranges::for_each(near, look_in);
        }
    });
}

}  // namespace punctum
