// The start of a blob that is to stand for several emitters.
#pragma once

#include <span>

#include "punctum/psf/crowd.hpp"

namespace punctum {

inline constexpr int kBlobParameters = Blob::kCount - 1;  // the background is not counted

/// Writes the parameters of the Blob that has the moments of these emitters, each of which is `width` wide.
void start_blob(std::span<const float* const> emitters, float width, float* blob);

}  // namespace punctum
