// Between NumPy arrays and the core's views. Nothing here copies pixels.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <chrono>
#include <optional>
#include <span>
#include <stdexcept>
#include <tuple>
#include <vector>

#include "punctum/stack.hpp"

namespace py = pybind11;
using namespace py::literals;

namespace punctum::bindings {

/// An array in C order. As an argument it is converted to one, unless the binding says noconvert().
template <class T>
using Packed = py::array_t<T, py::array::c_style>;

template <class T>
std::span<const T> to_span(const Packed<T>& array) {
    return {array.data(), std::size_t(array.size())};
}

inline PixelType pixel_type(const py::array& array) {
    if (py::isinstance<py::array_t<std::uint8_t>>(array)) return PixelType::uint8;
    if (py::isinstance<py::array_t<std::uint16_t>>(array)) return PixelType::uint16;
    if (py::isinstance<py::array_t<std::int16_t>>(array)) return PixelType::int16;
    if (py::isinstance<py::array_t<std::uint32_t>>(array)) return PixelType::uint32;
    if (py::isinstance<py::array_t<std::int32_t>>(array)) return PixelType::int32;
    if (py::isinstance<py::array_t<float>>(array)) return PixelType::float32;
    if (py::isinstance<py::array_t<double>>(array)) return PixelType::float64;
    throw std::invalid_argument("the core cannot read pixels of type " + std::string(py::str(array.dtype())));
}

inline Stack to_stack(const py::array& array) {
    if (array.ndim() != 3) throw std::invalid_argument("a stack must have three axes");
    const auto stride = [&](int axis) { return array.strides(axis) / array.itemsize(); };
    static constexpr py::ssize_t kTooLong = 1 << 30;  // fits an int, and is still refused by the core's checks
    const auto side = [&](int axis) { return int(std::min(array.shape(axis), kTooLong)); };
    return {.data = array.data(),
            .type = pixel_type(array),
            .size = array.shape(0),
            .box = {side(1), side(2)},
            .image_stride = stride(0),
            .row_stride = stride(1),
            .column_stride = stride(2)};
}

/// For a call that runs without the GIL: takes it back now and then to let Ctrl-C through.
inline Execution interruptible(int threads) {
    using Clock = std::chrono::steady_clock;
    static constexpr std::chrono::milliseconds kInterval(50);  // feels instant, and seldom waits for the GIL
    return {threads, [last = Clock::now()]() mutable {
                if (Clock::now() - last < kInterval) return;
                const py::gil_scoped_acquire gil;
                if (PyErr_CheckSignals() != 0) throw py::error_already_set();
                last = Clock::now();
            }};
}

/// Returns call(), which must neither make nor drop a Python object, and lets other Python threads run meanwhile.
template <class Call>
auto without_gil(Call&& call) {
    const py::gil_scoped_release released;
    return call();
}

}  // namespace punctum::bindings
