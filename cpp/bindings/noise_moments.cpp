// The sums from which a camera is measured.
#include "punctum/noise_moments.hpp"

#include "points.hpp"
#include "punctum/dark_frames.hpp"

namespace punctum::bindings {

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
    module.def(
        "dark_powers",
        [](const Packed<float>& readings, const Packed<float>& shifts, Packed<float>& highest) {
            auto powers = zeros<double>({3, highest.size()});
            const std::span sums(powers.mutable_data(), powers.size());
            const std::span raised(highest.mutable_data(), highest.size());
            without_gil([&] { add_dark_powers(to_span(readings), to_span(shifts), sums, raised); });
            return powers;
        },
        "readings"_a, "shifts"_a, "highest"_a.noconvert());
}

}  // namespace punctum::bindings
