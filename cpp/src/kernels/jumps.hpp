// The kernels that weigh possible links by one kind of jump, with a link in each lane.
#pragma once

#include "kernels/dispatch.hpp"
#include "punctum/tracking.hpp"

namespace punctum {

/// Some possible links, as columns. The kernels also read the rows up to the end of their last vector, and ignore them.
struct JumpBlock {
    static constexpr int kRoom = 256;
    int size;
    int axes;
    float lag[kRoom];
    float square[3][kRoom];  ///< of the jump along each axis
    float noise[3][kRoom];   ///< the variance that the two points' errors add to it
    int slice[kRoom];        ///< of the earlier point
    float chance[kRoom];     ///< that the earlier point goes on to the later, per area around that
};

/// Adds one kind's part to the block's chances. `landings` has an entry for each slice, if the block has three axes.
template <Simd>
void add_chances_kernel(const JumpKind& kind, const DepthProfile::Landing* landings, JumpBlock& block);

/// Adds the links to a kind's tally. Each counts by its probability, times that kind's part of its chance.
template <Simd>
void tally_kernel(const JumpKind& kind, const DepthProfile::Landing* landings, const JumpBlock& block,
                  const float* probabilities, JumpTally& tally);

}  // namespace punctum
