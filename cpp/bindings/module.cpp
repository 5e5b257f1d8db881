// The module punctum._core. Each other source in this folder binds one part of the core, in a function called here.
// After a change to a binding, rebuild and run .ci/stubs.py.
#include "convert.hpp"
#include "punctum/simd.hpp"

namespace punctum::bindings {

void bind_depth_models(py::module_& module);
void bind_models(py::module_& module);
void bind_fit(py::module_& module);
void bind_localize(py::module_& module);
void bind_blink_fit(py::module_& module);
void bind_artifacts(py::module_ module);
void bind_blinks(py::module_ module);
void bind_clusters(py::module_ module);
void bind_colours(py::module_ module);
void bind_deconvolution(py::module_ module);
void bind_drift(py::module_ module);
void bind_filters(py::module_ module);
void bind_joint(py::module_ module);
void bind_kinetics(py::module_ module);
void bind_noise_moments(py::module_ module);
void bind_particles(py::module_ module);
void bind_render(py::module_ module);
void bind_sites(py::module_ module);
void bind_tracking(py::module_ module);

namespace {

/// The core refuses bad input with std::invalid_argument. Python users get the package's own error for it.
void translate_refusal(std::exception_ptr thrown) {
    try {
        if (thrown) std::rethrow_exception(thrown);
    } catch (const std::invalid_argument& refusal) {
        py::set_error(py::module_::import("punctum.errors").attr("InputError"), refusal.what());
    } catch (const std::length_error& error) {  // a vector was asked for more than any machine holds
        py::set_error(PyExc_MemoryError, error.what());
    }
}

}  // namespace
}  // namespace punctum::bindings

PYBIND11_MODULE(_core, module) {
    using namespace punctum;
    using namespace punctum::bindings;
    py::register_local_exception_translator(translate_refusal);
    module.doc() = "The compiled core of punctum. Private: lengths are in pixels, and arguments are not converted.";
    module.def("active_simd", [] { return simd_name(active_simd()); });
    module.def("cap_simd", &cap_simd, "name"_a);

    // A class must be bound before any function that takes it, or that signature shows its C++ name.
    bind_depth_models(module);
    bind_models(module);
    bind_fit(module);
    bind_localize(module);
    bind_blink_fit(module);

    bind_artifacts(module.def_submodule("artifacts"));
    bind_blinks(module.def_submodule("blinks"));
    bind_clusters(module.def_submodule("clusters"));
    bind_colours(module.def_submodule("colours"));
    bind_deconvolution(module.def_submodule("deconvolution"));
    bind_drift(module.def_submodule("drift"));
    bind_filters(module.def_submodule("filters"));
    bind_joint(module.def_submodule("joint"));
    bind_kinetics(module.def_submodule("kinetics"));
    bind_noise_moments(module.def_submodule("noise_moments"));
    bind_particles(module.def_submodule("particles"));
    bind_render(module.def_submodule("render"));
    bind_sites(module.def_submodule("sites"));
    bind_tracking(module.def_submodule("tracking"));
}
