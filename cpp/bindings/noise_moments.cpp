// The sums from which a camera is measured.
#include "punctum/noise_moments.hpp"

#include "points.hpp"
#include "punctum/sensor_frames.hpp"

namespace punctum::bindings {
namespace {

template <class T>
std::span<T> to_output(Packed<T>& array) {
    return {array.mutable_data(), std::size_t(array.size())};
}

/// Returns each frame's mean, and its number of zeros.
std::tuple<Packed<double>, Packed<std::int64_t>> survey(const py::array& frames, int threads) {
    const Stack stack = to_stack(frames);
    Packed<double> means(stack.size);
    Packed<std::int64_t> zeros(stack.size);
    without_gil([&] { survey_frames(stack, interruptible(threads), to_output(means), to_output(zeros)); });
    return {means, zeros};
}

void add_dark(const py::array& frames, const Packed<float>& base, const Packed<float>& shifts, int threads,
              Packed<double>& powers, Packed<float>& highest) {
    const Stack stack = to_stack(frames);
    without_gil([&] {
        add_dark_powers(stack, to_span(base), to_span(shifts), interruptible(threads), to_output(powers),
                        to_output(highest));
    });
}

/// Returns the residuals and the moments.
std::tuple<Packed<float>, Packed<float>> without_trends(const py::array& frames, const Packed<float>& offset,
                                                        const Packed<float>& trend) {
    const Stack stack = to_stack(frames);
    Packed<float> residuals({frames.shape(0), frames.shape(1), frames.shape(2)});
    Packed<float> moments({py::ssize_t(2), frames.shape(1), frames.shape(2)});
    without_gil(
        [&] { remove_trends(stack, to_span(offset), to_span(trend), to_output(residuals), to_output(moments)); });
    return {residuals, moments};
}

Packed<float> lit_sums(Packed<float>& residuals, const Packed<float>& share, const Packed<float>& scale) {
    const Box box = to_stack(residuals).box;
    Packed<float> sums({int(kLitSums), box.rows, box.columns});
    without_gil([&] { sum_lit_residuals(to_output(residuals), box, to_span(share), to_span(scale), to_output(sums)); });
    return sums;
}

}  // namespace

void bind_noise_moments(py::module_ module) {
    module.attr("VARIANCE_CLASSES") = kVarianceClasses;
    module.attr("LEAK_CLASSES") = kLeakClasses;
    module.attr("SUMS") = int(kNoiseSums);
    module.def(
        "add",
        [](const Packed<float>& curvature, const Packed<float>& corner, const Packed<float>& laplacian,
           const Packed<float>& mean, const Packed<float>& corner_mean, const Packed<float>& centre,
           const Packed<float>& variance, const Packed<float>& leak, const Packed<float>& level,
           const Packed<int>& part, Packed<double>& sums) {
            for (const Packed<float>* image :
                 {&curvature, &corner, &laplacian, &mean, &corner_mean, &centre, &variance, &leak}) {
                if (image->size() != level.size() * part.size()) {
                    throw std::invalid_argument("each image needs a value for each frame and pixel");
                }
            }
            const NoiseRun run{.frames = level.size(),
                               .pixels = part.size(),
                               .curvature = curvature.data(),
                               .corner = corner.data(),
                               .laplacian = laplacian.data(),
                               .mean = mean.data(),
                               .corner_mean = corner_mean.data(),
                               .centre = centre.data(),
                               .variance = variance.data(),
                               .leak = leak.data(),
                               .level = level.data(),
                               .part = part.data(),
                               .parts = int(sums.size() / (kVarianceClasses * kLeakClasses * int(kNoiseSums)))};
            double* const out = sums.mutable_data();
            without_gil([&] { add_noise_moments(run, out); });
        },
        "curvature"_a, "corner"_a, "laplacian"_a, "mean"_a, "corner_mean"_a, "centre"_a, "variance"_a, "leak"_a,
        "level"_a, "part"_a, "sums"_a.noconvert());
    module.def("survey_frames", &survey, "frames"_a, "threads"_a);
    module.def("add_dark_powers", &add_dark, "frames"_a, "base"_a, "shifts"_a, "threads"_a, "powers"_a.noconvert(),
               "highest"_a.noconvert());
    module.def("remove_trends", &without_trends, "frames"_a, "offset"_a, "trend"_a);
    module.def("sum_lit_residuals", &lit_sums, "residuals"_a.noconvert(), "share"_a, "scale"_a);
}

}  // namespace punctum::bindings
