// The entry points of the fitting engine.
#pragma once

#include "kernels/dispatch.hpp"
#include "punctum/fit.hpp"
#include "punctum/images.hpp"
#include "punctum/noise/deviance_moments.hpp"
#include "punctum/noise/exact_tables.hpp"

namespace punctum {

/// Fits a range of the job's spots. `exact` is needed by the estimators that use an exact law.
template <Simd, class Model>
void fit_model(const Model& model, const FitJob& job, const DevianceMoments& moments, const ExactTables* exact,
               Range spots);

/// Calls fit_model for the model that `psf` holds.
template <Simd simd>
void fit_kernel(const Psf& psf, const FitJob& job, const DevianceMoments& moments, Range spots,
                const ExactTables* exact = nullptr) {
    std::visit([&](const auto& model) { fit_model<simd>(model, job, moments, exact, spots); }, psf);
}

/// Evaluates a range of the job's images in float32.
template <Simd>
void images_kernel(const Psf& psf, const ImageJob& job, const ExactTables* exact, Range images);

inline ExactTables exact_tables(const Camera& camera) {
    return exact_tables(camera.read_variance.typical, camera.excess, camera.read_variance.pixels.data);
}

}  // namespace punctum
