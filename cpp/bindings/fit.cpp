// Fitting a stack of spots.
#include "punctum/fit.hpp"

#include "convert.hpp"

namespace punctum::bindings {
namespace {

/// For each parameter, its starting values, or nothing where the engine chooses.
using Starts = std::vector<std::optional<Packed<float>>>;

/// The values, iterations, status, exact, deviance and covariance of FitColumns.
using FitArrays =
    std::tuple<Packed<float>, Packed<std::int32_t>, Packed<std::int8_t>, Packed<bool>, Packed<float>, Packed<float>>;

void set_starts(FitJob& job, const Starts& initial, py::ssize_t parameters) {
    if (std::ssize(initial) < parameters) throw std::invalid_argument("initial needs an entry for each parameter");
    for (int parameter = 0; parameter < parameters; ++parameter) {
        const auto& given = initial[parameter];
        if (!given) continue;
        const bool is_shared = given->size() == 1;
        if (!is_shared && given->size() != job.spots.size) {
            throw std::invalid_argument("initial needs one value, or one a spot");
        }
        job.initial[parameter] = {given->data(), is_shared ? 0 : 1};
    }
}

/// The deviance and the covariance are empty unless `detailed`.
FitArrays fit_spots(const Psf& psf, const py::array& spots, const Camera& camera, const FitSettings& settings,
                    const Starts& initial, int threads, const std::optional<Packed<bool>>& only, bool detailed) {
    FitJob job{to_stack(spots), camera, settings, {}, {}};
    const py::ssize_t parameters = parameter_count(psf);
    const py::ssize_t size = job.spots.size;
    const py::ssize_t detailed_size = detailed ? size : 0;
    Packed<float> values({2 * parameters + 1, size});
    Packed<std::int32_t> iterations(size);
    Packed<std::int8_t> status(size);
    Packed<bool> exact(size);
    Packed<float> deviance(detailed_size);
    Packed<float> covariance({parameters, parameters, detailed_size});
    job.out = {values.mutable_data(), size, iterations.mutable_data(), reinterpret_cast<Status*>(status.mutable_data()),
               exact.mutable_data()};
    if (detailed) {
        job.out.deviance = deviance.mutable_data();
        job.out.covariance = covariance.mutable_data();
    }
    if (only) {
        if (only->size() != size) throw std::invalid_argument("only needs one value a spot");
        job.only = only->data();
    }
    set_starts(job, initial, parameters);
    without_gil([&] { fit(psf, job, interruptible(threads)); });
    return {values, iterations, status, exact, deviance, covariance};
}

}  // namespace

void bind_fit(py::module_& module) {
    py::enum_<Status>(module, "Status")
        .value("ok", Status::ok)
        .value("no_data", Status::no_data)
        .value("no_spot", Status::no_spot)
        .value("outside", Status::outside)
        .value("at_limit", Status::at_limit)
        .value("not_converged", Status::not_converged)
        .value("singular", Status::singular)
        .value("spike", Status::spike)
        .value("duplicate", Status::duplicate);
    py::enum_<Estimator>(module, "Estimator")
        .value("shifted_poisson", Estimator::shifted_poisson)
        .value("least_squares", Estimator::least_squares)
        .value("exact", Estimator::exact)
        .value("automatic", Estimator::automatic);
    py::class_<FitSettings>(module, "FitSettings")
        .def(py::init(
                 [](Estimator estimator, FreeMask free, float tolerance, int max_iterations, float lowest_background) {
                     return FitSettings{estimator, {free, tolerance, max_iterations, lowest_background}};
                 }),
             "estimator"_a, "free"_a, "tolerance"_a, "max_iterations"_a, "lowest_background"_a = 0);
    module.attr("TOLERANCE") = SolverSettings().tolerance;
    module.attr("MAX_ITERATIONS") = SolverSettings().max_iterations;
    module.def("fit", &fit_spots, "psf"_a, "spots"_a.noconvert(), "camera"_a, "settings"_a, "initial"_a, "threads"_a,
               "only"_a, "detailed"_a);
}

}  // namespace punctum::bindings
