#include "punctum/smoother.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <vector>

namespace punctum {
namespace {

/// Column i of the normal equations' factors L D L^T: 1 / D[i], L[i + 1][i] and L[i + 2][i].
struct Column {
    double inverse = 0, first = 0, second = 0;
};

/// Factors the equations column by column.
class Elimination {
public:
    Elimination() = default;
    Elimination(double tension, double stiffness) : tension_(tension), stiffness_(stiffness) {}

    Column next(std::span<const double> weights, std::ptrdiff_t i) {
        const bool slope = i + 1 < std::ssize(weights), bend = i + 2 < std::ssize(weights);
        const double tension = slope ? tension_ : 0, stiffness = bend ? stiffness_ : 0;
        const double pivot = own_ + weights[i] + tension + stiffness, below = cross_ - tension - 2 * stiffness;
        if (!(pivot > 0)) throw std::invalid_argument("the readings' weights determine no curve");
        const double inverse = 1 / pivot;
        const Column column{inverse, below * inverse, stiffness * inverse};
        own_ = next_own_ + tension + 4 * stiffness - below * column.first;
        cross_ = -2 * stiffness - below * column.second;
        next_own_ = stiffness - stiffness * column.second;
        return column;
    }

private:
    double tension_ = 0, stiffness_ = 0;
    double own_ = 0, cross_ = 0, next_own_ = 0;  // what the columns so far have left in the next two
};

std::vector<Column> factor(const Smoother& smoother) {
    Elimination elimination(smoother.tension, smoother.stiffness);
    std::vector<Column> columns(smoother.weights.size());
    for (std::ptrdiff_t i = 0; i < std::ssize(columns); ++i) columns[i] = elimination.next(smoother.weights, i);
    return columns;
}

/// ln of the product of tension + 4 stiffness sin^2(pi k / 2 n) for k below n. It is a Chebyshev polynomial.
double log_prior_determinant(double tension, double stiffness, double n) {
    if (stiffness == 0) return n * std::log(tension);
    const double angle = 2 * std::asinh(std::sqrt(tension / stiffness) / 2);
    return std::log(tension) + (n - 1) * (std::log(stiffness) + angle) +
           std::log(std::expm1(-2 * n * angle) / std::expm1(-2 * angle));
}

}  // namespace

void Smoother::smooth(double* readings, std::ptrdiff_t columns) const {
    const std::vector<Column> factors = factor(*this);
    const std::ptrdiff_t bins = std::ssize(weights);
    const auto mix = [&](std::ptrdiff_t to, double own, std::ptrdiff_t step, double near, double far) {
        const auto row = [&](std::ptrdiff_t bin) {
            return readings + std::clamp<std::ptrdiff_t>(bin, 0, bins - 1) * columns;
        };
        double *values = row(to), *a = row(to + step), *b = row(to + 2 * step);
        for (std::ptrdiff_t k = 0; k < columns; ++k) values[k] = own * values[k] - far * b[k] - near * a[k];
    };
    for (std::ptrdiff_t i = 0; i < bins; ++i)
        mix(i, weights[i], -1, i > 0 ? factors[i - 1].first : 0, i > 1 ? factors[i - 2].second : 0);
    for (std::ptrdiff_t i = bins; i-- > 0;) mix(i, factors[i].inverse, 1, factors[i].first, factors[i].second);
}

void Smoother::variance(double* result) const {  // by Takahashi's recursion
    const std::vector<Column> factors = factor(*this);
    double own = 0, next_own = 0, cross = 0;
    for (std::ptrdiff_t i = std::ssize(factors); i-- > 0;) {
        const auto [inverse, a, b] = factors[i];
        const double near = -a * own - b * cross, far = -a * cross - b * next_own;
        next_own = own, cross = near;
        result[i] = own = inverse - a * near - b * far;
    }
}

void smoother_evidence(std::span<const double> weights, const double* readings, std::span<const double> tension,
                       const double* stiffness, double* result) {
    struct Candidate {
        Elimination elimination;
        double product = 1, logs = 0, misfit = 0, owed = 0, next_owed = 0;
    };
    std::vector<Candidate> candidates;
    for (std::size_t k = 0; k < tension.size(); ++k) candidates.push_back({{tension[k], stiffness[k]}});
    for (std::ptrdiff_t i = 0; i < std::ssize(weights); ++i) {
        for (Candidate& each : candidates) {  // side by side, they fill each other's waits for a division
            const Column column = each.elimination.next(weights, i);
            const double pull = weights[i] * readings[i], solved = pull - each.owed;
            each.owed = each.next_owed + column.first * solved, each.next_owed = column.second * solved;
            each.misfit += pull * readings[i] - solved * solved * column.inverse;
            each.product *= column.inverse;
            if (each.product < 1e-150 || each.product > 1e150) each.logs += std::log(each.product), each.product = 1;
        }
    }
    for (std::size_t k = 0; k < tension.size(); ++k) {
        const double prior = log_prior_determinant(tension[k], stiffness[k], double(std::ssize(weights) - 1));
        result[k] = (prior + candidates[k].logs + std::log(candidates[k].product) - candidates[k].misfit) / 2;
    }
}

}  // namespace punctum
