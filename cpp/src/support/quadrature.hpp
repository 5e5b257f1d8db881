// Gauss-Legendre quadrature.
#pragma once

#include <cmath>
#include <numbers>
#include <vector>

namespace punctum {

/// One point of a quadrature rule.
struct Node {
    double value, weight;
};

/// The rule on [0, 1], by Newton's method on the Legendre polynomial.
inline std::vector<Node> gauss_legendre(int nodes) {
    constexpr int kIterations = 6;  // each doubles the digits of a first guess that has about two
    std::vector<Node> rule;
    for (int i = 0; i < nodes; ++i) {
        double x = std::cos(std::numbers::pi * (i + 0.75) / (nodes + 0.5));
        double slope = 0;
        for (int iteration = 0; iteration < kIterations; ++iteration) {
            double value = 1;
            double previous = 0;
            for (int n = 1; n <= nodes; ++n) {
                const double next = ((2 * n - 1) * x * value - (n - 1) * previous) / n;
                previous = value;
                value = next;
            }
            slope = nodes * (x * value - previous) / (x * x - 1);
            x -= value / slope;
        }
        rule.push_back({(1 - x) / 2, 1 / ((1 - x * x) * slope * slope)});
    }
    return rule;
}

}  // namespace punctum
