// Finds out whether the frames that teach a pattern show more than one state of the background.
#pragma once

#include <optional>
#include <vector>

#include "background/landmarks.hpp"

namespace punctum {

/// For each of some frames, what a pattern leaves of it at each landmark.
using Rests = std::vector<std::vector<LandmarkFit::Rest>>;

/// Indices into the Rests.
using Party = std::vector<int>;

/// Two parties of frames that each differ from the pattern in a way of their own, at most landmarks alike.
std::optional<std::array<Party, 2>> find_parties(const Rests& rests);

/// Whether a state that was learnt from this party describes some of it plainly better.
bool is_described_better(const Party& party, const Rests& before, const Rests& after);

}  // namespace punctum
