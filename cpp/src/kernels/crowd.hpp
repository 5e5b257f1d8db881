// The kernel that fits several emitters in each box.
#pragma once

#include "kernels/dispatch.hpp"
#include "punctum/engine/solver.hpp"
#include "punctum/noise/deviance_moments.hpp"
#include "punctum/psf/crowd.hpp"

namespace punctum {

/// One box with a crowd in it. Positions count from the box's corner.
struct CrowdFit {
    float theta[Crowd::kCount];    ///< the start, and then the estimate
    int first_fixed, fixed_count;  ///< which of the job's fixed emitters light the box

    float error[Crowd::kCount];  ///< infinite if the fit is singular
    float deviance, p_value, usable_pixels, iterations, is_converged;
    float tilt_gain;       ///< how much of the deviance a sloping background would take away
    float peak_x, peak_y;  ///< where the residual is highest
};

struct CrowdJob {
    Stack boxes;
    Camera camera;
    SolverSettings settings;
    const Crowd* fixed_kind;  ///< a crowd of one, which gives the model of the fixed emitters
    const float* fixed;       ///< the parameters of emitters that are held fixed
    CrowdFit* fits;
};

/// Fits `crowd` to every box of the job, and writes the results into the job's fits.
template <Simd>
void crowd_kernel(const Crowd& crowd, const CrowdJob& job, const DevianceMoments& moments);

}  // namespace punctum
