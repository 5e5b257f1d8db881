// The inner loops of the artifact maps.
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
    const MeanShiftJob job{
        .image = image.data(), .box = box, .radius = radius, .range = range, .out = result.mutable_data()};
    without_gil([&] { mean_shift(job, interruptible(threads)); });
    return result;
}

std::ptrdiff_t deposit_points(const Packed<double>& x, const Packed<double>& y, double scale, Image& image) {
    if (x.size() != y.size()) throw std::invalid_argument("x and y must have one length");
    const Box box = box_of(image);
    float* pixels = image.mutable_data();
    return without_gil([&] { return deposit(x.data(), y.data(), x.size(), scale, box, pixels); });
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
    const ReweightJob job{.box = box,
                          .fine = fine.data(),
                          .curvature = curvature.data(),
                          .stiffness = stiffness.data(),
                          .limit = limit,
                          .momentum = momentum,
                          .factor = factor.mutable_data(),
                          .previous = previous.mutable_data(),
                          .gradient = gradient.mutable_data()};
    without_gil([&] { reweight(job, interruptible(threads)); });
}

}  // namespace

void bind_artifacts(py::module_ module) {
    module.attr("MAX_RADIUS") = kMaxMeanShiftRadius;
    module.def("mean_shift", &shift_means, "image"_a, "radius"_a, "range"_a, "threads"_a);
    module.def("deposit", &deposit_points, "x"_a, "y"_a, "scale"_a, "image"_a.noconvert());
    module.def("reweight", &reweight_pixels, "fine"_a, "curvature"_a, "stiffness"_a, "limit"_a, "momentum"_a,
               "factor"_a.noconvert(), "previous"_a.noconvert(), "gradient"_a.noconvert(), "threads"_a);
}

}  // namespace punctum::bindings
