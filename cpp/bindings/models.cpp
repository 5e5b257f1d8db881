// Models, the camera, and what follows from them without a fit.
#include "convert.hpp"
#include "punctum/images.hpp"
#include "punctum/noise/exact_tables.hpp"
#include "punctum/noise/shifted_poisson.hpp"

namespace punctum::bindings {
namespace {

template <class Model>
void bind_gaussian(py::module_& module, const char* name) {
    py::class_<Model>(module, name)
        .def(py::init([](double sigma_x, double sigma_y) { return Model{{sigma_x, sigma_y}}; }), "sigma_x"_a,
             "sigma_y"_a);
}

template <class Model>
void bind_diffraction(py::module_& module, const char* name) {
    py::class_<Model>(module, name)
        .def(py::init([](const SeriesTable& table, double alpha, double highest_alpha, double phase_per_z) {
                 return Model{{table.view(), alpha, highest_alpha, phase_per_z}};
             }),
             "series"_a, "alpha"_a, "highest_alpha"_a, "phase_per_z"_a, py::keep_alive<1, 2>());
}

/// The Python union of a variant's classes, for annotations.
template <class First, class... Others>
py::object union_of(const std::variant<First, Others...>*) {
    py::object result = py::type::of<First>();
    ((result = result | py::type::of<Others>()), ...);
    return result;
}

/// Makes an array of shape (n, *tail) and lets the job fill it through `output`.
Packed<double> evaluate(const Psf& psf, const Packed<double>& parameters, Box box, const Camera& camera,
                        Precision precision, int threads, double* ImageJob::* output, std::vector<py::ssize_t> tail,
                        bool exact = false) {
    if (parameters.ndim() != 2 || parameters.shape(1) != parameter_count(psf)) {
        throw std::invalid_argument("parameters must have one column for each parameter of the model");
    }
    ImageJob job{box, parameters.shape(0), parameters.data(), camera};
    job.exact = exact;
    tail.insert(tail.begin(), job.size);
    Packed<double> result(tail);
    job.*output = result.mutable_data();
    without_gil([&] { evaluate_images(psf, job, precision, interruptible(threads)); });
    return result;
}

void bind_psfs(py::module_& module) {
    bind_gaussian<FixedGaussian>(module, "FixedGaussian");
    bind_gaussian<RoundGaussian>(module, "RoundGaussian");
    bind_gaussian<EllipticalGaussian>(module, "EllipticalGaussian");

    py::class_<SeriesTable>(module, "SeriesTable")
        .def(py::init([](double reach, double highest_phase, double accuracy) {
                 const py::gil_scoped_release released;
                 return SeriesTable(reach, highest_phase, accuracy);
             }),
             "reach"_a, "highest_phase"_a, "accuracy"_a);
    module.attr("HIGHEST_PHASE") = SeriesTable::kHighestPhase;
    module.attr("LONGEST_REACH") = SeriesTable::kLongestReach;
    bind_diffraction<FixedAiry>(module, "FixedAiry");
    bind_diffraction<ScaledAiry>(module, "ScaledAiry");
    bind_diffraction<FixedBornWolf>(module, "FixedBornWolf");
    bind_diffraction<ScaledBornWolf>(module, "ScaledBornWolf");
    py::class_<Pair>(module, "Pair").def(py::init<Emitter, bool>(), "emitter"_a, "has_z"_a, py::keep_alive<1, 2>());
    module.attr("Emitter") = union_of(static_cast<const Emitter*>(nullptr));
    module.attr("Psf") = union_of(static_cast<const Psf*>(nullptr));
}

void bind_camera(py::module_& module) {
    py::class_<Map>(module, "Map")
        .def(py::init([](float typical, const std::optional<py::array>& pixels) {
                 return Map{typical, pixels ? to_stack(*pixels) : Stack{}};
             }),
             "typical"_a, "pixels"_a.noconvert() = py::none(), py::keep_alive<1, 3>());
    py::class_<Camera>(module, "Camera")
        .def(py::init<Map, Map, Map, float, float>(), "offset"_a, "photons_per_count"_a, "read_variance"_a, "excess"_a,
             "saturation"_a, py::keep_alive<1, 2>(), py::keep_alive<1, 3>(), py::keep_alive<1, 4>());
}

void bind_images(py::module_& module) {
    py::enum_<Precision>(module, "Precision").value("float64", Precision::float64).value("float32", Precision::float32);
    module.attr("MAX_IMAGE_SIDE") = kMaxImageSide;
    module.def(
        "means",
        [](const Psf& psf, const Packed<double>& parameters, int rows, int columns, Precision precision, int threads) {
            return evaluate(psf, parameters, {rows, columns}, {}, precision, threads, &ImageJob::mean, {rows, columns});
        },
        "psf"_a, "parameters"_a.noconvert(), "rows"_a, "columns"_a, "precision"_a, "threads"_a);
    module.def(
        "gradients",
        [](const Psf& psf, const Packed<double>& parameters, int rows, int columns, Precision precision, int threads) {
            return evaluate(psf, parameters, {rows, columns}, {}, precision, threads, &ImageJob::gradient,
                            {rows, columns, parameter_count(psf)});
        },
        "psf"_a, "parameters"_a.noconvert(), "rows"_a, "columns"_a, "precision"_a, "threads"_a);
    module.def(
        "fisher",
        [](const Psf& psf, const Packed<double>& parameters, int rows, int columns, const Camera& camera,
           Precision precision, int threads, bool exact) {
            return evaluate(psf, parameters, {rows, columns}, camera, precision, threads, &ImageJob::fisher,
                            {parameter_count(psf), parameter_count(psf)}, exact);
        },
        "psf"_a, "parameters"_a.noconvert(), "rows"_a, "columns"_a, "camera"_a, "precision"_a, "threads"_a,
        "exact"_a = false);
}

void bind_likelihoods(py::module_& module) {
    module.def("shifted_poisson_log_likelihood", py::vectorize(shifted_poisson_log_likelihood), "photons"_a, "mean"_a,
               "shift"_a, "excess"_a);
    module.def("exact_log_likelihood",
               py::vectorize([](double photons, double mean, double read_variance, double excess) {
                   if (excess > 1) return emccd_density(photons, mean, read_variance).log;
                   if (read_variance > 0) return poisson_gaussian_density(photons, mean, read_variance).log;
                   return shifted_poisson_log_likelihood(photons, mean, 0, 1);
               }),
               "photons"_a, "mean"_a, "read_variance"_a, "excess"_a);
}

}  // namespace

void bind_models(py::module_& module) {
    bind_psfs(module);
    bind_camera(module);
    bind_images(module);
    bind_likelihoods(module);
}

}  // namespace punctum::bindings
