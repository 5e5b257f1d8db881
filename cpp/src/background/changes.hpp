// Finds out whether the frames that teach a pattern show more than one state of the background.
#pragma once

#include <array>
#include <vector>

#include "background/landmarks.hpp"

namespace punctum {

/// For each of some frames, what a pattern leaves of it at each landmark.
using Rests = std::vector<std::vector<LandmarkFit::Rest>>;

/// From fewer frames, spots are not told from the background.
inline constexpr int kSmallestParty = 3;

/// Indices into the Rests.
using Party = std::vector<int>;

using Parting = std::array<Party, 2>;

/// The earlier half of so many frames and the later one, or nothing if they are too few.
std::vector<Parting> halves_in_time(int frames);

/// Ways to part the frames in two that differ from the pattern each in its own way, the likeliest first. There are none
/// unless most landmarks share a course in time.
std::vector<Parting> find_partings(const Rests& rests);

/// Whether a state that was learnt from this party describes some of it plainly better.
bool is_described_better(const Party& party, const Rests& before, const Rests& after);

}  // namespace punctum
