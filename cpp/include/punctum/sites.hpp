// Single binding sites, by a likelihood in which each blink has its own error.
#pragma once

#include <array>
#include <vector>

#include "punctum/neighbours.hpp"
#include "punctum/stack.hpp"  // Execution

namespace punctum {

/// What a site must add to the log-likelihood. A lone typical blink adds 4, and a pair with no stray nearby adds 9.
inline constexpr double kPriceOfSite = 6;

struct FoundSite {
    std::array<double, 3> position;  ///< z is 0 in a plane
    std::array<double, 3> error;
    double blinks;  ///< how many it explains; a blink that it shares counts in part
    double gain;    ///< what it adds to the log-likelihood, with the other sites as they are
};

struct FoundSites {
    std::vector<FoundSite> sites;
    std::vector<int> labels;        ///< each blink's likeliest site, or -1 if the background is likelier
    std::vector<double> explained;  ///< the density of all sites at each blink
};

/// Fits blinks with sites on a background that varies slowly. Each axis must be in units of a typical blink's error,
/// and have errors. Blinks for which `is_fitted` is false are only labelled. The result does not depend on the order of
/// the blinks or on the threads.
FoundSites find_sites(const Points& blinks, const bool* is_fitted, const Execution& execution = {});

}  // namespace punctum
