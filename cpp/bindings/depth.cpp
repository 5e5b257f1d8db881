// The models that tell z from their shape.
#include "convert.hpp"
#include "punctum/psf/emitter.hpp"

namespace punctum::bindings {
namespace {}  // namespace

void bind_depth_models(py::module_& module) {
    module.attr("MAX_PLANES") = Depth::kMaxPlanes;
    py::class_<Depth>(module, "Depth")
        .def(py::init<float, float, int, float>(), "lowest"_a, "highest"_a, "planes"_a, "sigma"_a);

    py::class_<DefocusCurve>(module, "DefocusCurve")
        .def(py::init([](double focus, double depth, const Packed<double>& variance) {
                 return DefocusCurve{focus, depth, int(variance.size()), variance.data()};
             }),
             "focus"_a, "depth"_a, "variance"_a.noconvert(), py::keep_alive<1, 4>());
    py::class_<Astigmatic>(module, "Astigmatic")
        .def(py::init<DefocusCurve, DefocusCurve, Depth>(), "x"_a, "y"_a, "depth"_a, py::keep_alive<1, 2>(),
             py::keep_alive<1, 3>());
    py::class_<TurnedAstigmatic>(module, "TurnedAstigmatic")
        .def(py::init([](DefocusCurve x, DefocusCurve y, Depth depth, double angle) {
                 return TurnedAstigmatic{x, y, depth, std::cos(angle), std::sin(angle)};
             }),
             "x"_a, "y"_a, "depth"_a, "angle"_a, py::keep_alive<1, 2>(), py::keep_alive<1, 3>());

    py::class_<SplineTable>(module, "SplineTable")
        .def(py::init([](const Packed<float>& coefficients) {
                 const Stack stack = to_stack(coefficients);
                 return SplineTable(coefficients.data(), int(stack.size), stack.box);
             }),
             "coefficients"_a.noconvert());
    py::class_<Spline>(module, "Spline")
        .def(py::init([](const SplineTable& table, double centre_x, double centre_y, double first_z, double z_step,
                         Depth depth) { return Spline{table.view(), centre_x, centre_y, first_z, z_step, depth}; }),
             "table"_a, "centre_x"_a, "centre_y"_a, "first_z"_a, "z_step"_a, "depth"_a, py::keep_alive<1, 2>());
}

}  // namespace punctum::bindings
