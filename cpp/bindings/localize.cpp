// Finding and fitting the spots of whole frames.
#include "punctum/localize.hpp"

#include "convert.hpp"

namespace punctum::bindings {
namespace {

/// One member of every part, joined into an array of shape (rows, total).
template <class Out, class In>
Packed<Out> join(const std::vector<Localizations>& parts, std::vector<In> Localizations::* member,
                 py::ssize_t rows = 1) {
    static_assert(sizeof(Out) == sizeof(In));
    py::ssize_t total = 0;
    for (const Localizations& part : parts) total += std::ssize(part.frame);
    Packed<Out> result({rows, total});
    In* to = reinterpret_cast<In*>(result.mutable_data());
    for (py::ssize_t row = 0; row < rows; ++row) {
        for (const Localizations& part : parts)
            to = std::copy_n((part.*member).data() + row * part.frame.size(), part.frame.size(), to);
    }
    return result;
}

using Integers = Packed<std::int32_t>;

/// The frame, top, left, values, iterations and status of Localizations.
using LocalizationArrays = std::tuple<Integers, Integers, Integers, Packed<float>, Integers, Packed<std::int8_t>>;

LocalizationArrays localize_frames(const Emitter& psf, const py::array& frames, const Camera& camera,
                                   Detection detection, const Packed<std::int32_t>& bad_pixels,
                                   const FitSettings& settings, const Overlap& overlap, int threads) {
    detection.bad_pixels = bad_pixels.data();
    detection.bad_count = bad_pixels.size();
    const LocalizeJob job{to_stack(frames), camera, detection, settings, overlap};
    const auto parts = without_gil([&] { return localize(psf, job, interruptible(threads)); });
    const auto integers = [&](auto member) { return join<std::int32_t>(parts, member).reshape({-1}); };
    return LocalizationArrays(
        integers(&Localizations::frame), integers(&Localizations::top), integers(&Localizations::left),
        join<float>(parts, &Localizations::values, 2 * parameter_count(as_psf(psf)) + 1),
        integers(&Localizations::iterations), join<std::int8_t>(parts, &Localizations::status).reshape({-1}));
}

}  // namespace

void bind_localize(py::module_& module) {
    py::class_<Detection>(module, "Detection")
        .def(py::init<int, double, float, bool>(), "reach"_a, "false_rate"_a, "narrowest"_a, "has_z"_a);
    py::class_<Overlap>(module, "Overlap")
        .def(py::init<bool, float, float, float>(), "modelled"_a, "typical_photons"_a, "photon_spread"_a,
             "split_odds"_a);
    module.attr("MAX_REACH") = kMaxReach;
    module.def("localize", &localize_frames, "psf"_a, "frames"_a.noconvert(), "camera"_a, "detection"_a,
               "bad_pixels"_a.noconvert(), "settings"_a, "overlap"_a, "threads"_a);
}

}  // namespace punctum::bindings
