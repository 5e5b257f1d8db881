// Sums across the lanes of a vector.
#pragma once

#include "punctum/engine/lanes.hpp"

namespace punctum::PUNCTUM_ISA {

inline double total(Lanes lanes) {
    double sum = 0;
    for (int i = 0; i < kLanes; ++i) sum += lane(lanes, i);
    return sum;
}

}  // namespace punctum::PUNCTUM_ISA
