// The functions of punctum.hpp, which wrap the entry points in results that own their memory.
#include "punctum/punctum.hpp"

#include <algorithm>
#include <memory>
#include <numeric>

#include "punctum/images.hpp"
#include "support/checks.hpp"

namespace punctum {
namespace {

ImageJob one_image(const Psf& psf, Box box, const std::vector<double>& parameters) {
    check_box(box, kMaxImageSide, "an image");
    if (std::ssize(parameters) != parameter_count(psf)) {
        throw std::invalid_argument("the model has " + std::to_string(parameter_count(psf)) + " parameters, not " +
                                    std::to_string(parameters.size()));
    }
    return {.box = box, .size = 1, .parameters = parameters.data(), .camera = {}};
}

Localizations make_rows(int parameters, std::ptrdiff_t rows) {
    if (rows < 0 || rows > std::numeric_limits<std::int32_t>::max()) {
        throw std::invalid_argument("one call cannot return " + std::to_string(rows) + " rows");
    }
    Localizations out;
    for (auto* column : {&out.frame, &out.top, &out.left, &out.iterations}) column->resize(rows);
    out.status.resize(rows);
    out.values.resize((2 * parameters + 1) * rows);
    return out;
}

}  // namespace

std::vector<double> expected_image(const Psf& psf, Box box, const std::vector<double>& parameters) {
    ImageJob job = one_image(psf, box, parameters);
    std::vector<double> mean(box.pixels());
    job.mean = mean.data();
    evaluate_images(psf, job, Precision::float64);
    return mean;
}

std::vector<double> crlb(const Psf& psf, Box box, const std::vector<double>& parameters, const Camera& camera,
                         FreeMask free) {
    const int count = parameter_count(psf);
    ImageJob job = one_image(psf, box, parameters);
    std::vector<double> packed(count * count);
    std::vector<double> bounds(count);
    job.camera = camera;
    job.fisher = packed.data();
    job.exact = camera.excess > 1 || camera.read_variance.typical > 0 || camera.read_variance.pixels.data;
    evaluate_images(psf, job, Precision::float64);

    Normal<double, kMaxParameters> normal;
    for (int i = 0; i < count * count; ++i) normal.fisher(i / count, i % count) = packed[i];
    const Ldlt<double, kMaxParameters> factor(normal.fisher, free & ((1u << count) - 1));
    const Matrix<double, kMaxParameters> covariance = factor.inverse();
    for (int p = 0; p < count; ++p) {
        if (free >> p & 1) bounds[p] = factor.singular() ? INFINITY : std::sqrt(covariance(p, p));
    }
    return bounds;
}

Fits fit_spots(const Psf& psf, const Stack& spots, const Camera& camera, const FitSettings& settings,
               const Execution& execution, std::span<const Given> initial) {
    const int count = parameter_count(psf);
    if (std::ssize(initial) > count) throw std::invalid_argument("there are more initial values than parameters");
    Localizations rows = make_rows(count, spots.size);
    std::iota(rows.frame.begin(), rows.frame.end(), 0);
    const auto exact = std::make_unique<bool[]>(spots.size);
    FitJob job{spots, camera, settings, {}, {}};
    job.out = {.values = rows.values.data(),
               .stride = spots.size,
               .iterations = rows.iterations.data(),
               .status = rows.status.data(),
               .exact = exact.get()};
    std::ranges::copy(initial, job.initial);
    fit(psf, job, execution);
    return {count, std::move(rows)};
}

Fits localize_frames(const Emitter& psf, const Stack& frames, const Camera& camera, const Detection& detection,
                     const Execution& execution) {
    LocalizeJob job{frames, camera, detection, {}, {}};
    job.detection.has_z |= std::visit([]<class Model>(const Model&) { return HasDepth<Model>; }, psf);
    const std::vector<Localizations> parts = localize(psf, job, execution);

    const int count = parameter_count(as_psf(psf));
    std::ptrdiff_t size = 0, to = 0;
    for (const Localizations& part : parts) size += std::ranges::count(part.status, Status::ok);
    Localizations rows = make_rows(count, size);
    for (const Localizations& part : parts) {
        const std::ptrdiff_t stride = std::ssize(part.status);
        for (std::ptrdiff_t from = 0; from < stride; ++from) {
            if (part.status[from] != Status::ok) continue;
            rows.frame[to] = part.frame[from];
            rows.top[to] = part.top[from];
            rows.left[to] = part.left[from];
            rows.iterations[to] = part.iterations[from];
            rows.status[to] = Status::ok;
            for (int i = 0; i <= 2 * count; ++i) rows.values[i * size + to] = part.values[i * stride + from];
            ++to;
        }
    }
    return {count, std::move(rows)};
}

}  // namespace punctum
