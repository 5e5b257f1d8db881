// One example of each model, for the tests that run on all of them.
#pragma once

#include <string>

#include "common.hpp"
#include "punctum/punctum.hpp"

struct Example {
    std::string name;
    punctum::Emitter psf;
    std::vector<double> own;  ///< true values, away from those at which a fit starts

    std::vector<double> parameters(double x, double y, double photons, double background) const {
        std::vector<double> all{x, y, photons};
        for (const double value : own) all.push_back(value);
        all.push_back(background);
        return all;
    }
};

inline const std::vector<Example>& examples() {
    using namespace punctum;
    static constexpr double kVariance[] = {1.3, 0, 1.3};
    static constexpr DefocusCurve kAlongX{2, 4, 3, kVariance};
    static constexpr DefocusCurve kAlongY{-2, 4, 3, kVariance};
    static constexpr Depth kDepth{-3, 3, 7, 1.4f};
    static const Astigmatic astigmatic(kAlongX, kAlongY, kDepth);
    static const SeriesTable focused(36, 0, 1e-5);
    static const SeriesTable defocused(36, 5, 1e-5);
    static const SplineTable table = [] {
        std::vector<float> knots;
        for (int z = -5; z <= 5; ++z) {
            for (const double value : expected_image(astigmatic, {15, 15}, {7.5, 7.5, 1, double(z), 0})) {
                knots.push_back(float(value));
            }
        }
        return SplineTable(knots.data(), 11, {15, 15});
    }();
    static const std::vector<Example> all{
        {"fixed Gaussian", FixedGaussian{{1.3, 1.2}}, {}},
        {"round Gaussian", RoundGaussian{{1.3, 1.3}}, {1.4}},
        {"elliptical Gaussian", EllipticalGaussian{{1.3, 1.3}}, {1.2, 1.4}},
        {"astigmatic", astigmatic, {1.3}},
        {"turned astigmatic", TurnedAstigmatic{kAlongX, kAlongY, kDepth, 0.8, 0.6}, {-1.3}},
        {"spline", Spline{table.view(), 7, 7, -5, 1, kDepth}, {0.7}},
        {"fixed Airy", FixedAiry{{focused.view(), 1.1, 1.1, 0}}, {}},
        {"scaled Airy", ScaledAiry{{focused.view(), 1.1, 1.5, 0}}, {1.05}},
        {"fixed Born-Wolf", FixedBornWolf{{defocused.view(), 1.1, 1.1, 1}}, {2.4}},
        {"scaled Born-Wolf", ScaledBornWolf{{defocused.view(), 1.1, 1.5, 1}}, {2.4, 1.05}},
    };
    static_assert(std::variant_size_v<Emitter> == 10, "a new model needs an example");
    return all;
}
