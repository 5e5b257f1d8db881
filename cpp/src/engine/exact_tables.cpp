// The densities of the exact laws in float64, and the tables of their Fisher weights.
#include "punctum/noise/exact_tables.hpp"

#include <algorithm>
#include <limits>
#include <optional>
#include <tuple>

#include "punctum/noise/readings.hpp"
#include "support/quadrature.hpp"

namespace punctum {
namespace {

using std::numbers::pi;

constexpr double kDarkest = 1e-100;  // stands for a mean of zero under a logarithm

/// Where a falling function crosses zero, within `step`.
template <class Function>
double crossing(double low, double high, double step, Function falling) {
    constexpr int kMaxHalvings = 80;  // ends the search if the interval is too far from zero to get that short
    for (int i = 0; i < kMaxHalvings && high - low > step; ++i) {
        const double middle = (low + high) / 2;
        if (falling(middle) > 0) {
            low = middle;
        } else {
            high = middle;
        }
    }
    return low;
}

/// I0(z) and 2 I1(z) / z, both over exp(z).
std::pair<double, double> scaled_bessel_pair(double z) {
    // The power series serves small z. From kAsymptoticFrom on, the asymptotic one gets as exact before it diverges.
    constexpr double kAsymptoticFrom = 15;
    constexpr int kMaxAsymptoticTerms = 30;
    constexpr double kAccuracy = 1e-13;
    double zero = 0, one = 0;
    double a = 1;
    double b = 1;  // the next term of each
    if (z < kAsymptoticFrom) {
        for (int k = 1; a > kAccuracy * zero; ++k) {
            zero += a;
            one += b;
            a = b * (z * z / 4 / k);
            b = a * (1.0 / (k + 1));
        }
        return {zero * std::exp(-z), one * std::exp(-z)};
    }
    for (int k = 1; k < kMaxAsymptoticTerms && a > kAccuracy; ++k) {
        zero += a;
        one += b;
        const double odd = (2 * k - 1) * (2 * k - 1);
        const double step = 1 / (8 * k * z);
        a *= odd * step;
        b *= (odd - 4) * step;
    }
    return {zero / std::sqrt(2 * pi * z), 2 * one / (z * std::sqrt(2 * pi * z))};
}

/// 1 / E[score^2], by the trapezoid rule. An EMCCD's density has a narrow peak at zero and a long tail.
double inverse_weight(double mean, double read_variance, bool is_multiplied) {
    // The readings span this many standard deviations of each noise, and some photons more for the tail of a dim pixel.
    constexpr double kShotSigmas = 10;
    constexpr double kReadSigmas = 7;
    const double noise = std::sqrt(read_variance);
    const double top = mean + kShotSigmas * std::sqrt(2 * mean) + kReadSigmas * noise;
    double weight = 0;
    const auto add = [&](Density at, double width) { weight += width * std::exp(at.log) * at.score * at.score; };
    if (is_multiplied) {
        // Readings go as sinh(u): evenly through the peak, from about kReadSigmas below zero, and then ever wider.
        constexpr double kFirstU = -1.6;
        constexpr double kStep = 0.08;
        constexpr double kTailPhotons = 25;
        const double scale = 3 * noise;
        for (double u = kFirstU; scale * std::sinh(u) < top + kTailPhotons; u += kStep) {
            add(emccd_density(scale * std::sinh(u), mean, read_variance), scale * std::cosh(u) * kStep);
        }
    } else {
        constexpr double kStepsPerSigma = 2.5;
        constexpr double kTailPhotons = 6;
        const double step = noise / kStepsPerSigma;
        for (double reading = -kReadSigmas * noise; reading < top + kTailPhotons; reading += step) {
            add(poisson_gaussian_density(reading, mean, read_variance), step);
        }
    }
    return 1 / weight;
}

/// Fills the table of one level of read variance, and raises `dim` to where the exact law still gains there.
void tabulate(ExactTables& tables, int level, double read_variance) {
    // Below 0.07 photons of read noise, a count is never mistaken for its neighbour.
    constexpr double kCountingVariance = 0.005;
    // The gain is known only at the nodes, so `dim` is set about as high as the next one.
    constexpr double kDimFactor = 1.3;
    constexpr double kDimMargin = 1e-3;
    constexpr double kFirstOctaveNodes[] = {0, 1, 2};  // the first octave reaches down to zero
    const bool is_multiplied = tables.excess > 1;
    const bool resolves_counts = !is_multiplied && read_variance < kCountingVariance;
    tables.read_variance[level] = float(read_variance);
    for (int octave = 0; octave < kOctaves; ++octave) {
        const double* nodes = octave == 0 ? kFirstOctaveNodes : kOctaveNodes;
        double means[3], values[3];
        for (int i = 0; i < 3; ++i) {
            const double mean = std::ldexp(nodes[i], octave + kLowestOctave);
            means[i] = mean;
            values[i] =
                resolves_counts ? mean + kLeastShift : inverse_weight(mean + kLeastShift, read_variance, is_multiplied);
            if (tables.excess * mean + read_variance > kWorthwhile * values[i]) {
                tables.dim = std::max(tables.dim, float(kDimFactor * mean + kDimMargin));
            }
        }
        fill_octave(tables.variances[level], octave, means, values);
    }
}

}  // namespace

Density poisson_gaussian_density(double reading, double mean, double read_variance) {
    constexpr double kNegligibleTerm = 1e-17;  // below the rounding of the peak's term, which is 1
    // Sums outwards from the likeliest count. `rise` is the log of the ratio of term k + 1 to term k.
    mean = std::max(mean, kDarkest);
    const auto rise = [&](double k) { return std::log(mean / (k + 1)) + (reading - k - 0.5) / read_variance; };
    double peak = std::floor(crossing(0, std::max(reading, mean) + 1, 0.5, rise));
    for (int i = 0; i < 3 && rise(peak) > 0; ++i) ++peak;
    const double fall = std::exp(-1 / read_variance);
    const double max_terms = 12 * std::sqrt(read_variance) + 30;  // far more than converge
    double total = 1;
    double counted = peak;
    double factor = std::exp(rise(peak)) * (peak + 1);
    double term = 1;
    for (double j = 1; j < max_terms && term > kNegligibleTerm; ++j, factor *= fall) {
        term *= factor / (peak + j);
        total += term;
        counted += (peak + j) * term;
    }
    factor = peak > 0 ? std::exp(-rise(peak - 1)) / peak : 0;
    term = 1;
    for (double j = 1; j < max_terms && term > kNegligibleTerm && j <= peak; ++j, factor *= fall) {
        term *= factor * (peak - j + 1);
        total += term;
        counted += (peak - j) * term;
    }
    const double miss = reading - peak;
    return {peak * std::log(mean) - mean - std::lgamma(peak + 1) - miss * miss / (2 * read_variance) +
                std::log(total / std::sqrt(2 * pi * read_variance)),
            counted / (total * mean) - 1};
}

Density emccd_density(double reading, double mean, double read_variance) {
    const double root = std::sqrt(std::max(mean, kDarkest));
    if (read_variance == 0) {
        if (reading <= 0) return {reading == 0 ? -mean : -std::numeric_limits<double>::infinity(), -1};
        const auto [zero, one] = scaled_bessel_pair(2 * root * std::sqrt(reading));
        return {std::log(mean * one) - std::pow(std::sqrt(reading) - root, 2), zero / (mean * one) - 1};
    }
    // Integrates over the charge that left the register, around its likeliest value.
    constexpr int kNodes = 32;
    static const std::vector<Node> rule = gauss_legendre(kNodes);
    const auto exponent = [&](double x) {
        return -(std::sqrt(x) - root) * (std::sqrt(x) - root) - (reading - x) * (reading - x) / (2 * read_variance);
    };
    const double noise = std::sqrt(read_variance);
    const double peak = crossing(0, std::max(reading, mean), std::min(noise, 1.0) / 8,
                                 [&](double x) { return root / std::sqrt(x) - 1 + (reading - x) / read_variance; });
    // The integrand is as narrow as the read noise or as the shot noise and its tail, whichever is narrower.
    const double reach = std::min(7 * noise, 25 + 10 * std::sqrt(peak));
    const double from = std::max(peak - reach, 0.0);
    const double span = peak + reach - from;
    const double highest = exponent(peak);
    double density = std::exp(exponent(0) - highest);  // the first term: no photon came
    double raised = 0;                                 // the density plus its derivative by the mean
    for (const Node& node : rule) {
        const double x = from + span * node.value;
        const double weight = span * node.weight * std::exp(exponent(x) - highest);
        const auto [zero, one] = scaled_bessel_pair(2 * root * std::sqrt(x));
        density += weight * root * root * one;
        raised += weight * zero;
    }
    return {highest + std::log(density / std::sqrt(2 * pi * read_variance)), raised / density - 1};
}

ExactTables exact_tables(float read_variance, float excess, bool mapped) {
    thread_local std::optional<std::tuple<float, float, bool>> camera;
    thread_local ExactTables tables;
    constexpr float kLeastReadVariance = 1e-8f;  // the densities need some read noise
    const std::tuple wanted(mapped ? 0 : read_variance, excess, mapped);
    if (camera != wanted) {
        tables.excess = excess;
        tables.levels = mapped ? ExactTables::kLevels : 1;
        tables.dim = 0;
        for (int k = 0; k < tables.levels; ++k) {
            tabulate(tables, k,
                     mapped ? ExactTables::kLowestLevel * std::exp2(k / 2.0) : max(read_variance, kLeastReadVariance));
        }
        int i = 0;
        for (const Node& node : gauss_legendre(ExactTables::kNodes)) {
            tables.node[i] = float(node.value);
            tables.weight[i] = float(node.weight);
            ++i;
        }
        camera = wanted;
    }
    return tables;
}

}  // namespace punctum
