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
    for (int i = 0; i < 80 && high - low > step; ++i) {
        const double middle = (low + high) / 2;
        (falling(middle) > 0 ? low : high) = middle;
    }
    return low;
}

/// I0(z) and 2 I1(z) / z, both over exp(z).
std::pair<double, double> scaled_bessel_pair(double z) {
    double zero = 0, one = 0, a = 1, b = 1;
    if (z < 15) {
        for (int k = 1; a > 1e-13 * zero; ++k) {
            zero += a, one += b;
            a = b * (z * z / 4 / k), b = a * (1.0 / (k + 1));
        }
        return {zero * std::exp(-z), one * std::exp(-z)};
    }
    for (int k = 1; k < 30 && a > 1e-13; ++k) {
        zero += a, one += b;
        const double odd = (2 * k - 1) * (2 * k - 1), step = 1 / (8 * k * z);
        a *= odd * step, b *= (odd - 4) * step;
    }
    return {zero / std::sqrt(2 * pi * z), 2 * one / (z * std::sqrt(2 * pi * z))};
}

/// 1 / E[score^2], by the trapezoid rule. An EMCCD's density has a narrow peak at zero and a long tail.
double inverse_weight(double mean, double read_variance, bool multiplied) {
    const double noise = std::sqrt(read_variance), top = mean + 10 * std::sqrt(2 * mean) + 7 * noise;
    double weight = 0;
    const auto add = [&](Density at, double width) { weight += width * std::exp(at.log) * at.score * at.score; };
    if (multiplied) {
        for (double u = -1.6, step = 0.08; 3 * noise * std::sinh(u) < top + 25; u += step) {
            add(emccd_density(3 * noise * std::sinh(u), mean, read_variance), 3 * noise * std::cosh(u) * step);
        }
    } else {
        for (double reading = -7 * noise, step = noise / 2.5; reading < top + 6; reading += step) {
            add(poisson_gaussian_density(reading, mean, read_variance), step);
        }
    }
    return 1 / weight;
}

void tabulate(ExactTables& tables, int level, double read_variance) {
    const bool multiplied = tables.excess > 1;
    tables.read_variance[level] = float(read_variance);
    for (int octave = 0; octave < 16; ++octave) {
        double means[] = {1.067, 1.5, 1.933}, values[3];
        if (octave == 0) means[0] = 0, means[1] = 1, means[2] = 2;
        for (int i = 0; i < 3; ++i) {
            const double mean = means[i] = std::ldexp(means[i], octave + kLowestOctave);
            // Below 0.07 photons of read noise, a count is never mistaken for its neighbour.
            const bool counts = !multiplied && read_variance < 0.005;
            values[i] = counts ? mean + kLeastShift : inverse_weight(mean + kLeastShift, read_variance, multiplied);
            if (tables.excess * mean + read_variance > kWorthwhile * values[i]) {
                tables.dim = std::max(tables.dim, float(1.3 * mean + 1e-3));
            }
        }
        fill_octave(tables.variances[level], octave, means, values);
    }
}

}  // namespace

Density poisson_gaussian_density(double reading, double mean, double read_variance) {
    // Sums outwards from the likeliest count. `rise` is the log of the ratio of term k + 1 to term k.
    mean = std::max(mean, kDarkest);
    const auto rise = [&](double k) { return std::log(mean / (k + 1)) + (reading - k - 0.5) / read_variance; };
    double peak = std::floor(crossing(0, std::max(reading, mean) + 1, 0.5, rise));
    for (int i = 0; i < 3 && rise(peak) > 0; ++i) ++peak;
    const double fall = std::exp(-1 / read_variance), most = 12 * std::sqrt(read_variance) + 30;
    double total = 1, counted = peak;
    double factor = std::exp(rise(peak)) * (peak + 1), term = 1;
    for (double j = 1; j < most && term > 1e-17; ++j, factor *= fall) {
        term *= factor / (peak + j), total += term, counted += (peak + j) * term;
    }
    factor = peak > 0 ? std::exp(-rise(peak - 1)) / peak : 0, term = 1;
    for (double j = 1; j < most && term > 1e-17 && j <= peak; ++j, factor *= fall) {
        term *= factor * (peak - j + 1), total += term, counted += (peak - j) * term;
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
    static const std::vector<Node> rule = gauss_legendre(32);
    const auto exponent = [&](double x) {
        return -(std::sqrt(x) - root) * (std::sqrt(x) - root) - (reading - x) * (reading - x) / (2 * read_variance);
    };
    const double noise = std::sqrt(read_variance);
    const double peak = crossing(0, std::max(reading, mean), std::min(noise, 1.0) / 8,
                                 [&](double x) { return root / std::sqrt(x) - 1 + (reading - x) / read_variance; });
    const double reach = std::min(7 * noise, 25 + 10 * std::sqrt(peak)), from = std::max(peak - reach, 0.0);
    const double span = peak + reach - from, highest = exponent(peak);
    double density = std::exp(exponent(0) - highest), raised = 0;  // the first term: no photon came
    for (const Node& node : rule) {
        const double x = from + span * node.value, weight = span * node.weight * std::exp(exponent(x) - highest);
        const auto [zero, one] = scaled_bessel_pair(2 * root * std::sqrt(x));
        density += weight * root * root * one, raised += weight * zero;
    }
    return {highest + std::log(density / std::sqrt(2 * pi * read_variance)), raised / density - 1};
}

ExactTables exact_tables(float read_variance, float excess, bool mapped) {
    thread_local std::optional<std::tuple<float, float, bool>> camera;
    thread_local ExactTables tables;
    if (const std::tuple wanted(mapped ? 0 : read_variance, excess, mapped); camera != wanted) {
        tables.excess = excess, tables.levels = mapped ? ExactTables::kLevels : 1, tables.dim = 0;
        for (int k = 0; k < tables.levels; ++k) {
            tabulate(tables, k, mapped ? ExactTables::kLowestLevel * std::exp2(k / 2.0) : max(read_variance, 1e-8f));
        }
        int i = 0;
        for (const Node& node : gauss_legendre(ExactTables::kNodes)) {
            tables.node[i] = float(node.value), tables.weight[i++] = float(node.weight);
        }
        camera = wanted;
    }
    return tables;
}

}  // namespace punctum
