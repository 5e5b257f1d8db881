// Computes the radial diffraction profiles, and fits the separable cosine series to them.
#include "punctum/psf/series.hpp"

#include <Eigen/QR>
#include <algorithm>
#include <stdexcept>

#include "support/quadrature.hpp"

namespace punctum {
namespace {

using Eigen::MatrixXd;
using std::numbers::pi;

// Profiles are sampled this far apart, in units of 1 / alpha, and interpolated through this many samples. Their
// shortest period is pi, so it has about forty samples.
constexpr double kRadialStep = 0.08;
constexpr int kStencil = 8;
constexpr double kHighestAccuracy = 1e-12;  // about what the least-squares fit can reach in float64
constexpr double kShortestReach = 2;        // even a tiny box gets the core of the central peak

/// q / alpha^2 at radii from -kStencil / 2 steps up (rows), as Chebyshev coefficients in the defocus (columns).
MatrixXd radial_profiles(double radius, double highest_phase, int orders) {
    // The integrand oscillates faster with radius and defocus. The counts are empirical: more nodes only cost time.
    constexpr double kNodesPerRadius = 0.35;
    constexpr double kNodesPerRadian = 0.7;
    constexpr int kLeastNodes = 24;
    const std::vector<Node> pupil =
        gauss_legendre(int(kNodesPerRadius * radius + kNodesPerRadian * highest_phase) + kLeastNodes);
    MatrixXd bessel(int(radius / kRadialStep) + kStencil + 2, pupil.size());
    MatrixXd phase(pupil.size(), orders);
    MatrixXd to_chebyshev(orders, orders);
    for (int j = 0; j < bessel.cols(); ++j) {
        const auto [rho, weight] = pupil[j];
        for (int i = 0; i < bessel.rows(); ++i) {
            bessel(i, j) = weight * rho * j0((i - kStencil / 2) * kRadialStep * rho);
        }
    }
    for (int node = 0; node < orders; ++node) {
        const double angle = pi * (node + 0.5) / orders;
        for (int j = 0; j < phase.rows(); ++j) {
            phase(j, node) = highest_phase * std::cos(angle / 2) * pupil[j].value * pupil[j].value;
        }
        for (int k = 0; k < orders; ++k) to_chebyshev(node, k) = (k ? 2.0 : 1.0) / orders * std::cos(k * angle);
    }
    const MatrixXd real = bessel * MatrixXd(phase.array().cos());
    const MatrixXd imaginary = bessel * MatrixXd(phase.array().sin());
    return MatrixXd(real.cwiseAbs2() + imaginary.cwiseAbs2()) * to_chebyshev / pi;
}

/// Lagrange's polynomial through the nearest entries of a column of `radial_profiles`.
double interpolate(const double* profile, double radius) {
    static constexpr double kSignedBinomials[kStencil] = {1, -7, 21, -35, 35, -21, 7, -1};
    const int first = int(radius / kRadialStep) + 1;
    double sum = 0, total = 0;
    for (int i = 0; i < kStencil; ++i) {
        const double offset = radius / kRadialStep + kStencil / 2 - (first + i);
        if (offset == 0) return profile[first + i];
        const double weight = kSignedBinomials[i] / offset;
        sum += weight * profile[first + i];
        total += weight;
    }
    return sum / total;
}

/// How many cosines the series needs along each axis: those that the band limit asks for over the reach, and some more
/// for accuracy and defocus. The extra counts are empirical. Each term slows every fit.
int terms_for(double reach, double highest_phase, double accuracy) {
    constexpr double kTermsPerDigit = 1.3;
    constexpr double kSpareTerms = 4.5;
    constexpr double kRadiansPerTerm = 8;
    const double for_accuracy = std::max(1.0, -kTermsPerDigit * std::log10(accuracy) - kSpareTerms);
    return int(std::ceil(2 * reach / pi + for_accuracy + highest_phase / kRadiansPerTerm));
}

/// How many Chebyshev polynomials the defocus needs.
/// The Chebyshev coefficient of order k is about the Bessel function J_2k(W), at most (W / 2)^2k / (2k)!.
int orders_for(double highest_phase, double accuracy) {
    int orders = 1;
    for (double size = highest_phase * highest_phase / 8; size > 10 * accuracy; ++orders) {
        size *= highest_phase * highest_phase / (4 * (2 * orders + 1) * (2 * orders + 2));
    }
    return highest_phase > 0 ? std::max(orders, 3) : 1;
}

}  // namespace

SeriesTable::SeriesTable(double reach, double highest_phase, double accuracy)
    : reach_(std::clamp(reach, kShortestReach, kLongestReach)), highest_phase_(highest_phase) {
    if (!(reach > 0 && highest_phase >= 0 && highest_phase <= kHighestPhase && accuracy >= kHighestAccuracy &&
          accuracy < 1)) {
        throw std::invalid_argument("the reach, defocus or accuracy of a diffraction pattern is out of range");
    }
    terms_ = terms_for(reach_, highest_phase, accuracy);
    orders_ = orders_for(highest_phase, accuracy);

    // Least squares on Chebyshev nodes. The cosines are nearly dependent there, so a ridge keeps C small.
    const int nodes = 2 * terms_ + 16;  // twice the unknowns, and more for a short series
    std::vector<double> u(nodes);
    MatrixXd basis = MatrixXd::Zero(nodes + terms_, terms_);
    for (int j = 0; j < nodes; ++j) {
        u[j] = reach_ * std::cos(pi * (j + 0.5) / (2 * nodes));
        for (int m = 0; m < terms_; ++m) basis(j, m) = std::cos((2 * m + 1) * u[j] / terms_);
    }
    basis.bottomRows(terms_).diagonal().setConstant(accuracy);
    const Eigen::HouseholderQR<MatrixXd> factor(basis);
    const auto solve = [&](const MatrixXd& values) {
        MatrixXd padded = MatrixXd::Zero(nodes + terms_, values.cols());
        padded.topRows(nodes) = values;
        return MatrixXd(factor.solve(padded).transpose());
    };

    const MatrixXd profiles = radial_profiles(std::sqrt(2) * reach_, highest_phase, orders_);
    MatrixXd samples(nodes, nodes);
    doubles_.resize(std::size_t(terms_) * terms_ * orders_);
    for (int order = 0; order < orders_; ++order) {
        for (int i = 0; i < nodes; ++i) {
            for (int j = 0; j <= i; ++j) {
                samples(i, j) = samples(j, i) = interpolate(&profiles(0, order), std::sqrt(u[i] * u[i] + u[j] * u[j]));
            }
        }
        const MatrixXd c = solve(solve(samples));
        for (int m = 0; m < terms_; ++m) {
            for (int n = 0; n < terms_; ++n) {
                const double frequencies = (2 * m + 1.0) * (2 * n + 1.0) / (terms_ * terms_);
                doubles_[(m * terms_ + n) * orders_ + order] = (c(m, n) + c(n, m)) / 2 / frequencies;
            }
        }
    }
    floats_.assign(doubles_.begin(), doubles_.end());
}

}  // namespace punctum
