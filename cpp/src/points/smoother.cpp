// The smoother's normal equations have five diagonals, so they are solved in linear time.
#include "punctum/smoother.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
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
    Elimination(double tension, double stiffness) : tension_(tension), stiffness_(stiffness) {}

    Column next(std::span<const double> weights, std::ptrdiff_t i) {
        const bool has_slope = i + 1 < std::ssize(weights);
        const bool has_curvature = i + 2 < std::ssize(weights);
        const double tension = has_slope ? tension_ : 0;
        const double stiffness = has_curvature ? stiffness_ : 0;
        const double pivot = own_ + weights[i] + tension + stiffness;
        const double below = cross_ - tension - 2 * stiffness;
        if (!(pivot > 0)) throw std::invalid_argument("the readings' weights determine no curve");
        const double inverse = 1 / pivot;
        const Column column{inverse, below * inverse, stiffness * inverse};
        own_ = next_own_ + tension + 4 * stiffness - below * column.first;
        cross_ = -2 * stiffness - below * column.second;
        next_own_ = stiffness - stiffness * column.second;
        return column;
    }

private:
    double tension_, stiffness_;
    // The columns so far have left this symmetric 2 x 2 block in the next two.
    double own_ = 0, cross_ = 0, next_own_ = 0;
};

std::vector<Column> factor(const Smoother& smoother) {
    Elimination elimination(smoother.tension, smoother.stiffness);
    std::vector<Column> columns(smoother.weights.size());
    for (std::ptrdiff_t i = 0; i < std::ssize(columns); ++i) columns[i] = elimination.next(smoother.weights, i);
    return columns;
}

/// Returns ln of the product of tension + 4 stiffness sin^2(pi k / 2 n) for k below n, a Chebyshev polynomial.
double log_prior_determinant(double tension, double stiffness, double n) {
    if (stiffness == 0) return n * std::log(tension);
    const double angle = 2 * std::asinh(std::sqrt(tension / stiffness) / 2);
    return std::log(tension) + (n - 1) * (std::log(stiffness) + angle) +
           std::log(std::expm1(-2 * n * angle) / std::expm1(-2 * angle));
}

/// The evidence for one tension and stiffness, gathered reading by reading.
struct Candidate {
    Elimination elimination;
    double product = 1;  ///< the inverse pivots that are not yet in `logs`
    double logs = 0;
    double misfit = 0;
    double owed = 0, next_owed = 0;  ///< what forward substitution takes from the next two readings

    void add(std::span<const double> weights, const double* readings, std::ptrdiff_t i) {
        // The product spares a logarithm for each reading. It is emptied at half of a double's range.
        constexpr double kSmall = 1e-150, kLarge = 1e150;
        const Column column = elimination.next(weights, i);
        const double weighted = weights[i] * readings[i];
        const double solved = weighted - owed;
        owed = next_owed + column.first * solved;
        next_owed = column.second * solved;
        misfit += weighted * readings[i] - solved * solved * column.inverse;
        product *= column.inverse;
        if (product < kSmall || product > kLarge) {
            logs += std::log(product);
            product = 1;
        }
    }
};

/// A smoother that averages over about 2^octave bins.
struct Smoothness {
    bool is_stiff;
    double octave;
    double evidence = 0;  ///< the log probability of the readings, up to a constant

    Smoother over(std::span<const double> weights, double mean_weight) const {
        const double squared_width = std::exp2(2 * octave);
        if (!is_stiff) return {weights, mean_weight * squared_width, 0};
        const double stiffness = mean_weight * squared_width * squared_width;
        return {weights, stiffness / std::pow(double(weights.size()), 2), stiffness};
    }
};

/// Fills in the evidence for each of the trials.
void weigh(std::span<Smoothness> trials, std::span<const double> weights, double mean_weight, const double* readings) {
    std::vector<Candidate> candidates;
    for (const Smoothness& trial : trials) {
        const Smoother smoother = trial.over(weights, mean_weight);
        candidates.push_back({Elimination(smoother.tension, smoother.stiffness)});
    }
    for (std::ptrdiff_t i = 0; i < std::ssize(weights); ++i) {
        // Side by side, the candidates fill each other's waits for a division.
        for (Candidate& candidate : candidates) candidate.add(weights, readings, i);
    }
    for (std::size_t k = 0; k < trials.size(); ++k) {
        const Smoother smoother = trials[k].over(weights, mean_weight);
        const double prior = log_prior_determinant(smoother.tension, smoother.stiffness, double(weights.size()) - 1);
        trials[k].evidence = (prior + candidates[k].logs + std::log(candidates[k].product) - candidates[k].misfit) / 2;
    }
}

/// Scans the widths of both kinds of smoother, and then looks closer on both sides of each kind's best.
Smoothness likeliest_smoothness(std::span<const double> weights, double mean_weight, const double* readings) {
    constexpr double kWidestStiff = 1000;  // bins; a stiffer curve would exhaust double precision
    constexpr double kFinestOctave = -4;   // a sixteenth of a bin, which is no smoothing at all
    constexpr double kScanStep = 2;        // octaves
    constexpr int kRefinements = 2;        // each halves the step
    const double bins = double(weights.size());
    const double widest[] = {std::log2(bins), std::log2(std::min(bins, kWidestStiff))};  // by is_stiff

    std::vector<Smoothness> trials;
    for (const bool is_stiff : {false, true}) {
        for (double octave = widest[is_stiff]; octave > kFinestOctave; octave -= kScanStep) {
            trials.push_back({is_stiff, octave});
        }
    }
    Smoothness best[] = {{false, widest[0], -HUGE_VAL}, {true, widest[1], -HUGE_VAL}};
    for (int round = 0; round <= kRefinements; ++round) {
        weigh(trials, weights, mean_weight, readings);
        for (const Smoothness& trial : trials) {
            if (trial.evidence > best[trial.is_stiff].evidence) best[trial.is_stiff] = trial;
        }
        const double step = kScanStep / (2 << round);
        trials.clear();
        for (const Smoothness& own : best) {
            trials.push_back({own.is_stiff, own.octave - step});
            trials.push_back({own.is_stiff, std::min(own.octave + step, widest[own.is_stiff])});
        }
    }
    return best[best[1].evidence > best[0].evidence];
}

}  // namespace

void Smoother::smooth(double* readings, std::ptrdiff_t columns) const {
    const std::vector<Column> factors = factor(*this);
    const std::ptrdiff_t bins = std::ssize(weights);
    const auto row = [&](std::ptrdiff_t bin) {
        return readings + std::clamp<std::ptrdiff_t>(bin, 0, bins - 1) * columns;
    };
    // Scales one bin's row, and takes multiples of the two rows beside it in `direction` away.
    const auto substitute = [&](std::ptrdiff_t bin, double scale, std::ptrdiff_t direction, double near, double far) {
        double* values = row(bin);
        const double* near_row = row(bin + direction);
        const double* far_row = row(bin + 2 * direction);
        for (std::ptrdiff_t k = 0; k < columns; ++k)
            values[k] = scale * values[k] - far * far_row[k] - near * near_row[k];
    };
    for (std::ptrdiff_t i = 0; i < bins; ++i) {
        const double near = i > 0 ? factors[i - 1].first : 0;
        const double far = i > 1 ? factors[i - 2].second : 0;
        substitute(i, weights[i], -1, near, far);
    }
    for (std::ptrdiff_t i = bins - 1; i >= 0; --i)
        substitute(i, factors[i].inverse, 1, factors[i].first, factors[i].second);
}

void Smoother::variance(double* result) const {
    const std::vector<Column> factors = factor(*this);
    // Takahashi's recursion carries the 2 x 2 block of the inverse that follows bin i.
    double own = 0, cross = 0, next_own = 0;
    for (std::ptrdiff_t i = std::ssize(factors) - 1; i >= 0; --i) {
        const auto [inverse, first, second] = factors[i];
        const double near = -first * own - second * cross;
        const double far = -first * cross - second * next_own;
        next_own = own;
        cross = near;
        own = inverse - first * near - second * far;
        result[i] = own;
    }
}

LikeliestSmoother likeliest_smoother(std::span<const double> weights, const double* readings) {
    constexpr double kEvidenceForDrift = 4;  // the log of the odds by which a curve must beat a constant
    constexpr double kHiddenDetail = 8;      // a drift that hides is taken to change within this part of the bins
    if (weights.empty()) throw std::invalid_argument("there are no readings to smooth");
    const double bins = double(weights.size());
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    const double mean = std::inner_product(weights.begin(), weights.end(), readings, 0.0) / total;
    std::vector<double> centred(weights.size());
    double misfit = 0;
    for (std::size_t i = 0; i < weights.size(); ++i) {
        centred[i] = readings[i] - mean;
        misfit += weights[i] * centred[i] * centred[i];
    }
    const Smoothness best = likeliest_smoothness(weights, total / bins, centred.data());
    const double evidence_for_constant = -(misfit + std::log(total)) / 2;
    const bool has_drift = best.evidence - evidence_for_constant > kEvidenceForDrift;
    const Smoothness chosen = has_drift ? best : Smoothness{false, std::log2(bins / kHiddenDetail)};
    return {chosen.over(weights, total / bins), has_drift};
}

}  // namespace punctum
