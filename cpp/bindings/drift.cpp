// The sums that measure drift, and the smoother of its curves.
#include "punctum/drift.hpp"

#include <array>
#include <cmath>

#include "points.hpp"
#include "punctum/smoother.hpp"

namespace punctum::bindings {
namespace {

/// Returns the shifts as [window][lag][axis], which are NaN unless they are clear.
Packed<double> window_shifts(const Columns& positions, const Packed<std::int64_t>& layer, int windows,
                             const std::vector<int>& lags, double reach, int threads) {
    const Points points = to_points(positions, {}, layer);
    const std::vector<Shift> shifts =
        without_gil([&] { return shifts_between_windows(points, windows, lags, reach, interruptible(threads)); });
    Packed<double> result({py::ssize_t(windows), py::ssize_t(lags.size()), py::ssize_t(2)});
    double* next = result.mutable_data();
    for (const Shift& shift : shifts) {
        for (const double along : {shift.x, shift.y}) *next++ = shift.is_clear ? along : NAN;
    }
    return result;
}

Packed<bool> visited(const Columns& positions, const Packed<std::int64_t>& layer, const Packed<double>& time,
                     double least_age, double most_age, double square, std::array<double, 2> shift) {
    const Points points = to_points(positions, {}, layer);
    const VisitJob job{.points = points,
                       .time = column(time, points.size),
                       .least_age = least_age,
                       .most_age = most_age,
                       .square = square,
                       .shift = {shift[0], shift[1]}};
    Packed<bool> result(points.size);
    bool* is_visited = result.mutable_data();
    without_gil([&] { find_visited(job, is_visited); });
    return result;
}

/// Returns the members of DensitySums, in their order and flattened.
std::array<Packed<double>, 3> density_sums(const Columns& positions, const Columns& errors,
                                           const Packed<std::int64_t>& layer, const Packed<double>& time,
                                           double own_time, std::array<double, 3> blur, double reach, int bins,
                                           int periods, int folds, double tile, int threads) {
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
    DensitySums sums = without_gil([&] { return score_under_density(job, interruptible(threads)); });
    return {adopted(std::move(sums.by_bin)), adopted(std::move(sums.by_period)), adopted(std::move(sums.partners))};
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

Packed<double> medians(const Packed<double>& values, int reach) {
    Packed<double> result(values.size());
    running_median(to_span(values), reach, result.mutable_data());
    return result;
}

/// Returns the tension, the stiffness, and whether the readings show any drift.
std::tuple<double, double, bool> likeliest(const Packed<double>& weights, const Packed<double>& readings) {
    const auto [smoother, has_drift] = likeliest_smoother(to_span(weights), column(readings, weights.size()));
    return {smoother.tension, smoother.stiffness, has_drift};
}

}  // namespace

void bind_drift(py::module_ module) {
    module.attr("SHIFT_BINS") = kShiftBins;
    module.def("window_shifts", &window_shifts, "positions"_a, "layer"_a, "windows"_a, "lags"_a, "reach"_a,
               "threads"_a);
    module.def("visited", &visited, "positions"_a, "layer"_a, "time"_a, "least_age"_a, "most_age"_a, "square"_a,
               "shift"_a);
    module.def("density_sums", &density_sums, "positions"_a, "errors"_a, "layer"_a, "time"_a, "own_time"_a, "blur"_a,
               "reach"_a, "bins"_a, "periods"_a, "folds"_a, "tile"_a, "threads"_a);
    module.def("smooth", &smooth, "weights"_a, "tension"_a, "stiffness"_a, "readings"_a);
    module.def("variance", &variance, "weights"_a, "tension"_a, "stiffness"_a);
    module.def("running_median", &medians, "values"_a, "reach"_a);
    module.def("likeliest", &likeliest, "weights"_a, "readings"_a);
}

}  // namespace punctum::bindings
