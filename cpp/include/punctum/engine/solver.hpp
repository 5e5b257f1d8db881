// Levenberg-Marquardt on the Fisher matrix, for any model, noise law and scalar. It allocates nothing.
//
// The likelihood itself is never computed, since its logarithm would cost more than all the rest. The slopes along a
// step, at its start and at its end, judge it instead.
#pragma once

#include "punctum/engine/model.hpp"

namespace punctum {

/// Which parameters a fit moves, and when it stops.
struct SolverSettings {
    FreeMask free = ~0u;
    float tolerance = 0.1f;  ///< the fit ends with the first step shorter than this many standard errors
    int max_iterations = 100;
    float lowest_background = 0;
};

/// All that the solver knows of a spot between two iterations: it can be put aside and resumed in another lane.
template <class T, int N>
struct Progress {
    Vector<T, N> theta;
    Vector<T, N> step = Vector<T, N>::Zero();  ///< the last one taken
    T slope = T(0);                            ///< the log-likelihood's slope along that step, where it began
    T damping = T(0);
    T iterations = T(0);
    T converged = T(0);  ///< 1 or 0

    /// Calls visit(mine, other's) for each member.
    template <class Visit>
    void zip(Progress& other, Visit&& visit) {
        for (int p = 0; p < N; ++p) {
            visit(theta[p], other.theta[p]);
            visit(step[p], other.step[p]);
        }
        visit(slope, other.slope);
        visit(damping, other.damping);
        visit(iterations, other.iterations);
        visit(converged, other.converged);
    }

    Mask<T> running(const SolverSettings& settings) const {
        return converged == 0 && iterations < T(settings.max_iterations);
    }
};

/// The range of the next step of each parameter.
template <class T, int N>
struct StepLimits {
    Vector<T, N> lower, upper;
};

/// Keeps a step within the parameters' ranges, and short enough for the image's linear approximation to hold.
template <class Model, class Law, class T>
StepLimits<T, Model::kCount> step_limits(const Model& model, const Law& law, const Parameters<Model, T>& theta,
                                         const SolverSettings& settings) {
    constexpr float kUsualSigma = 1.3f;         // up to this width, a position moves by at most a pixel in a step
    constexpr float kLargestPhotonLoss = 0.7f;  // the photons stay positive, or the position would lose its gradient
    constexpr float kUnlimited = 1e30f;
    StepLimits<T, Model::kCount> limits;
    const auto confine = [&](int p, float lower, float upper, float longest_step) {
        limits.lower[p] = clamp(T(lower) - theta[p], T(-longest_step), T(0));
        limits.upper[p] = clamp(T(upper) - theta[p], T(0), T(longest_step));
    };
    const Box box = law.data.box;
    const float reach = model.width() > kUsualSigma ? model.width() / kUsualSigma : 1;
    confine(kX, -reach, box.columns + reach, reach);
    confine(kY, -reach, box.rows + reach, reach);
    if constexpr (kBackground<Model> > kShape) {
        PUNCTUM_UNROLL for (int p = kShape; p < kBackground<Model>; ++p) {
            const ShapeParameter own = model.shape(p, box);
            confine(p, own.lower, own.upper, own.longest_step);
        }
    }
    const T& background = theta[kBackground<Model>];
    limits.lower[kPhotons] = T(-kLargestPhotonLoss) * theta[kPhotons];
    limits.lower[kBackground<Model>] =
        min(law.lowest_background(background, T(settings.lowest_background)) - background, T(0));
    limits.upper[kPhotons] = limits.upper[kBackground<Model>] = T(kUnlimited);
    return limits;
}

/// Where the image has no slope in one of the model's own parameters, as in z at the focus of a symmetric PSF, the
/// Fisher matrix misses all of the curvature, and steps never get short. So a fit that is slow to end takes each such
/// parameter's standard error to be at most its longest step. That changes the steps, and not where they lead.
template <class Model, class Law, class T>
void floor_curvature(const Model& model, const Law& law, const T& iterations, Matrix<T, Model::kCount>& fisher) {
    constexpr float kUsualIterations = 5;
    if constexpr (kBackground<Model> > kShape) {
        const T weight = select(iterations >= kUsualIterations, T(law.dispersion), T(0));
        PUNCTUM_UNROLL for (int p = kShape; p < kBackground<Model>; ++p) {
            const float longest = model.shape(p, law.data.box).longest_step;
            if (longest > 0) fisher(p, p) += weight * (1 / longest / longest);
        }
    }
}

/// The damping of the next step, from the slopes at the start and at the end of the last one. The constants are
/// empirical: they decide how many iterations a fit takes, and not the maximum that it seeks.
template <class T>
T next_damping(const T& damping, const T& start_slope, const T& end_slope) {
    constexpr float kOvershotSlope = -0.4f;  // both are shares of the slope at the start
    constexpr float kFellShortSlope = 0.1f;
    constexpr float kFactor = 4;
    constexpr float kFirstDamping = 0.05f;
    const Mask<T> overshot = end_slope < T(kOvershotSlope) * start_slope;
    const Mask<T> fell_short = end_slope > T(kFellShortSlope) * start_slope;
    return select(overshot, max(kFactor * damping, T(kFirstDamping)),
                  select(fell_short, T(1 / kFactor) * damping, damping));
}

/// Iterates until at most `stragglers` lanes are still running. A lane that has stopped is not touched again.
template <class Model, class Law, class T>
void solve(const Model& model, const Law& law, const SolverSettings& settings, int stragglers,
           Progress<T, Model::kCount>& fit, T* scratch) {
    constexpr int N = Model::kCount;
    constexpr float kLeastKept = 0.1f;  // a step that is taken back keeps this share, so that the fit does not stall
    const T converged_slope = T(settings.tolerance * settings.tolerance) * law.dispersion;
    for (Mask<T> running = fit.running(settings); count(running) > stragglers; running = fit.running(settings)) {
        Normal<T, N> normal = normal_equations(model.at(fit.theta, law.data.box, scratch), law);
        floor_curvature(model, law, fit.iterations, normal.fisher);

        // A perfect step ends on a slope of zero. By the trapezoid rule, one that ends below minus its first slope
        // lost likelihood, and is taken back to where a straight line through the two slopes crosses zero.
        const T end_slope = normal.score.dot(fit.step);
        const Mask<T> lost_likelihood = end_slope < -fit.slope && fit.slope > 0;
        const T damping = next_damping(fit.damping, fit.slope, end_slope);

        const StepLimits<T, N> limits = step_limits(model, law, fit.theta, settings);
        Vector<T, N> step =
            Ldlt<T, N>(normal.fisher, settings.free, damping).solve(normal.score, [&](int p, const T& x) {
                return clamp(x, limits.lower[p], limits.upper[p]);
            });
        T slope = normal.score.dot(step);  // undamped, the squared length of the step in standard errors
        const Mask<T> converged = !lost_likelihood && !(abs(slope) * (1 + damping) >= converged_slope);

        Vector<T, N> move = step;
        if (any(lost_likelihood)) {
            const T kept = max(fit.slope / (fit.slope - end_slope), T(kLeastKept));
            PUNCTUM_UNROLL for (int p = 0; p < N; ++p) {
                step[p] = select(lost_likelihood, kept * fit.step[p], step[p]);
                move[p] = select(lost_likelihood, step[p] - fit.step[p], move[p]);
            }
            slope = select(lost_likelihood, kept * fit.slope, slope);
        }
        PUNCTUM_UNROLL for (int p = 0; p < N; ++p) fit.theta[p] = select(running, fit.theta[p] + move[p], fit.theta[p]);
        fit.step = step;
        fit.slope = slope;
        fit.damping = damping;
        fit.iterations = select(running, fit.iterations + 1, fit.iterations);
        fit.converged = select(running && converged, T(1), fit.converged);
    }
}

}  // namespace punctum
