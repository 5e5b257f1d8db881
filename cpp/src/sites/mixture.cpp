// Fits of a few sites to the blinks around them.
#include "sites/mixture.hpp"

#include <algorithm>

namespace punctum::sites {
namespace {

double density_of(std::span<const Site> sites, const Blink& blink) {
    double density = 0;
    for (const Site& site : sites) density += site.blinks * blink.density(site.at);
    return density;
}

/// The sums from which a site's next position and weight follow.
struct Tally {
    double blinks = 0;
    Vector pull{};
    Vector precision{};

    void add(const Blink& blink, const Site& site, double share) {
        blinks += share;
        for (int axis = 0; axis < 3; ++axis) {
            pull[axis] += share * blink.precision[axis] * (blink.at[axis] - site.at[axis]);
            precision[axis] += share * blink.precision[axis];
        }
    }

    /// Moves the site, and returns about how much that adds to the log-likelihood.
    double apply(Site& site) const {
        double gain = blinks > 0 ? (blinks - site.blinks) * (blinks - site.blinks) / (blinks + site.blinks) : 0;
        site.blinks = blinks;
        for (int axis = 0; axis < 3; ++axis) {
            if (!(precision[axis] > 0)) continue;
            const double step = pull[axis] / precision[axis];
            site.at[axis] += step;
            gain += step * pull[axis] / 2;
        }
        return gain;
    }
};

using Matrix = std::array<Vector, 3>;

struct Principal {
    Vector direction;
    double value;
};

/// The largest eigenvalue of a scatter matrix and its vector, by power iteration from its longest row.
Principal principal_axis(const Matrix& scatter) {
    constexpr int kIterations = 8;  // a rough direction serves, since a fit follows
    const int longest = std::ranges::max({0, 1, 2}, {}, [&](int axis) { return scatter[axis][axis]; });
    Principal principal{.direction = {}, .value = 0};
    principal.direction[longest] = 1;
    for (int iteration = 0; iteration < kIterations; ++iteration) {
        Vector next{};
        for (int row = 0; row < 3; ++row)
            for (int column = 0; column < 3; ++column) next[row] += scatter[row][column] * principal.direction[column];
        principal.value = std::sqrt(squared_distance(next, {}));
        if (principal.value == 0) break;
        for (int axis = 0; axis < 3; ++axis) principal.direction[axis] = next[axis] / principal.value;
    }
    return principal;
}

}  // namespace

void Patch::open(std::span<Blink* const> blinks, std::span<const Site> sites) {
    members_.clear();
    for (Blink* blink : blinks) {
        const double others = std::max(blink->explained - density_of(sites, *blink), 0.0);
        members_.push_back({blink, blink->background + others});
    }
}

void Patch::close(std::span<const Site> sites) const {
    for (const auto& [blink, rest] : members_) blink->explained = rest - blink->background + density_of(sites, *blink);
}

void Patch::refine(std::span<Site> sites, int steps) const {
    constexpr double kAtRest = 0.02;  // a gain in log-likelihood; it is a step of a fifth of a standard error
    for (int step = 0; step < steps; ++step) {
        std::array<Tally, kMostInPatch> tallies;
        std::array<double, kMostInPatch> densities;
        for (const auto& [blink, rest] : members_) {
            double total = rest;
            for (std::size_t i = 0; i < sites.size(); ++i) {
                densities[i] = sites[i].blinks * blink->density(sites[i].at);
                total += densities[i];
            }
            for (std::size_t i = 0; i < sites.size(); ++i)
                if (densities[i] > 0) tallies[i].add(*blink, sites[i], densities[i] / total);
        }
        double gain = 0;
        for (std::size_t i = 0; i < sites.size(); ++i) gain += tallies[i].apply(sites[i]);
        if (gain < kAtRest) return;
    }
}

double Patch::log_likelihood(std::span<const Site> sites) const {
    double sum = 0;
    for (const auto& [blink, rest] : members_) sum += std::log(float(1 + density_of(sites, *blink) / rest));
    for (const Site& site : sites) sum -= site.blinks;
    return sum;
}

std::optional<std::array<Site, 2>> Patch::halves(const Site& site) const {
    constexpr double kSuspicious = 2;  // standard errors of a variance; a split that pays has well over three
    Matrix scatter{};
    for (const Member& member : members_) {
        const Blink& blink = *member.blink;
        const double share = member.share_of(site) / site.blinks;
        Vector residual;
        for (int axis = 0; axis < 3; ++axis)
            residual[axis] = (blink.at[axis] - site.at[axis]) * std::sqrt(blink.precision[axis]);
        for (int row = 0; row < 3; ++row)
            for (int column = 0; column < 3; ++column) scatter[row][column] += share * residual[row] * residual[column];
    }
    const auto [direction, variance] = principal_axis(scatter);
    if (!(variance - 1 > kSuspicious * std::sqrt(2 / site.blinks))) return std::nullopt;

    std::array<Site, 2> two{Site{site.at, site.blinks / 2}, Site{site.at, site.blinks / 2}};
    for (int axis = 0; axis < 3; ++axis) {
        two[0].at[axis] -= std::sqrt(variance - 1) * direction[axis];
        two[1].at[axis] += std::sqrt(variance - 1) * direction[axis];
    }
    return two;
}

Vector Patch::errors(const Site& site) const {
    Vector complete{};  // the information if each blink's site were known
    Vector lost{};      // to the doubt about that (Louis 1982)
    double squares = 0;
    int axes = 0;
    for (const Member& member : members_) {
        const Blink& blink = *member.blink;
        const double share = member.share_of(site);
        squares += share * blink.chi_square(site.at);
        axes = blink.precision[2] > 0 ? 3 : 2;
        for (int axis = 0; axis < 3; ++axis) {
            const double pull = blink.precision[axis] * (blink.at[axis] - site.at[axis]);
            complete[axis] += share * blink.precision[axis];
            lost[axis] += share * (1 - share) * pull * pull;
        }
    }
    // Blinks that scatter more than their errors say widen the site's error by as much.
    const double excess = std::max(squares / (axes * std::max(site.blinks - 1, 1.0)), 1.0);
    Vector errors{};
    for (int axis = 0; axis < axes; ++axis) {
        const double of_one_blink = complete[axis] / std::max(site.blinks, 1.0);
        errors[axis] = std::sqrt(excess / std::max(complete[axis] - lost[axis], of_one_blink));
    }
    return errors;
}

}  // namespace punctum::sites
