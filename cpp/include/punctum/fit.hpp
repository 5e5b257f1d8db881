// Fitting a stack of cropped spots. Lengths are in pixels from the corner of each box.
#pragma once

#include <cstdint>

#include "punctum/engine/solver.hpp"
#include "punctum/psf/psf.hpp"

namespace punctum {

inline constexpr int kMaxBoxSide = 1024;

/// Whether to believe a fit, and if not, why.
enum class Status : std::int8_t {
    ok,
    no_data,        ///< no more usable pixels than free parameters
    no_spot,        ///< the photons are within one standard error of zero, or the evidence is too weak
    outside,        ///< the position left the box
    at_limit,       ///< a parameter of the PSF ran into the end of its range
    not_converged,  ///< the iteration limit came first
    singular,       ///< the pixels do not determine the free parameters
    spike,          ///< sharper than the optics allow: a hot pixel or a cosmic ray
    duplicate,      ///< another detection led to the same molecule
};

/// The noise law whose likelihood a fit maximizes.
enum class Estimator {
    shifted_poisson,
    least_squares,
    exact,      ///< the camera's exact law
    automatic,  ///< for each spot, the exact law if it gains over 2% in x and y, and else the shifted Poisson law
};

/// How the spots of a job are fitted.
struct FitSettings {
    Estimator estimator = Estimator::shifted_poisson;
    SolverSettings solver;
    bool centred = false;  ///< start at the centre of the box, not at its brightest patch
    /// If positive, a spot must beat a tilted background by this much (twice the log-likelihood), and beat a spike.
    float least_evidence = 0;
};

/// One value a spot, `stride` apart (0 repeats one value). With no data, the engine chooses.
struct Given {
    const float* data = nullptr;
    std::ptrdiff_t stride = 0;
};

/// Where results go. Each column has an entry for every spot.
struct FitColumns {
    /// For k parameters, 2 k + 1 columns that lie `stride` apart: each parameter and its error in turn, then the
    /// p-value. Fixed parameters have an error of 0.
    float* values = nullptr;
    std::ptrdiff_t stride = 0;
    std::int32_t* iterations = nullptr;
    Status* status = nullptr;
    bool* exact = nullptr;        ///< whether the exact law was used; only `automatic` needs it, and writes it
    float* deviance = nullptr;    ///< optional: the shifted Poisson fit's, to compare several starts
    float* covariance = nullptr;  ///< optional: k * k columns that lie `stride` apart
};

/// The spots to fit, every setting but the PSF, and where the results go.
struct FitJob {
    Stack spots;
    Camera camera;
    FitSettings settings;
    Given initial[kMaxParameters]{};  ///< the start of a free parameter, or the value of a fixed one
    FitColumns out;
    const bool* only = nullptr;  ///< optional: the spots to fit; the results of the others are not touched
};

/// Fits each spot. A result depends on nothing but the spot's own pixels and settings, and the instruction set.
void fit(const Psf& psf, const FitJob& job, const Execution& execution = {});

}  // namespace punctum
