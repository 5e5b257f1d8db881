// The likelihood of a mixture of exponentials, and the search for its maximum: a few steps of expectation
// maximization from each of several starts, and then Newton's method.
#include "punctum/dwell.hpp"

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <string>
#include <utility>

namespace punctum::dwell {
namespace {

// Each start gets this many steps of either kind, which trades time against the chance of missing the best maximum.
constexpr int kEmSteps = 20, kTrialSteps = 40;
constexpr double kTolerance = 1e-8;       // the predicted gain in log-likelihood at which a climb ends
constexpr double kRounding = 1e-14;       // a gain below this share of the log-likelihood is lost in rounding
constexpr double kLargestExponent = 700;  // exp overflows a double at 709
constexpr double kNegligible = 40;        // a logarithm this far below the largest is lost in the sum's rounding
constexpr double kNever = -1e300;         // stands for ln(0)

/// A function of a rate, with its derivatives by the rate's logarithm.
struct Term {
    double value = 0, slope = 0, curvature = 0;
};

/// Returns ln(1 - exp(-z)), the log chance of ending within a time, for z = rate * time.
Term ends_within(double z) {
    if (z > kLargestExponent) return {};
    const double chance = -std::expm1(-z);
    const double slope = z * std::exp(-z) / chance;
    return {std::log(chance), slope, slope * (1 - z / chance)};
}

/// Returns the logarithm of the factor by which a complete dwell's probability differs from a censored one's.
Term ending(const Sample& sample, double rate) {
    return sample.frames ? ends_within(rate) : Term{std::log(rate), 1, 0};
}

template <class Values>
double log_sum_exp(const Values& values) {
    const double top = values.maxCoeff();
    return top + std::log((values.array() - top).exp().sum());
}

int components_of(const Parameters& parameters) {
    if (parameters.size() < 2 || parameters.size() % 2) throw std::invalid_argument("a component has two parameters");
    return int(parameters.size() / 2);
}

Parameters bounded(const Sample& sample, Parameters parameters) {
    auto rates = parameters.tail(parameters.size() / 2);
    rates = rates.cwiseMax(std::log(sample.slowest)).cwiseMin(std::log(sample.fastest));
    return parameters;
}

template <int K>
class MixtureModel {
public:
    using PerComponent = Eigen::Array<double, K, 1, Eigen::DontAlign>;

    MixtureModel(const Sample& sample, const Parameters& parameters) : sample_(sample) {
        const PerComponent logits = parameters.head<K>().array() - log_sum_exp(parameters.head<K>());
        weight_ = logits.exp();
        rate_ = parameters.tail<K>().array().exp();
        for (int j = 0; j < K; ++j) {
            const Term seen = ends_within(rate_[j] * sample.range);
            const Term ends[] = {{}, ending(sample, rate_[j])};  // for a censored and a complete dwell
            for (int complete : {0, 1}) {
                value_[complete][j] = logits[j] + ends[complete].value - seen.value;
                slope_[complete][j] = ends[complete].slope - seen.slope;
                curvature_[complete][j] = ends[complete].curvature - seen.curvature;
            }
        }
    }

    Expansion expand() const {
        using Vector = Eigen::Matrix<double, 2 * K, 1, Eigen::DontAlign>;
        Vector gradient = Vector::Zero();
        Eigen::Matrix<double, 2 * K, 2 * K, Eigen::DontAlign> hessian = decltype(hessian)::Zero();
        PerComponent second = PerComponent::Zero();  // the part of the rates' diagonal that is not an outer product
        double value = 0;
        double total = 0;
        for (const Row& row : sample_.rows) {
            const auto [shares, top, sum] = share(row);
            const PerComponent decay = rate_ * row.excess;
            const PerComponent slope = slope_[row.complete] - decay;
            Vector score;
            score << shares, shares * slope;
            value += row.count * (top + std::log(sum));
            total += row.count;
            gradient += row.count * score;
            hessian.noalias() -= (row.count * score) * score.transpose();
            second += row.count * shares * (curvature_[row.complete] - decay + slope * slope);
        }
        hessian.template topLeftCorner<K, K>() += total * weight_.matrix() * weight_.matrix().transpose();
        for (int j = 0; j < K; ++j) {
            gradient[j] -= total * weight_[j];
            hessian(j, j) += gradient[j];
            hessian(K + j, K + j) += second[j];
            hessian(j, K + j) += gradient[K + j];
            hessian(K + j, j) += gradient[K + j];
        }
        return {value, gradient, hessian};
    }

    Parameters em_step() const {
        constexpr double kTiny = 1e-100;  // keeps a component that has lost all its dwells finite
        PerComponent all = PerComponent::Constant(kTiny);
        PerComponent ended = all;
        PerComponent time = all;
        for (const Row& row : sample_.rows) {
            const PerComponent counts = row.count * share(row).shares;
            all += counts;
            ended += counts * double(row.complete);
            time += counts * row.excess;
        }
        if (std::isfinite(sample_.range)) {  // the dwells beyond the upper limit are missing data too
            const PerComponent lost = all / (rate_ * sample_.range).min(kLargestExponent).expm1();
            const PerComponent hazard = sample_.frames ? PerComponent(rate_.expm1()) : rate_;
            ended += lost;
            time += lost * (sample_.range + hazard.inverse());
        }
        Parameters next(2 * K);
        for (int j = 0; j < K; ++j) {
            const double hazard = ended[j] / time[j];
            next[j] = std::log(all[j] / all.sum());
            next[K + j] = std::log(sample_.frames ? std::log1p(hazard) : hazard);
        }
        return bounded(sample_, next);
    }

private:
    /// PerComponent component's share of a row, whose probability is exp(top) * sum.
    struct Responsibilities {
        PerComponent shares;
        double top, sum;
    };

    Responsibilities share(const Row& row) const {
        PerComponent terms = value_[row.complete] - rate_ * row.excess;
        const double top = terms.maxCoeff();
        for (double& term : terms) {
            if (term == top) {
                term = 1;
            } else if (term < top - kNegligible) {
                term = 0;
            } else {
                term = std::exp(term - top);
            }
        }
        const double sum = terms.sum();
        return {terms * (1 / sum), top, sum};
    }

    const Sample& sample_;
    PerComponent weight_, rate_;
    PerComponent value_[2], slope_[2], curvature_[2];  // for censored and for complete dwells
};

/// Calls call(model) with the number of components as a compile-time constant.
template <int K = 1, class Call>
auto with_model(const Sample& sample, const Parameters& parameters, Call call) {
    if constexpr (K < kMaxComponents) {
        if (components_of(parameters) > K) return with_model<K + 1>(sample, parameters, call);
    }
    return call(MixtureModel<K>(sample, parameters));
}

/// Returns Newton's step, made to go uphill and at most 1 along each eigenvector.
Parameters ascent(const Sample& sample, const Parameters& at, Expansion here) {
    const int k = components_of(at);
    Eigen::Index heaviest;  // only the differences of the logits count, so this one stays
    at.head(k).maxCoeff(&heaviest);
    for (int i = 0; i < 2 * k; ++i) {
        const bool is_logit = i < k;
        const bool is_at_bound =
            here.gradient[i] > 0 ? at[i] >= std::log(sample.fastest) : at[i] <= std::log(sample.slowest);
        const bool is_fixed = is_logit ? i == heaviest : is_at_bound;
        if (!is_fixed) continue;
        here.gradient[i] = 0;
        here.hessian.row(i).setZero();
        here.hessian.col(i).setZero();
        here.hessian(i, i) = -1;
    }
    using Aligned = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, 0, 2 * kMaxComponents, 2 * kMaxComponents>;
    const Eigen::SelfAdjointEigenSolver<Aligned> solver(here.hessian);  // Eigen 3.4.0 has none for a Square
    const Parameters along = solver.eigenvectors().transpose() * here.gradient;
    constexpr double kLeastStiffness = 1e-8;  // avoids 0 / 0 along a flat direction
    const Parameters stiffness =
        solver.eigenvalues().cwiseAbs().cwiseMax(along.cwiseAbs()).cwiseMax(double(kLeastStiffness));
    return solver.eigenvectors() * along.cwiseQuotient(stiffness);
}

/// Returns starts with one more component: each split in turn, then a new fastest and a new slowest.
std::vector<Parameters> grow(const Parameters& fewer) {
    constexpr double kSplit = 0.7;         // about ln 2: the halves get twice and half of the rate
    constexpr double kBeyond = 1.6;        // about ln 5: a new component is five times faster or slower than the others
    constexpr double kOddsAgainstNew = 9;  // it starts with a tenth of the dwells
    const int k = components_of(fewer);
    const Parameters logits = fewer.head(k).array() - log_sum_exp(fewer.head(k));
    const Parameters rates = fewer.tail(k);
    std::vector<Parameters> starts;
    const auto add = [&](double logit, double rate) -> Parameters& {
        Parameters& start = starts.emplace_back(2 * k + 2);
        start << logits, logit, rates, rate;
        return start;
    };
    for (int j = 0; j < k; ++j) {
        const double half = logits[j] - std::log(2);
        Parameters& start = add(half, rates[j] - kSplit);
        start[j] = half;
        start[k + 1 + j] += kSplit;
    }
    add(-std::log(kOddsAgainstNew), rates.maxCoeff() + kBeyond);
    add(-std::log(kOddsAgainstNew), rates.minCoeff() - kBeyond);
    return starts;
}

Parameters fastest_first(const Parameters& parameters) {
    const int k = components_of(parameters);
    std::vector<int> order(k);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](int a, int b) { return parameters[k + a] > parameters[k + b]; });
    Parameters sorted(2 * k);
    for (int j = 0; j < k; ++j) {
        sorted[j] = parameters[order[j]];
        sorted[k + j] = parameters[k + order[j]];
    }
    return sorted;
}

}  // namespace

Expansion log_likelihood(const Sample& sample, const Parameters& parameters) {
    return with_model(sample, parameters, [](const auto& model) { return model.expand(); });
}

Parameters em_step(const Sample& sample, const Parameters& parameters) {
    return with_model(sample, parameters, [](const auto& model) { return model.em_step(); });
}

Expansion quantity(const Sample& sample, const Parameters& parameters, int index) {
    const int k = components_of(parameters);
    if (index < 0 || index >= 2 * k) throw std::invalid_argument("no such quantity");
    if (index >= k) return {parameters[index], Parameters::Unit(2 * k, index), {}};
    // A dwell starts anywhere within a frame, so one that is counted as `lower` frames may be up to one shorter.
    const double shortest = sample.frames ? sample.lower - 1 : sample.lower;
    Parameters events(k);  // the logarithm of each component's number of events, up to a constant
    Parameters slopes(k);  // its derivative by the logarithm of the rate
    for (int j = 0; j < k; ++j) {
        const double rate = std::exp(parameters[k + j]);
        const double unseen = rate * shortest;
        const Term seen = ends_within(rate * sample.range);
        const Term ends = ending(sample, rate);
        events[j] = parameters[j] + parameters[k + j] - ends.value + unseen - seen.value;
        slopes[j] = 1 - ends.slope + unseen - seen.slope;
    }
    const double own = std::exchange(events[index], kNever);
    const double others = log_sum_exp(events);
    Parameters by_events = -(events.array() - others).exp();
    by_events[index] = 1;
    Parameters gradient(2 * k);
    gradient << by_events, by_events.cwiseProduct(slopes);
    return {own - others, gradient, {}};
}

Mixture climb(const Sample& sample, const Parameters& start, const Pull& pull, int steps) {
    const auto expand = [&](const Parameters& at) {
        Expansion result = log_likelihood(sample, at);
        if (pull.stiffness > 0) {
            const Expansion pulled = quantity(sample, at, pull.quantity);
            const double stretch = pulled.value - pull.target;
            result.value -= pull.stiffness * stretch * stretch / 2;
            result.gradient -= pull.stiffness * stretch * pulled.gradient;
            result.hessian -= pull.stiffness * pulled.gradient * pulled.gradient.transpose();
        }
        return result;
    };
    Parameters at = bounded(sample, start);
    Expansion here = expand(at);
    bool is_converged = false;
    for (int iteration = 0; iteration < steps && !is_converged; ++iteration) {
        Parameters step = ascent(sample, at, here);
        const double least_gain = std::max(kTolerance, kRounding * std::abs(here.value));
        while (true) {  // halves the step until it gains, or promises too little
            is_converged = !(here.gradient.dot(step) > least_gain);
            if (is_converged) break;
            const Parameters trial = bounded(sample, at + step);
            const Expansion there = expand(trial);
            if (there.value > here.value) {
                at = trial;
                here = there;
                break;
            }
            step /= 2;
        }
    }
    return {at, pull.stiffness > 0 ? log_likelihood(sample, at).value : here.value, is_converged};
}

std::vector<Mixture> fit(const Sample& sample, int components) {
    if (components < 1 || components > kMaxComponents) {
        throw std::invalid_argument("components must be from 1 to " + std::to_string(kMaxComponents));
    }
    if (sample.rows.empty()) throw std::invalid_argument("there are no dwells to fit");
    std::vector<Mixture> fits{climb(sample, em_step(sample, Parameters::Zero(2)))};
    while (std::ssize(fits) < components) {
        Mixture best;
        for (Parameters& start : grow(fits.back().parameters)) {
            for (int step = 0; step < kEmSteps; ++step) start = em_step(sample, start);
            const Mixture found = climb(sample, start, {}, kTrialSteps);
            if (best.parameters.size() == 0 || found.log_likelihood > best.log_likelihood) best = found;
        }
        if (!best.converged) best = climb(sample, best.parameters);
        best.parameters = fastest_first(best.parameters);
        fits.push_back(best);
    }
    return fits;
}

}  // namespace punctum::dwell
