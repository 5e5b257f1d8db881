#include "convert.hpp"
#include "punctum/simd.hpp"

PYBIND11_MODULE(_core, module) {
    using namespace punctum;
    module.doc() = "The compiled core of punctum. Private: lengths are in pixels, and arguments are not converted.";
    module.def("active_simd", [] { return simd_name(active_simd()); });
    module.def("cap_simd", &cap_simd, "name"_a);
    for (const auto bind : bindings::Bindings::all()) bind(module);
}
