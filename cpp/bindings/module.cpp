#include "convert.hpp"
#include "punctum/simd.hpp"

namespace {

/// The core refuses bad input with std::invalid_argument. Python users get the package's own error for it.
void translate_refusal(std::exception_ptr thrown) {
    try {
        if (thrown) std::rethrow_exception(thrown);
    } catch (const std::invalid_argument& refusal) {
        pybind11::set_error(pybind11::module_::import("punctum.errors").attr("InputError"), refusal.what());
    }
}

}  // namespace

PYBIND11_MODULE(_core, module) {
    using namespace punctum;
    pybind11::register_local_exception_translator(translate_refusal);
    module.doc() = "The compiled core of punctum. Private: lengths are in pixels, and arguments are not converted.";
    module.def("active_simd", [] { return simd_name(active_simd()); });
    module.def("cap_simd", &cap_simd, "name"_a);
    for (const auto bind : bindings::Bindings::all()) bind(module);
}
