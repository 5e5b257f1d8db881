// Separable filters on stacks of images.
#include "convert.hpp"
#include "punctum/filter.hpp"

namespace punctum::bindings {
namespace {

Packed<float> run(FilterJob job, int threads) {
    const Box size = filtered_size(job);
    Packed<float> result({py::ssize_t(job.images.size), py::ssize_t(size.rows), py::ssize_t(size.columns)});
    job.out = result.mutable_data();
    without_gil([&] { filter(job, interruptible(threads)); });
    return result;
}

Taps sliding(const Packed<float>& taps) { return {taps.data(), int(taps.size())}; }

/// The first pixel of each result, and a row of weights for each.
using Band = std::pair<Packed<int>, Packed<float>>;

Taps banded(const Band& band) {
    const auto& [first, weights] = band;
    if (weights.ndim() != 2 || weights.shape(0) != first.size()) {
        throw std::invalid_argument("a band needs a row of weights for each first pixel");
    }
    return {.data = weights.data(), .size = int(weights.shape(1)), .first = first.data(), .results = int(first.size())};
}

}  // namespace

void bind_filters(py::module_ module) {
    module.attr("MAX_SIDE") = kMaxFilterSide;
    module.def(
        "correlate",
        [](const py::array& images, const Packed<float>& down, const Packed<float>& across, int threads) {
            return run({.images = to_stack(images), .down = sliding(down), .across = sliding(across), .mirror = true},
                       threads);
        },
        "images"_a.noconvert(), "down"_a, "across"_a, "threads"_a);
    module.def(
        "within",
        [](const py::array& images, const Packed<float>& down, const Packed<float>& across, int step) {
            return run({.images = to_stack(images), .down = sliding(down), .across = sliding(across), .step = step}, 1);
        },
        "images"_a.noconvert(), "down"_a, "across"_a, "step"_a);
    module.def(
        "resample",
        [](const py::array& images, const Band& down, const Band& across, int threads) {
            return run({.images = to_stack(images), .down = banded(down), .across = banded(across)}, threads);
        },
        "images"_a.noconvert(), "down"_a, "across"_a, "threads"_a);
}

}  // namespace punctum::bindings
