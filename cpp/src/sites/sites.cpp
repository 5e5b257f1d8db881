// Divides the blinks into groups that cannot affect each other, and searches each for sites.
#include "punctum/sites.hpp"

#include <numbers>
#include <stdexcept>
#include <thread>

#include "punctum/clusters.hpp"
#include "sites/search.hpp"
#include "support/parallel.hpp"

namespace punctum {
namespace {

using sites::Blink;

Blink blink_at(const Points& points, int row, bool is_fitted) {
    Blink blink{.at = {}, .precision = {}, .peak = 1, .row = row, .is_fitted = is_fitted};
    for (int axis = 0; axis < 3 && points.position[axis]; ++axis) {
        const double error = points.error[axis][row];
        blink.at[axis] = points.position[axis][row];
        blink.precision[axis] = 1 / (error * error);
        blink.peak *= std::numbers::inv_sqrtpi / (std::numbers::sqrt2 * error);
    }
    return blink;
}

void check(const Points& points) {
    for (int axis = 0; axis < 3 && points.position[axis]; ++axis) {
        if (!points.error[axis]) throw std::invalid_argument("the search for sites needs errors along every axis");
        for (std::ptrdiff_t row = 0; row < points.size; ++row) {
            if (!std::isfinite(points.position[axis][row]) || !(points.error[axis][row] > 0))
                throw std::invalid_argument("each blink needs a finite position and a positive error");
        }
    }
}

/// The rows of each group. Blinks share one if they lie within the reach of each other's background, in the plane.
std::vector<std::vector<int>> find_groups(const Points& points, const Execution& execution) {
    const Points plane{.size = points.size, .position = {points.position[0], points.position[1]}};
    std::vector<int> group_of_row(points.size);
    dbscan(plane, 2 * sites::Field::kCell, 1, execution, group_of_row.data());
    std::vector<std::vector<int>> groups(std::ranges::max(group_of_row) + 1);
    for (int row = 0; row < points.size; ++row) groups[group_of_row[row]].push_back(row);
    return groups;
}

}  // namespace

FoundSites find_sites(const Points& blinks, const bool* is_fitted, const Execution& execution) {
    constexpr int kGroupsPerTask = 16;
    check(blinks);
    FoundSites found{
        .sites = {}, .labels = std::vector<int>(blinks.size, -1), .explained = std::vector<double>(blinks.size)};
    if (blinks.size == 0) return found;

    const auto groups = find_groups(blinks, execution);
    std::vector<std::vector<FoundSite>> sites_of_group(groups.size());
    const auto poll = [&, caller = std::this_thread::get_id()] {
        if (execution.poll && std::this_thread::get_id() == caller) execution.poll();
    };
    parallel_for(std::ssize(groups), kGroupsPerTask, execution, [&](Range range) {
        for (std::ptrdiff_t group = range.begin; group < range.end; ++group) {
            std::vector<Blink> members;
            for (const int row : groups[group]) members.push_back(blink_at(blinks, row, is_fitted[row]));
            sites::Search search(std::move(members));
            search.run(poll);
            sites_of_group[group] = search.report(found.labels.data(), found.explained.data());
        }
    });

    for (std::size_t group = 0; group < groups.size(); ++group) {
        for (const int row : groups[group])
            if (found.labels[row] >= 0) found.labels[row] += int(found.sites.size());
        found.sites.insert(found.sites.end(), sites_of_group[group].begin(), sites_of_group[group].end());
    }
    return found;
}

}  // namespace punctum
