// The search for single sites.
#include "punctum/sites.hpp"

#include <numbers>

#include "common.hpp"

using namespace punctum;

TEST_CASE("two sites four errors apart are told from each other and from a stray") {
    constexpr int kBlinks = 41;
    std::vector<double> x, y;
    for (int blink = 0; blink < kBlinks - 1; ++blink) {  // on a circle of one error around each site
        const double angle = (blink / 2) * std::numbers::pi / 10;
        x.push_back(4 * (blink % 2) + std::cos(angle));
        y.push_back(std::sin(angle));
    }
    x.push_back(15);
    y.push_back(0);
    const std::vector<double> error(kBlinks, 1);
    std::array<bool, kBlinks> is_fitted;
    is_fitted.fill(true);
    const Points blinks{.size = kBlinks, .position = {x.data(), y.data()}, .error = {error.data(), error.data()}};

    const FoundSites found = find_sites(blinks, is_fitted.data(), kTwoThreads);
    CHECK(found.sites.size() == 2);
    CHECK(found.labels.back() == -1);
    for (const int blink : {0, 1}) {
        const FoundSite& site = found.sites.at(found.labels[blink]);
        CHECK_NEAR(site.position[0], 4 * blink, 0.05);
        CHECK_NEAR(site.error[1], 1 / std::sqrt(20.0), 0.01);
    }
    CHECK(find_sites({}, nullptr).sites.empty());
}
