// The entry points of the fitting engine.
#pragma once

#include "kernels/dispatch.hpp"
#include "punctum/fit.hpp"
#include "punctum/images.hpp"
#include "punctum/noise/deviance_moments.hpp"

namespace punctum {

template <Simd>
void fit_kernel(const Psf& psf, const FitJob& job, const DevianceMoments& moments, Range spots);

template <Simd>
void images_kernel(const Psf& psf, const ImageJob& job, Range images);

}  // namespace punctum
