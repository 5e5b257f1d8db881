// Maximum likelihood for a mixture of exponential dwell times.
#pragma once

#include <Eigen/Core>
#include <limits>
#include <vector>

namespace punctum::dwell {

inline constexpr int kMaxComponents = 4;

/// `count` dwells that lasted `excess` beyond the lower limit, or at least that long if they are not `complete`.
struct Row {
    double excess, count;
    bool complete;
};

/// Times are in frames, or in any one unit if they are continuous. Rates are in its inverse.
struct Sample {
    std::vector<Row> rows;
    bool frames = true;                                      ///< whether times are whole frames
    double lower = 2;                                        ///< shorter dwells were left out,
    double range = std::numeric_limits<double>::infinity();  ///< and so were those with this excess or more
    double slowest = 1e-7, fastest = 10;                     ///< bounds of the rates
};

/// The logits of the components' shares of the observed dwells, then the logarithms of their rates.
/// They are not aligned, so that their layout does not depend on the caller's -march.
using Parameters = Eigen::Matrix<double, Eigen::Dynamic, 1, Eigen::DontAlign, 2 * kMaxComponents>;
using Square =
    Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::DontAlign, 2 * kMaxComponents, 2 * kMaxComponents>;

/// A function of the parameters, with its derivatives.
struct Expansion {
    double value = 0;
    Parameters gradient;
    Square hessian;
};

/// A spring that draws one `quantity` towards a target. Whatever its stiffness, the fit that results is a point of
/// that quantity's profile likelihood.
struct Pull {
    int quantity = 0;
    double target = 0, stiffness = 0;
};

struct Mixture {
    Parameters parameters;
    double log_likelihood = -std::numeric_limits<double>::infinity();
    bool converged = false;
};

Expansion log_likelihood(const Sample& sample, const Parameters& parameters);

/// What is reported, in the order of the parameters: the logit of each component's share of all events, seen or
/// not, then the logarithms of the rates. The Hessian is left empty.
Expansion quantity(const Sample& sample, const Parameters& parameters, int index);

/// One step of expectation maximization, which never lowers the likelihood.
Parameters em_step(const Sample& sample, const Parameters& parameters);

/// Newton's method, from `start` to the nearest maximum.
Mixture climb(const Sample& sample, const Parameters& start, const Pull& pull = {}, int steps = 200);

/// The best fits of 1 to `components` exponentials, each with its fastest first. No starting values are needed.
std::vector<Mixture> fit(const Sample& sample, int components);

}  // namespace punctum::dwell
