// Finishes the rare fits whose far tails matter, which single precision cannot hold.
#pragma once

#include "kernels/dispatch.hpp"
#include "punctum/fit.hpp"

namespace punctum {

/// With the background held at zero and no read noise, a photon pulls on a Gaussian however far out it lies, even where
/// float32 has no mean left. This resumes such fits in float64, and leaves all others alone.
void follow_tails(const Psf& psf, const FitJob& job, Range spots);

}  // namespace punctum
