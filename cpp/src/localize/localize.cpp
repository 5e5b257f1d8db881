// The entry point for frames: checks a job, shares its frames among threads, and writes the spots as columns.
#include "punctum/localize.hpp"

#include <algorithm>

#include "engine/check_model.hpp"
#include "localize/check_job.hpp"
#include "localize/spots.hpp"
#include "localize/templates.hpp"
#include "support/parallel.hpp"

namespace punctum {
namespace {

// A thread takes frames of about this many pixels at a time, which hold enough crowds to fill the lanes.
constexpr int kPixelsPerChunk = 1 << 22;

Localizations to_columns(const std::vector<Frame>& frames, Box size, int parameters_per_emitter) {
    std::size_t rows = 0, row = 0;
    for (const Frame& frame : frames) rows += frame.spots.size();
    Localizations out;
    for (auto* column : {&out.frame, &out.top, &out.left, &out.iterations}) column->resize(rows);
    out.status.resize(rows);
    out.values.resize((2 * parameters_per_emitter + 3) * rows);
    for (const Frame& frame : frames) {
        for (const Spot& spot : frame.spots) {
            const double x = double(spot.left) + spot.theta[kX];
            const double y = double(spot.top) + spot.theta[kY];
            const bool is_off_frame = x < 0 || y < 0 || x >= size.columns || y >= size.rows;
            out.status[row] = spot.status == Status::ok && is_off_frame ? Status::outside : spot.status;
            out.frame[row] = frame.index;
            out.top[row] = spot.top;
            out.left[row] = spot.left;
            out.iterations[row] = spot.iterations;
            // Each parameter has a column of values and a column of errors. The p-values come last.
            float* to = out.values.data() + row;
            ++row;
            for (int p = 0; p < parameters_per_emitter; ++p, to += 2 * rows) {
                to[0] = spot.theta[p];
                const bool has_partner = p <= kY && spot.unresolved_error[p] > 0;
                to[rows] = has_partner ? std::hypot(spot.error[p], spot.unresolved_error[p]) : spot.error[p];
            }
            to[0] = spot.background;
            to[rows] = spot.background_error;
            to[2 * rows] = spot.p_value;
        }
    }
    return out;
}

}  // namespace

std::vector<Localizations> localize(const Emitter& psf, const LocalizeJob& job, const Execution& execution) {
    check_model(psf);
    if (job.detection.has_z && parameter_count(as_psf(psf)) == kShape + 1) {
        throw std::invalid_argument("has_z needs a model whose first own parameter is z");
    }
    check_job(job);
    const TemplateBank bank(as_psf(psf), job.detection);
    const Context context{.psf = psf,
                          .job = job,
                          .templates = bank.view(),
                          .is_lobed = bank.is_lobed(),
                          .moments = deviance_moments(job.camera.read_variance.typical, job.camera.excess),
                          .parameters_per_emitter = parameter_count(as_psf(psf)) - 1,
                          .width = std::visit([](const auto& model) { return model.width(); }, psf)};
    // A chunk is smaller if a full one would leave a thread idle.
    const std::ptrdiff_t share = (job.frames.size + execution.threads - 1) / std::max(execution.threads, 1);
    const std::ptrdiff_t chunk =
        std::max<std::ptrdiff_t>(std::min<std::ptrdiff_t>(kPixelsPerChunk / job.frames.box.pixels(), share), 1);
    std::vector<Localizations> parts((job.frames.size + chunk - 1) / chunk);
    parallel_for(job.frames.size, chunk, execution, [&](Range range) {
        std::vector<Frame> frames;
        for (std::ptrdiff_t index = range.begin; index < range.end; ++index) {
            frames.push_back({.index = std::int32_t(index), .spots = {}, .spike_pixels = {}});
        }
        fit_singles(context, frames);
        if (job.overlap.modelled) {
            resolve_overlap(context, frames);
            if (job.overlap.fits_shapes) fit_shapes(context, frames);
        }
        parts[range.begin / chunk] = to_columns(frames, job.frames.box, context.parameters_per_emitter);
    });
    return parts;
}

}  // namespace punctum
