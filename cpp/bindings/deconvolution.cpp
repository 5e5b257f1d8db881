// The steps of Richardson-Lucy, and the posterior of a bleaching series.
#include "punctum/deconvolution.hpp"

#include <pybind11/functional.h>

#include <array>

#include "convert.hpp"
#include "punctum/bleaching.hpp"

namespace punctum::bindings {
namespace {

using Floats = Packed<float>;
using Doubles = Packed<double>;

template <class... Arrays>
void check_sizes(py::ssize_t size, const Arrays&... arrays) {
    if (((arrays.size() != size) || ...)) throw std::invalid_argument("the arrays differ in size");
}

/// The background is one value, or one for each pixel.
Comparison to_comparison(const Floats& counts, const Floats& signal, const Floats& background, float floor) {
    const bool is_flat = background.size() == 1;
    check_sizes(counts.size(), signal);
    if (!is_flat) check_sizes(counts.size(), background);
    return {.size = counts.size(),
            .counts = counts.data(),
            .signal = signal.data(),
            .backgrounds = is_flat ? nullptr : background.data(),
            .background = *background.data(),
            .floor = floor};
}

void replace_by_residual(const Floats& counts, Floats signal, const Floats& background, float floor, int threads) {
    const Comparison job = to_comparison(counts, signal, background, floor);
    float* out = signal.mutable_data();
    without_gil([&] { poisson_residual(job, out, interruptible(threads)); });
}

double loss(const Floats& counts, const Floats& signal, const Floats& background, float floor, int threads) {
    const Comparison job = to_comparison(counts, signal, background, floor);
    return without_gil([&] { return poisson_loss(job, interruptible(threads)); });
}

void advance_estimate(Floats estimate, Floats ahead, const Floats& gradient, const Floats& gain, float power,
                      float floor, int threads) {
    check_sizes(estimate.size(), ahead, gradient, gain);
    const Advance job{.size = estimate.size(),
                      .estimate = estimate.mutable_data(),
                      .ahead = ahead.mutable_data(),
                      .gradient = gradient.data(),
                      .gain = gain.data(),
                      .power = power,
                      .floor = floor};
    without_gil([&] { advance(job, interruptible(threads)); });
}

void run_in_blocks(const std::function<void(py::ssize_t, py::ssize_t)>& work, py::ssize_t size, py::ssize_t block,
                   int threads) {
    without_gil([&] { in_blocks(work, size, block, interruptible(threads)); });
}

void project_rows_falling(Doubles series, int threads) {
    const py::ssize_t count = series.shape(0);
    const int length = int(series.shape(1));
    double* data = series.mutable_data();
    without_gil([&] { project_falling(data, count, length, interruptible(threads)); });
}

/// Counts are (frames, rows, columns) of the image; brightness and survival are (frames, rows, columns) of the grid.
/// A footprint with two axes slides.
BleachingSeries to_series(const Floats& counts, const Floats& background, const Doubles& brightness,
                          const Doubles& survival, const Floats& footprints, std::array<int, 2> overhang) {
    const Box image = to_stack(counts).box;
    const Box grid = to_stack(brightness).box;
    const bool is_sliding = footprints.ndim() == 2;
    check_sizes(counts.size(), background);
    check_sizes(counts.shape(0) * grid.pixels(), brightness, survival);
    if (!is_sliding) check_sizes(py::ssize_t(grid.pixels()) * image.pixels(), footprints);
    return {.frames = int(counts.shape(0)),
            .grid = grid,
            .image = image,
            .counts = counts.data(),
            .background = background.data(),
            .brightness = brightness.data(),
            .survival = survival.data(),
            .footprints = footprints.data(),
            .footprint = is_sliding ? Box{int(footprints.shape(0)), int(footprints.shape(1))} : image,
            .sliding = is_sliding,
            .overhang = {overhang[0], overhang[1]}};
}

/// Returns the arrays `drawn` and `mean` of a Chain.
std::tuple<Packed<std::uint16_t>, Floats> sample_posterior(const BleachingSeries& series, const Doubles& prior,
                                                           std::int64_t moves, int samples, std::uint64_t seed,
                                                           const std::function<void(std::int64_t)>& progress) {
    const int pixels = series.grid.pixels();
    check_sizes(pixels, prior);
    Packed<std::uint16_t> drawn({samples, pixels});
    Floats mean({series.frames, pixels});
    const Chain chain{.moves = moves,
                      .samples = samples,
                      .seed = seed,
                      .prior = prior.data(),
                      .drawn = drawn.mutable_data(),
                      .mean = mean.mutable_data(),
                      .progress = progress};
    without_gil([&] { sample_bleaching(series, chain); });
    return {drawn, mean};
}

/// Returns the members of an ExactPosterior, each flat.
std::tuple<Doubles, Doubles, Packed<int>> exact_posterior(const BleachingSeries& series, int most,
                                                          const Doubles& log_prior, int threads) {
    check_sizes(series.grid.pixels() * (py::ssize_t(most) + 1), log_prior);
    const double* prior = log_prior.data();
    const ExactPosterior posterior =
        without_gil([&] { return exact_bleaching(series, most, prior, interruptible(threads)); });
    return {Doubles(std::ssize(posterior.first), posterior.first.data()),
            Doubles(std::ssize(posterior.mean), posterior.mean.data()),
            Packed<int>(std::ssize(posterior.likeliest), posterior.likeliest.data())};
}

}  // namespace

void bind_deconvolution(py::module_ module) {
    module.attr("MOST_EXACT_STATES") = kMostExactStates;
    module.def("to_residual", &replace_by_residual, "counts"_a, "signal"_a.noconvert(), "background"_a, "floor"_a,
               "threads"_a);
    module.def("loss", &loss, "counts"_a, "signal"_a, "background"_a, "floor"_a, "threads"_a);
    module.def("advance", &advance_estimate, "estimate"_a.noconvert(), "ahead"_a.noconvert(), "gradient"_a, "gain"_a,
               "power"_a, "floor"_a, "threads"_a);
    module.def("in_blocks", &run_in_blocks, "work"_a, "size"_a, "block"_a, "threads"_a);
    module.def("project_falling", &project_rows_falling, "series"_a.noconvert(), "threads"_a);

    py::class_<BleachingSeries>(module, "Series")
        .def(py::init(&to_series), "counts"_a.noconvert(), "background"_a.noconvert(), "brightness"_a.noconvert(),
             "survival"_a.noconvert(), "footprints"_a.noconvert(), "overhang"_a, py::keep_alive<1, 2>(),
             py::keep_alive<1, 3>(), py::keep_alive<1, 4>(), py::keep_alive<1, 5>(), py::keep_alive<1, 6>())
        .def("sample", &sample_posterior, "prior"_a, "moves"_a, "samples"_a, "seed"_a, "progress"_a)
        .def("exact", &exact_posterior, "most"_a, "log_prior"_a, "threads"_a);
}

}  // namespace punctum::bindings
