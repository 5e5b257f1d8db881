#include "punctum/render.hpp"

#include <array>

#include "points.hpp"

namespace punctum::bindings {
namespace {

Packed<float> render_points(const Columns& positions, const Columns& widths,
                            const std::optional<Packed<double>>& weights, std::array<int, 3> size,
                            std::array<double, 3> origin, std::array<double, 3> step, int threads) {
    const Points points = to_points(positions, widths);
    const double* weight = column(weights, points.size);
    auto image = zeros<float>({size[2], size[1], std::max(size[0], kLeastStride)});
    const Canvas canvas{image.mutable_data(),
                        image.shape(2),
                        {size[0], size[1], size[2]},
                        {origin[0], origin[1], origin[2]},
                        {step[0], step[1], step[2]}};
    const py::gil_scoped_release released;
    render(points, weight, canvas, interruptible(threads));
    return image;
}

Packed<float> fold_points(const Columns& positions, const Packed<std::int64_t>& halves, const Packed<double>& weights,
                          double pixel, double angle, int bits) {
    if (bits < 1 || bits > 14) throw py::value_error("bits must be from 1 to 14");
    const Points points = to_points(positions, {}, halves);
    const double* weight = column(weights, points.size);
    auto images = zeros<float>({2, 1 << bits, 1 << bits});
    const py::gil_scoped_release released;
    fold(points, weight, pixel, angle, bits, images.mutable_data());
    return images;
}

const Bindings kBindings([](py::module_& parent) {
    auto module = parent.def_submodule("render");
    module.attr("LONGEST_SIDE") = kLongestSide;
    module.attr("GAUSSIAN_REACH") = kGaussianReach;
    module.def("render", &render_points, "positions"_a, "widths"_a, "weights"_a, "size"_a, "origin"_a, "step"_a,
               "threads"_a);
    module.def("fold", &fold_points, "positions"_a, "halves"_a, "weights"_a, "pixel"_a, "angle"_a, "bits"_a);
});

}  // namespace
}  // namespace punctum::bindings
