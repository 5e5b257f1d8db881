// The sums that measure drift, and the smoother of its curves.
#include "punctum/drift.hpp"

#include <array>

#include "points.hpp"
#include "punctum/smoother.hpp"

namespace punctum::bindings {
namespace {

Packed<float> coincidences(const Columns& positions, const Packed<std::int64_t>& layer, int layers,
                           const std::vector<int>& lags, double reach, int bins, int threads) {
    const Points points = to_points(positions, {}, layer);
    auto votes = zeros<float>({layers, std::ssize(lags), bins, bins});
    float* out = votes.mutable_data();
    without_gil([&] { count_coincidences(points, layers, lags, reach, bins, out, interruptible(threads)); });
    return votes;
}

/// Returns the terms and the partners of DensitySums.
std::tuple<Packed<double>, Packed<double>> density_sums(const Columns& positions, const Columns& errors,
                                                        const Packed<std::int64_t>& layer, const Packed<double>& time,
                                                        double own_time, std::array<double, 3> blur, double reach,
                                                        int bins, int periods, int folds, double tile, int threads) {
    const Points points = to_points(positions, errors, layer);
    const DensityJob job{.points = points,
                         .time = column(time, points.size),
                         .own_time = own_time,
                         .blur = {blur[0], blur[1], blur[2]},
                         .reach = reach,
                         .bins = bins,
                         .periods = periods,
                         .folds = folds,
                         .tile = tile};
    const DensitySums sums = without_gil([&] { return score_under_density(job, interruptible(threads)); });
    const int axes = int(positions.size());
    return {Packed<double>({folds, bins, axes, int(DensitySums::kTerms)}, sums.terms.data()),
            Packed<double>({periods, periods, 2}, sums.partners.data())};
}

Packed<double> smooth(const Packed<double>& weights, double tension, double stiffness, const Packed<double>& readings) {
    if (weights.size() == 0 || readings.shape(0) != weights.size())
        throw std::invalid_argument("the smoother's arrays differ in length");
    Packed<double> curves(std::vector(readings.shape(), readings.shape() + readings.ndim()), readings.data());
    Smoother{to_span(weights), tension, stiffness}.smooth(curves.mutable_data(), curves.size() / weights.size());
    return curves;
}

Packed<double> variance(const Packed<double>& weights, double tension, double stiffness) {
    Packed<double> result(weights.size());
    Smoother{to_span(weights), tension, stiffness}.variance(result.mutable_data());
    return result;
}

Packed<double> evidence(const Packed<double>& weights, const Packed<double>& tension, const Packed<double>& stiffness,
                        const Packed<double>& readings) {
    if (readings.size() != weights.size() || stiffness.size() != tension.size())
        throw std::invalid_argument("the smoother's arrays differ in length");
    Packed<double> result(tension.size());
    smoother_evidence(to_span(weights), readings.data(), to_span(tension), stiffness.data(), result.mutable_data());
    return result;
}

}  // namespace

void bind_drift(py::module_ module) {
    module.def("coincidences", &coincidences, "positions"_a, "layer"_a, "layers"_a, "lags"_a, "reach"_a, "bins"_a,
               "threads"_a);
    module.def("density_sums", &density_sums, "positions"_a, "errors"_a, "layer"_a, "time"_a, "own_time"_a, "blur"_a,
               "reach"_a, "bins"_a, "periods"_a, "folds"_a, "tile"_a, "threads"_a);
    module.def("smooth", &smooth, "weights"_a, "tension"_a, "stiffness"_a, "readings"_a);
    module.def("variance", &variance, "weights"_a, "tension"_a, "stiffness"_a);
    module.def("evidence", &evidence, "weights"_a, "tension"_a, "stiffness"_a, "readings"_a);
}

}  // namespace punctum::bindings
