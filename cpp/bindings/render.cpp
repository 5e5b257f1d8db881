#include "punctum/render.hpp"

#include <array>

#include "points.hpp"
#include "punctum/screen.hpp"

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
    if (bits < 1 || bits > 14) throw std::invalid_argument("bits must be from 1 to 14");
    const Points points = to_points(positions, {}, halves);
    const double* weight = column(weights, points.size);
    auto images = zeros<float>({2, 1 << bits, 1 << bits});
    const py::gil_scoped_release released;
    fold(points, weight, pixel, angle, bits, images.mutable_data());
    return images;
}

using Ends = std::array<double, 2>;

std::ptrdiff_t find_rows(const Columns& positions, std::array<Ends, 3> ends,
                         py::array_t<std::ptrdiff_t, py::array::c_style> rows) {
    const Points points = to_points(positions, {});
    const Bounds bounds[3] = {{ends[0][0], ends[0][1]}, {ends[1][0], ends[1][1]}, {ends[2][0], ends[2][1]}};
    const std::span found(rows.mutable_data(), std::size_t(rows.size()));
    const py::gil_scoped_release released;
    return rows_within(points, bounds, found);
}

Packed<float> tally_points(const Columns& positions, Ends slab, const std::optional<Packed<std::uint16_t>>& codes,
                           int kinds, const std::optional<Packed<float>>& palette, std::array<int, 2> size, Ends origin,
                           Ends step) {
    if (palette && palette->size() != py::ssize_t(4) * kinds)
        throw std::invalid_argument("a palette has four numbers a kind");
    const Points points = to_points(positions, {});
    const std::uint16_t* code = column(codes, points.size);
    auto image = palette ? zeros<float>({size[1], size[0], 4}) : zeros<float>({kinds, size[1], size[0]});
    const Canvas canvas{image.mutable_data(),
                        size[0],
                        {size[0], size[1], palette ? 1 : kinds},
                        {origin[0], origin[1], 0},
                        {step[0], step[1], 1}};
    const py::gil_scoped_release released;
    tally(points, {slab[0], slab[1]}, code, kinds, palette ? palette->data() : nullptr, canvas);
    return image;
}

const Bindings kBindings([](py::module_& parent) {
    auto module = parent.def_submodule("render");
    module.attr("LONGEST_SIDE") = kLongestSide;
    module.attr("GAUSSIAN_REACH") = kGaussianReach;
    module.def("render", &render_points, "positions"_a, "widths"_a, "weights"_a, "size"_a, "origin"_a, "step"_a,
               "threads"_a);
    module.def("fold", &fold_points, "positions"_a, "halves"_a, "weights"_a, "pixel"_a, "angle"_a, "bits"_a);
    module.def("rows_within", &find_rows, "positions"_a, "bounds"_a, "rows"_a.noconvert());
    module.def("tally", &tally_points, "positions"_a, "slab"_a, "codes"_a, "kinds"_a, "palette"_a, "size"_a, "origin"_a,
               "step"_a);
});

}  // namespace
}  // namespace punctum::bindings
