#include "punctum/fit.hpp"

#include "convert.hpp"

namespace punctum::bindings {
namespace {

/// Returns values, iterations, status, exact, deviance and covariance; the last two are empty unless `detailed`.
py::tuple fit_spots(const Psf& psf, const py::array& spots, const Camera& camera, const FitSettings& settings,
                    const std::vector<std::optional<Packed<float>>>& initial, int threads,
                    const std::optional<Packed<bool>>& only, bool detailed) {
    FitJob job{to_stack(spots), camera, settings, {}, {}};
    const py::ssize_t count = parameter_count(psf), size = job.spots.size, details = detailed ? size : 0;
    Packed<float> values({2 * count + 1, size}), deviance(details), covariance({count, count, details});
    Packed<std::int32_t> iterations(size);
    Packed<std::int8_t> status(size);
    Packed<bool> exact(size);
    job.out = {values.mutable_data(), size, iterations.mutable_data(), reinterpret_cast<Status*>(status.mutable_data()),
               exact.mutable_data()};
    if (detailed) job.out.deviance = deviance.mutable_data(), job.out.covariance = covariance.mutable_data();
    if (only && only->size() != size) throw std::invalid_argument("only needs one value a spot");
    if (only) job.only = only->data();
    for (int p = 0; p < count; ++p) {
        if (const auto& given = initial.at(p)) {
            if (given->size() != 1 && given->size() != size)
                throw std::invalid_argument("initial needs one value, or one a spot");
            job.initial[p] = {given->data(), given->size() != 1};
        }
    }
    {
        const py::gil_scoped_release released;
        fit(psf, job, interruptible(threads));
    }
    return py::make_tuple(values, iterations, status, exact, deviance, covariance);
}

void bind(py::module_& module) {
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

const Bindings kBindings(bind);

}  // namespace
}  // namespace punctum::bindings
