#pragma once

#include "kernels/dispatch.hpp"
#include "punctum/engine/solver.hpp"
#include "punctum/noise/deviance_moments.hpp"
#include "punctum/psf/crowd.hpp"

namespace punctum {

/// One box with a crowd in it. Positions count from the box's corner.
struct CrowdFit {
    float theta[Crowd::kCount];  ///< the start, and then the estimate
    int first_known, known;      ///< which of the job's known emitters shine into the box

    float error[Crowd::kCount];  ///< infinite if the fit is singular
    float deviance, p_value, usable, iterations, converged;
    float tilt;            ///< how much of the deviance a sloping background would take away
    float peak_x, peak_y;  ///< where the residual is highest
};

struct CrowdJob {
    Stack boxes;
    Camera camera;
    SolverSettings settings;
    const Crowd* known_kind;
    const float* known;  ///< the parameters of emitters that are held fixed
    CrowdFit* fits;
};

template <Simd>
void crowd_kernel(const Crowd& crowd, const CrowdJob& job, const DevianceMoments& moments);

}  // namespace punctum
