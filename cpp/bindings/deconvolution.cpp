#include "punctum/deconvolution.hpp"

#include <pybind11/functional.h>

#include "convert.hpp"
#include "punctum/bleaching.hpp"

namespace punctum::bindings {
namespace {

using Floats = Packed<float>;
using Doubles = Packed<double>;
using Pair = std::pair<int, int>;

template <class... Arrays>
void check_sizes(py::ssize_t size, const Arrays&... arrays) {
    if (((arrays.size() != size) || ...)) throw std::invalid_argument("the arrays differ in size");
}

template <class Call>
auto without_gil(int threads, Call&& call) {
    const py::gil_scoped_release released;
    return call(interruptible(threads));
}

Comparison compare(const Floats& counts, const Floats& signal, const Floats& background, float floor) {
    const bool flat = background.size() == 1;
    check_sizes(counts.size(), signal, flat ? signal : background);
    return {counts.size(), counts.data(), signal.data(), flat ? nullptr : background.data(), *background.data(), floor};
}

/// Counts are (frames, rows, columns), brightness and survival (frames, rows, columns) of the grid. Footprints with
/// two axes slide.
BleachingSeries to_series(const Floats& counts, const Floats& background, const Doubles& brightness,
                          const Doubles& survival, const Floats& footprints, Pair overhang) {
    const Box image = to_stack(counts).box, grid = to_stack(brightness).box;
    const bool sliding = footprints.ndim() == 2;
    check_sizes(counts.size(), background);
    check_sizes(counts.shape(0) * grid.pixels(), brightness, survival);
    if (!sliding) check_sizes(py::ssize_t(grid.pixels()) * image.pixels(), footprints);
    const Box footprint = sliding ? Box{int(footprints.shape(0)), int(footprints.shape(1))} : image;
    return {int(counts.shape(0)),
            grid,
            image,
            counts.data(),
            background.data(),
            brightness.data(),
            survival.data(),
            footprints.data(),
            footprint,
            sliding,
            {overhang.first, overhang.second}};
}

void bind(py::module_& parent) {
    py::module_ module = parent.def_submodule("deconvolution");
    module.attr("MOST_EXACT_STATES") = kMostExactStates;
    module.def(
        "to_residual",
        [](const Floats& counts, Floats signal, const Floats& background, float floor, int threads) {
            const Comparison job = compare(counts, signal, background, floor);
            float* out = signal.mutable_data();
            without_gil(threads, [&](const Execution& execution) { poisson_residual(job, out, execution); });
        },
        "counts"_a, "signal"_a.noconvert(), "background"_a, "floor"_a, "threads"_a);
    module.def(
        "loss", [](const Floats& counts, const Floats& signal, const Floats& background, float floor, int threads) {
            const Comparison job = compare(counts, signal, background, floor);
            return without_gil(threads, [&](const Execution& execution) { return poisson_loss(job, execution); });
        });
    module.def(
        "advance",
        [](Floats estimate, Floats ahead, const Floats& gradient, const Floats& gain, float power, float floor,
           int threads) {
            check_sizes(estimate.size(), ahead, gradient, gain);
            const Advance job{estimate.size(),
                              estimate.mutable_data(),
                              ahead.mutable_data(),
                              gradient.data(),
                              gain.data(),
                              power,
                              floor};
            without_gil(threads, [&](const Execution& execution) { advance(job, execution); });
        },
        "estimate"_a.noconvert(), "ahead"_a.noconvert(), "gradient"_a, "gain"_a, "power"_a, "floor"_a, "threads"_a);
    module.def("in_blocks", [](const std::function<void(py::ssize_t, py::ssize_t)>& work, py::ssize_t size,
                               py::ssize_t block, int threads) {
        without_gil(threads, [&](const Execution& execution) { in_blocks(work, size, block, execution); });
    });
    module.def(
        "project_falling",
        [](Doubles series, int threads) {
            const py::ssize_t count = series.shape(0), length = series.shape(1);
            double* data = series.mutable_data();
            without_gil(threads,
                        [&](const Execution& execution) { project_falling(data, count, int(length), execution); });
        },
        "series"_a.noconvert(), "threads"_a);

    py::class_<BleachingSeries>(module, "Series")
        .def(py::init(&to_series), "counts"_a.noconvert(), "background"_a.noconvert(), "brightness"_a.noconvert(),
             "survival"_a.noconvert(), "footprints"_a.noconvert(), "overhang"_a, py::keep_alive<1, 2>(),
             py::keep_alive<1, 3>(), py::keep_alive<1, 4>(), py::keep_alive<1, 5>(), py::keep_alive<1, 6>())
        .def("sample",
             [](const BleachingSeries& series, const Doubles& prior, std::int64_t moves, int samples,
                std::uint64_t seed, const std::function<void(std::int64_t)>& progress) {
                 const int pixels = series.grid.pixels();
                 check_sizes(pixels, prior);
                 Packed<std::uint16_t> drawn({samples, pixels});
                 Floats mean({series.frames, pixels});
                 const Chain chain{moves,   samples, seed, prior.data(), drawn.mutable_data(), mean.mutable_data(),
                                   progress};
                 without_gil(1, [&](const Execution&) { sample_bleaching(series, chain); });
                 return py::make_tuple(drawn, mean);
             })
        .def("exact", [](const BleachingSeries& series, int most, const Doubles& log_prior, int threads) {
            check_sizes(series.grid.pixels() * (py::ssize_t(most) + 1), log_prior);
            const ExactPosterior result = without_gil(threads, [&](const Execution& execution) {
                return exact_bleaching(series, most, log_prior.data(), execution);
            });
            const auto array = [](const auto& values) { return py::array(values.size(), values.data()); };
            return py::make_tuple(array(result.first), array(result.mean), array(result.likeliest));
        });
}

const Bindings kBindings(bind);

}  // namespace
}  // namespace punctum::bindings
