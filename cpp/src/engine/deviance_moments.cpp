// Tabulates the moments of the deviance, by summing over photoelectrons and integrating over the camera's noise.
#include "punctum/noise/deviance_moments.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "support/quadrature.hpp"

namespace punctum {
namespace {

// With few electrons, the count comes near zero, where k ln k bends sharply and the quadratures need more nodes.
constexpr int kFewElectrons = 12;

/// The deviance is linear in the count k and in g = k ln k, so expectations of these products give all its moments.
enum Product { kK, kG, kKK, kGK, kGG, kKKK, kGKK, kProducts };
using Products = Eigen::Array<double, kProducts, 1>;

/// A midpoint rule for the density exp(log_density) on [from, to].
template <class LogDensity>
std::vector<Node> quadrature(double from, double to, int nodes, LogDensity log_density) {
    std::vector<Node> rule;
    double total = 0;
    for (int i = 0; i < nodes; ++i) {
        const double x = from + (i + 0.5) * (to - from) / nodes;
        total += rule.emplace_back(x, std::exp(log_density(x))).weight;
    }
    for (Node& node : rule) node.weight /= total;
    return rule;
}

/// The charge that leaves a multiplication register, over its gain. The nodes are even in its square root.
std::vector<Node> multiplied(int electrons) {
    const double root = std::sqrt(electrons);
    constexpr double kReach = 3;  // six standard deviations of the root
    const int nodes = electrons < kFewElectrons ? 48 : 14;
    std::vector<Node> rule = quadrature(std::max(root - kReach, 0.0), root + kReach, nodes, [&](double r) {
        return (2 * electrons - 1) * std::log(r / root) - r * r + electrons;
    });
    for (Node& node : rule) node.value *= node.value;
    return rule;
}

/// The expected products, given each number of photoelectrons.
std::vector<Products> products_by_electrons(double read_variance, double excess) {
    const double noise = std::sqrt(read_variance);
    const double highest = DevianceMoments::kHighestMean;
    constexpr double kElectronSigmas = 8;  // the Poisson law of the highest mean is negligible beyond
    constexpr double kReadSigmas = 6;      // and so is the read noise
    std::vector<Products> result(int(highest + kElectronSigmas * std::sqrt(highest)), Products::Zero());
    for (int electrons = 0; electrons < int(result.size()); ++electrons) {
        const int nodes_with_noise = electrons < kFewElectrons ? 96 : 16;
        const int nodes = noise == 0 ? 1 : nodes_with_noise;
        const std::vector<Node> reads =
            quadrature(-kReadSigmas, kReadSigmas, nodes, [](double z) { return -z * z / 2; });
        const bool is_multiplied = excess > 1 && electrons > 0;
        for (const Node& charge : is_multiplied ? multiplied(electrons) : std::vector<Node>{{double(electrons), 1}}) {
            for (const Node& read : reads) {
                const double k = std::max(charge.value + noise * read.value + read_variance / excess, 0.0) / excess;
                const double g = k > 0 ? k * std::log(k) : 0;
                result[electrons] +=
                    charge.weight * read.weight * Products(k, g, k * k, g * k, g * g, k * k * k, g * k * k);
            }
        }
    }
    return result;
}

/// The four tabulated functions at one mean, whose expected shifted count is m.
Eigen::RowVector4d moments_at(double mean, double m, const std::vector<Products>& by_electrons) {
    Products e = Products::Zero();
    double chance = std::exp(-mean);
    for (std::size_t electrons = 0; electrons < by_electrons.size(); chance *= mean / ++electrons) {
        e += chance * by_electrons[electrons];
    }
    const double a = 1 + std::log(m);  // D = 2 (m + g - a k)
    const double kk = e[kKK] - e[kK] * e[kK];
    const double gk = e[kGK] - e[kG] * e[kK];
    const double gg = e[kGG] - e[kG] * e[kG];
    const double with_count = 2 * (gk - a * kk);
    const double with_kk = 2 * (e[kGKK] - e[kG] * e[kKK] - a * (e[kKKK] - e[kK] * e[kKK]));
    return {2 * (m + e[kG] - a * e[kK]), 4 * (gg - 2 * a * gk + a * a * kk), with_count,
            (with_kk - 2 * e[kK] * with_count) / m};
}

/// Where an octave is sampled. The first reaches down to zero, and the last up to the highest mean.
std::array<double, 3> nodes_of(int octave) {
    if (octave == 0) return {1e-4, 0.8, 1.8};
    if (octave == kOctaves - 1) return {1.1, 2.3, 4.0};
    return std::to_array(kOctaveNodes);
}

DevianceMoments tabulate(double read_variance, double excess) {
    // Beyond this the noise is plainly Gaussian, and the products would cancel.
    constexpr double kHighestReadVariance = 400;
    const double modelled = std::min(read_variance, kHighestReadVariance);
    const std::vector<Products> by_electrons = products_by_electrons(modelled, excess);
    DevianceMoments moments;
    moments.shift = float(read_variance / excess);
    OctaveTable* tables[] = {&moments.mean, &moments.variance, &moments.with_count, &moments.with_square};
    for (int octave = 0; octave < kOctaves; ++octave) {
        const std::array<double, 3> nodes = nodes_of(octave);
        double means[3];
        Eigen::Matrix<double, 3, 4> values;
        for (int i = 0; i < 3; ++i) {
            means[i] = std::ldexp(nodes[i], octave + kLowestOctave);
            values.row(i) = moments_at(means[i], (means[i] + modelled / excess) / excess, by_electrons);
        }
        for (int f = 0; f < 4; ++f) fill_octave(*tables[f], octave, means, {values(0, f), values(1, f), values(2, f)});
    }
    return moments;
}

}  // namespace

DevianceMoments deviance_moments(float read_variance, float excess) {
    thread_local std::optional<std::pair<float, float>> camera;
    thread_local DevianceMoments moments;
    if (camera != std::pair(read_variance, excess)) {
        moments = tabulate(read_variance, excess);
        camera = {read_variance, excess};
    }
    return moments;
}

}  // namespace punctum
