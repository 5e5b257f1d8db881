// Counts of neighbours, and DBSCAN, on cells whose points are all within the radius of each other.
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
    const double x = a[0] - b[0];
    const double y = a[1] - b[1];
    const double z = a[2] - b[2];
    return x * x + y * y + z * z;
}

template <class Wanted, class Visit>
void sweep(const Cells& cells, const Execution& execution, const Wanted& wanted, const Visit& visit) {
    constexpr int kColumnsPerTask = 4096;
    parallel_for(cells.columns(), kColumnsPerTask, execution,
                 [&](Range range) { cells.sweep({int(range.begin), int(range.end)}, wanted, visit); });
}

/// Sets each point's count. Only cells of fewer than `most` points search, so the time is at most linear in `most`.
void count_up_to(Cells& cells, double radius, int most, const Execution& execution) {
    if (most < 1) throw std::invalid_argument("the number of points must be at least 1");
    const double squared_radius = radius * radius;
    const auto is_undecided = [&](int cell) {
        const int own = int(cells[cell].size());
        for (Point& point : cells[cell]) point.count = std::min(own, most);
        return own < most;
    };
    sweep(cells, execution, is_undecided, [&](int cell, Near near) {
        for (Point& point : cells[cell]) {
            int count = point.count;
            for (std::size_t i = 0; i < near.size() && count < most; ++i)
                for (const Point& other : cells[near[i]])
                    count += squared_distance(point.at, other.at) <= squared_radius;
            point.count = std::min(count, most);
        }
    });
}

struct BoundingBox {
    Position low, high;

    explicit BoundingBox(std::span<const Point> points) : low(points[0].at), high(low) {
        for (const Point& point : points) {
            for (int axis = 0; axis < 3; ++axis) {
                low[axis] = std::min(low[axis], point.at[axis]);
                high[axis] = std::max(high[axis], point.at[axis]);
            }
        }
    }

    int longest_axis() const {
        return std::ranges::max({0, 1, 2}, {}, [&](int axis) { return high[axis] - low[axis]; });
    }

    /// Moves the points within reach of the box to the front, and returns them.
    std::span<Point> reaching(std::span<Point> points, double squared_radius) const {
        const auto rest = std::ranges::partition(points, [&](const Point& point) {
            Position nearest;
            for (int axis = 0; axis < 3; ++axis) nearest[axis] = std::clamp(point.at[axis], low[axis], high[axis]);
            return squared_distance(point.at, nearest) <= squared_radius;
        });
        return points.first(points.size() - rest.size());
    }
};

/// Whether any pair is within reach. Large sets are pruned and halved, which reorders them: two dense clouds that just
/// miss each other would otherwise cost the product of their sizes.
bool touch(std::span<Point> a, std::span<Point> b, double squared_radius) {
    constexpr std::size_t kFew = 8;  // so few points are compared directly, as pruning takes several passes
    if (a.size() < b.size()) std::swap(a, b);
    const bool is_small = b.size() <= kFew;
    for (const Point& one : b.first(is_small ? b.size() : 1)) {
        for (const Point& other : a) {
            if (squared_distance(one.at, other.at) <= squared_radius) return true;
        }
    }
    if (is_small) return false;
    a = BoundingBox(b).reaching(a, squared_radius);
    if (a.empty()) return false;
    const BoundingBox box(a);
    b = box.reaching(b, squared_radius);
    const int axis = box.longest_axis();
    const std::size_t half = a.size() / 2;
    std::ranges::nth_element(a, a.begin() + half, {}, [&](const Point& point) { return point.at[axis]; });
    return touch(a.first(half), b, squared_radius) || touch(a.subspan(half), b, squared_radius);
}

/// Moves each cell's core points to its front, and returns how many each cell has.
std::vector<int> put_cores_first(Cells& cells, int min_points) {
    const auto is_core = [&](const Point& point) { return point.count == min_points; };
    std::vector<int> cores(cells.size());
    for (int cell = 0; cell < cells.size(); ++cell) {
        const auto rest = std::ranges::partition(cells[cell], is_core);
        cores[cell] = int(cells[cell].size() - rest.size());
    }
    return cores;
}

/// Joins the cells whose core points touch, by union-find. Returns each cell's cluster, numbered in the cells' order,
/// or -1 if it has no core point.
std::vector<int> connect(Cells& cells, const std::vector<int>& cores, double squared_radius,
                         const Execution& execution) {
    std::vector<int> parent(cells.size());  // a cell's parent never comes after it
    std::iota(parent.begin(), parent.end(), 0);
    const auto root = [&](int cell) {
        while (parent[cell] != cell) {
            parent[cell] = parent[parent[cell]];
            cell = parent[cell];
        }
        return cell;
    };
    const auto has_core = [&](int cell) { return cores[cell] > 0; };
    const auto core_points = [&](int cell) { return cells[cell].first(cores[cell]); };
    sweep(cells, {.threads = 1, .poll = execution.poll}, has_core, [&](int cell, Near near) {
        for (const int other : near) {
            if (other > cell || !has_core(other)) continue;
            const int ours = root(cell);
            const int theirs = root(other);
            if (ours != theirs && touch(core_points(cell), core_points(other), squared_radius)) {
                parent[std::max(ours, theirs)] = std::min(ours, theirs);
            }
        }
    });

    // The clusters replace the parents in place: by a cell's turn, its parent already holds their cluster.
    int clusters = 0;
    for (int cell = 0; cell < cells.size(); ++cell) {
        if (!has_core(cell)) {
            parent[cell] = -1;
        } else if (parent[cell] == cell) {
            parent[cell] = clusters++;
        } else {
            parent[cell] = parent[parent[cell]];
        }
    }
    return parent;
}

/// Gives each point its cell's cluster and then, where another cluster is near, that of its nearest core point.
void label_points(Cells& cells, const std::vector<int>& cores, const std::vector<int>& cluster, double squared_radius,
                  const Execution& execution, int* labels) {
    const auto label_and_has_border = [&](int cell) {
        for (const Point& point : cells[cell]) labels[point.row] = cluster[cell];
        return cores[cell] < std::ssize(cells[cell]);
    };
    sweep(cells, execution, label_and_has_border, [&](int cell, Near near) {
        const auto is_rival = [&](int other) { return cluster[other] >= 0 && cluster[other] != cluster[cell]; };
        if (std::ranges::none_of(near, is_rival)) return;
        for (const Point& point : cells[cell].subspan(cores[cell])) {
            double nearest = squared_radius;
            const auto look_in = [&](int other) {
                for (const Point& core : cells[other].first(cores[other])) {
                    const double distance = squared_distance(point.at, core.at);
                    if (distance <= nearest) {
                        nearest = distance;
                        labels[point.row] = cluster[other];
                    }
                }
            };
            look_in(cell);
            std::ranges::for_each(near, look_in);
        }
    });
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
    const std::vector<int> cores = put_cores_first(cells, min_points);
    const std::vector<int> cluster = connect(cells, cores, radius * radius, execution);
    std::fill_n(labels, points.size, -1);
    label_points(cells, cores, cluster, radius * radius, execution, labels);
}

}  // namespace punctum
