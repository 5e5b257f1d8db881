#include "punctum/artifacts.hpp"

#include "convert.hpp"

namespace punctum::bindings {
namespace {

using Image = Packed<float>;

Box box_of(const Image& image) {
    if (image.ndim() != 2) throw std::invalid_argument("an image must have two axes");
    return {int(image.shape(0)), int(image.shape(1))};
}

Image shift_means(const Image& image, float radius, float range, int threads) {
    const Box box = box_of(image);
    Image result({box.rows, box.columns});
    const MeanShiftJob job{image.data(), box, radius, range, result.mutable_data()};
    {
        const py::gil_scoped_release released;
        mean_shift(job, interruptible(threads));
    }
    return result;
}

std::ptrdiff_t deposit_points(const Packed<double>& x, const Packed<double>& y, double scale, Image& image) {
    if (x.size() != y.size()) throw std::invalid_argument("x and y must have one length");
    const Box box = box_of(image);
    float* pixels = image.mutable_data();
    const py::gil_scoped_release released;
    return deposit(x.data(), y.data(), x.size(), scale, box, pixels);
}

void reweight_pixels(const Image& fine, const Image& curvature, const Image& stiffness, float limit, float momentum,
                     Image& factor, Image& previous, Image& gradient, int threads) {
    const Box box = box_of(stiffness);
    const auto fits = [&](const Image& image) {
        return box_of(image).rows == 2 * box.rows && box_of(image).columns == 2 * box.columns;
    };
    if (!(fits(fine) && fits(curvature) && fits(factor) && fits(previous) && fits(gradient))) {
        throw std::invalid_argument("the images do not match the shape of stiffness");
    }
    const ReweightJob job{box,      fine.data(),           curvature.data(),        stiffness.data(),       limit,
                          momentum, factor.mutable_data(), previous.mutable_data(), gradient.mutable_data()};
    const py::gil_scoped_release released;
    reweight(job, interruptible(threads));
}

void bind(py::module_& parent) {
    py::module_ module = parent.def_submodule("artifacts");
    module.attr("MAX_RADIUS") = kMaxMeanShiftRadius;
    module.def("mean_shift", &shift_means, "image"_a, "radius"_a, "range"_a, "threads"_a);
    module.def("deposit", &deposit_points, "x"_a, "y"_a, "scale"_a, "image"_a.noconvert());
    module.def("reweight", &reweight_pixels, "fine"_a, "curvature"_a, "stiffness"_a, "limit"_a, "momentum"_a,
               "factor"_a.noconvert(), "previous"_a.noconvert(), "gradient"_a.noconvert(), "threads"_a);
}

const Bindings kBindings(bind);

}  // namespace
}  // namespace punctum::bindings
