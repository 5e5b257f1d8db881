// The checks that guard memory when frames are read.
#pragma once

#include "punctum/localize.hpp"

namespace punctum {

/// Throws std::invalid_argument if the parts of the job do not fit each other.
void check_job(const LocalizeJob& job);

}  // namespace punctum
