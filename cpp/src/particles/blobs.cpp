// Reducing a particle's blinks to a few blobs.
#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "punctum/particles.hpp"
#include "support/parallel.hpp"

namespace punctum::particles {
namespace {

bool are_near(const Triple& a, const Triple& b) {
    const double x = a[0] - b[0];
    const double y = a[1] - b[1];
    const double z = a[2] - b[2];
    return x * x + y * y + z * z <= 1;
}

std::vector<int> densest_first(std::span<const Triple> points) {
    std::vector<int> neighbours(points.size());
    for (std::size_t i = 0; i < points.size(); ++i) {
        for (std::size_t j = 0; j < i; ++j) {
            const bool is_near = are_near(points[i], points[j]);
            neighbours[i] += is_near;
            neighbours[j] += is_near;
        }
    }
    std::vector<int> order(points.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](int a, int b) { return neighbours[a] > neighbours[b]; });
    return order;
}

Triple mean_near(const Triple& centre, std::span<const Triple> points, std::span<const int> among) {
    Triple sum{};
    int count = 0;
    for (const int i : among) {
        if (!are_near(centre, points[i])) continue;
        for (int axis = 0; axis < 3; ++axis) sum[axis] += points[i][axis];
        ++count;
    }
    return count ? Triple{sum[0] / count, sum[1] / count, sum[2] / count} : centre;
}

void gather(std::span<const Triple> points, std::span<int> labels) {
    std::vector<int> free = densest_first(points);
    for (int blob = 0; !free.empty(); ++blob) {
        const int leader = free.front();
        const Triple centre = mean_near(points[leader], points, free);
        std::erase_if(free, [&](int i) {
            labels[i] = blob;  // a later blob overwrites it if the point stays free
            return i == leader || are_near(centre, points[i]);
        });
    }
}

}  // namespace

void Groups::check(std::size_t items) const {
    if (starts.empty() || starts.front() != 0 || std::size_t(starts.back()) != items ||
        !std::ranges::is_sorted(starts)) {
        throw std::invalid_argument("the particles' starts must rise from 0 to the number of items");
    }
}

void gather_blobs(std::span<const Triple> points, Groups groups, const Execution& execution, std::span<int> labels) {
    groups.check(points.size());
    groups.check(labels.size());
    constexpr int kParticlesPerTask = 8;
    parallel_for(groups.size(), kParticlesPerTask, execution, [&](Range range) {
        for (auto i = range.begin; i < range.end; ++i) gather(groups.of(i, points), groups.of(i, labels));
    });
}

}  // namespace punctum::particles
