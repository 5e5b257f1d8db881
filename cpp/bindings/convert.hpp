// Between NumPy arrays and the core's views. Nothing here copies pixels.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <chrono>
#include <optional>
#include <vector>

#include "punctum/stack.hpp"

namespace py = pybind11;
using namespace py::literals;

namespace punctum::bindings {

template <class T>
using Packed = py::array_t<T, py::array::c_style>;

inline PixelType pixel_type(const py::array& array) {
    if (py::isinstance<py::array_t<std::uint8_t>>(array)) return PixelType::uint8;
    if (py::isinstance<py::array_t<std::uint16_t>>(array)) return PixelType::uint16;
    if (py::isinstance<py::array_t<std::int16_t>>(array)) return PixelType::int16;
    if (py::isinstance<py::array_t<std::uint32_t>>(array)) return PixelType::uint32;
    if (py::isinstance<py::array_t<std::int32_t>>(array)) return PixelType::int32;
    if (py::isinstance<py::array_t<float>>(array)) return PixelType::float32;
    if (py::isinstance<py::array_t<double>>(array)) return PixelType::float64;
    throw py::type_error("the core cannot read pixels of type " + std::string(py::str(array.dtype())));
}

inline Stack to_stack(const py::array& array) {
    if (array.ndim() != 3) throw std::invalid_argument("a stack must have three axes");
    const auto stride = [&](int axis) { return array.strides(axis) / array.itemsize(); };
    const auto side = [&](int axis) { return int(std::min<py::ssize_t>(array.shape(axis), 1 << 30)); };
    return {array.data(), pixel_type(array), array.shape(0), {side(1), side(2)}, stride(0), stride(1), stride(2)};
}

/// For a call that runs without the GIL: takes it back now and then to let Ctrl-C through.
inline Execution interruptible(int threads) {
    using Clock = std::chrono::steady_clock;
    return {threads, [last = Clock::now()]() mutable {
                if (Clock::now() - last < std::chrono::milliseconds(50)) return;
                const py::gil_scoped_acquire gil;
                if (PyErr_CheckSignals() != 0) throw py::error_already_set();
                last = Clock::now();
            }};
}

/// A file of bindings declares one of these, and the module calls it on import.
struct Bindings {
    using Bind = void (*)(py::module_&);
    explicit Bindings(Bind bind) { all().push_back(bind); }
    static std::vector<Bind>& all() {
        static std::vector<Bind> binds;
        return binds;
    }
};

}  // namespace punctum::bindings
