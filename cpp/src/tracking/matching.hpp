// Drawing a set of links at random.
#pragma once

#include "punctum/tracking.hpp"

namespace punctum {

/// Draws links of which no two leave or reach one place, with a probability in proportion to the product of their odds.
/// `links`, the start, and the result hold for each place the candidate by which it is reached, or -1.
/// The candidates must be in the order of their later places.
std::vector<int> draw_matching(std::span<const TrackLinker::Candidate> candidates, std::vector<int> links,
                               std::uint64_t seed, const Execution& execution);

}  // namespace punctum
