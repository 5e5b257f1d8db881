#include "punctum/localize.hpp"

#include <algorithm>
#include <span>

#include "checks.hpp"
#include "kernels/detect.hpp"
#include "kernels/engine.hpp"
#include "parallel.hpp"

namespace punctum {
namespace {

constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

/// The detections of a few frames, their boxes, and the rules that judge them beyond the fit.
template <Simd simd>
class Part {
public:
    Part(const LocalizeJob& job, Localizations& out)
        : job_(job), out_(out), reach_(job.detection.reach), box_{2 * reach_ + 1, 2 * reach_ + 1} {}

    void run(const Psf& psf, const DevianceMoments& moments, Range frames) {
        for (std::ptrdiff_t frame = frames.begin; frame < frames.end; ++frame) add_frame(frame);
        const std::ptrdiff_t size = std::ssize(out_.frame);
        if (size == 0) return;
        out_.values.resize((2 * parameter_count(psf) + 1) * size), out_.iterations.resize(size),
            out_.status.resize(size);

        FitJob fit{Stack::packed(counts_.data(), size, box_),
                   job_.camera,
                   job_.settings,
                   {},
                   {out_.values.data(), size, out_.iterations.data(), out_.status.data()}};
        fit.settings.centred = true;
        fit.settings.least_evidence = float(std::pow(detection_threshold(job_.detection), 2));
        std::vector<std::vector<float>> maps;
        for (Map* map : {&fit.camera.offset, &fit.camera.photons_per_count, &fit.camera.read_variance}) {
            if (!map->pixels.data) continue;
            std::vector<float>& boxes = maps.emplace_back(size * box_.pixels());
            for (std::ptrdiff_t i = 0; i < size; ++i) cut(map->pixels, 0, i, boxes.data() + i * box_.pixels());
            map->pixels = Stack::packed(boxes.data(), size, box_);
        }
        fit_kernel<simd>(psf, fit, moments, {0, size});
        judge(out_.values.data() + 2 * kX * size, out_.values.data() + 2 * kY * size);
    }

private:
    struct Spike {
        std::ptrdiff_t index;
        int row, column;  // within the box
    };

    void add_frame(std::ptrdiff_t frame) {
        const std::ptrdiff_t first = std::ssize(out_.frame);
        detect_kernel<simd>(
            job_, frame,
            [](void* context, int row, int column) {
                const Part& part = *static_cast<Part*>(context);
                part.out_.top.push_back(row - part.reach_), part.out_.left.push_back(column - part.reach_);
            },
            this);
        const std::ptrdiff_t end = std::ssize(out_.top);
        out_.frame.resize(end, std::int32_t(frame));
        counts_.resize(end * box_.pixels());
        std::vector<std::int32_t> spike_pixels;
        for (std::ptrdiff_t i = first; i < end; ++i) {
            cut(job_.frames, frame, i, counts(i));
            leave_out({job_.detection.bad_pixels, std::size_t(job_.detection.bad_count)}, i);
            if (const Spike spike = brightest(i); is_too_sharp(spike)) {
                spikes_.push_back(spike);
                spike_pixels.push_back((out_.top[i] + spike.row) * job_.frames.box.columns + out_.left[i] +
                                       spike.column);
            }
        }
        std::ranges::sort(spike_pixels);
        for (std::ptrdiff_t i = first; i < end; ++i) leave_out(spike_pixels, i);
    }

    float* counts(std::ptrdiff_t index) { return counts_.data() + index * box_.pixels(); }

    /// Pixels beyond the frame's edge are NaN.
    void cut(const Stack& stack, std::ptrdiff_t image, std::ptrdiff_t index, float* to) const {
        const int top = out_.top[index], left = out_.left[index];
        const int first_row = std::max(top, 0), first_column = std::max(left, 0);
        const Box inside{std::min(top + box_.rows, stack.box.rows) - first_row,
                         std::min(left + box_.columns, stack.box.columns) - first_column};
        if (inside.pixels() < box_.pixels()) std::fill_n(to, box_.pixels(), kNaN);
        read_kernel<simd>(stack, image, first_row, first_column, inside,
                          to + (first_row - top) * box_.columns + first_column - left, box_.columns);
    }

    void leave_out(std::span<const std::int32_t> pixels, std::ptrdiff_t index) {
        const int columns = job_.frames.box.columns, top = out_.top[index];
        for (auto at = std::ranges::lower_bound(pixels, top * columns); at != pixels.end(); ++at) {
            const int row = *at / columns - top, column = *at % columns - out_.left[index];
            if (row >= box_.rows) break;
            if (column >= 0 && column < box_.columns) counts(index)[row * box_.columns + column] = kNaN;
        }
    }

    /// The brightest pixel at or beside the centre of a box.
    Spike brightest(std::ptrdiff_t index) {
        const float* centre = counts(index) + reach_ * box_.columns + reach_;
        float top = -std::numeric_limits<float>::infinity();
        int best = 4;
        for (int i = 0; i < 9; ++i) {
            const float value = centre[(i / 3 - 1) * box_.columns + i % 3 - 1];
            best = value > top ? i : best, top = max(value, top);
        }
        return {index, reach_ + best / 3 - 1, reach_ + best % 3 - 1};
    }

    /// Whether, along some direction, the two neighbours of the peak are darker than the optics could leave them.
    bool is_too_sharp(const Spike& peak) {
        const Camera& camera = job_.camera;
        const float* box = counts(peak.index);
        const auto photons = [&](int pixel) {
            return (box[pixel] - camera.offset.typical) * camera.photons_per_count.typical;
        };
        const auto variance = [&](float mean) {
            return camera.excess * max(mean, 0.5f) + camera.read_variance.typical;
        };
        const int side = box_.columns, at = peak.row * side + peak.column;
        float background = photons(at);  // the darkest corner: a neighbour may light the others
        for (const int corner : {0, side - 1, side * (side - 1), side * side - 1})
            background = min(photons(corner), background);
        bool sharp = false;
        for (const int step : {1, side, side - 1, side + 1}) {
            const float least = step == 1 || step == side ? least_neighbour_ : least_neighbour_ * least_neighbour_;
            const float beside = (photons(at - step) + photons(at + step)) / 2;
            const float lack = least * (photons(at) - background) - max(beside - background, 0.0f);
            sharp |= beside == beside && lack > 0 &&
                     lack * lack > 9 * (least * least * variance(photons(at)) + variance(beside) / 2);
        }
        return sharp;
    }

    void judge(float* x, float* y) {
        for (const Spike& spike : spikes_) {
            out_.status[spike.index] = Status::spike;
            x[spike.index] = spike.column + 0.5f, y[spike.index] = spike.row + 0.5f;
        }
        const float width = float(std::max(job_.detection.sigma_x, job_.detection.sigma_y));
        const float farthest = std::max(1.5f, 1.2f * width), nearest = std::max(1.0f, width), centre = reach_ + 0.5f;
        const Box frame = job_.frames.box;
        const int rows_apart = int(2 * farthest + nearest);
        for (std::ptrdiff_t i = 0; i < std::ssize(out_.frame); ++i) {
            if (out_.status[i] != Status::ok) continue;
            const float column = out_.left[i] + x[i], row = out_.top[i] + y[i];
            if (std::max(abs(x[i] - centre), abs(y[i] - centre)) > farthest || std::min(column, row) < 0 ||
                column >= frame.columns || row >= frame.rows) {
                out_.status[i] = Status::outside;
                continue;
            }
            for (std::ptrdiff_t j = i - 1;
                 j >= 0 && out_.frame[j] == out_.frame[i] && out_.top[i] - out_.top[j] <= rows_apart; --j) {
                const float dx = (out_.left[i] - out_.left[j]) + (x[i] - x[j]),
                            dy = (out_.top[i] - out_.top[j]) + (y[i] - y[j]);
                if (dx * dx + dy * dy < nearest * nearest && out_.status[j] == Status::ok)
                    out_.status[i] = Status::duplicate;
            }
        }
    }

    const LocalizeJob& job_;
    Localizations& out_;
    const int reach_;
    const Box box_;
    const float least_neighbour_ = std::exp(-0.5f / (job_.detection.narrowest * job_.detection.narrowest + 1.0f / 12));
    std::vector<float> counts_;
    std::vector<Spike> spikes_;
};

void check(const LocalizeJob& job) {
    const Detection& detection = job.detection;
    check_box(job.frames.box, kMaxImageSide, "frames");
    check_maps(job.camera, 1, job.frames.box);
    if (detection.reach < 2 || detection.reach > kMaxReach) {
        throw std::invalid_argument("a box of " + std::to_string(2 * detection.reach + 1) +
                                    " pixels: it must have from 5 to " + std::to_string(2 * kMaxReach + 1));
    }
    const std::span bad(detection.bad_pixels, detection.bad_count);
    if (!std::ranges::is_sorted(bad) || (!bad.empty() && (bad.front() < 0 || bad.back() >= job.frames.box.pixels()))) {
        throw std::invalid_argument("bad pixels must rise, and lie within the frame");
    }
}

}  // namespace

double detection_threshold(const Detection& detection) {
    // A smooth Gaussian field has slope_variance / (2 pi)^1.5 * z * exp(-z^2 / 2) maxima above z per unit area (Adler).
    // Taking out the local mean raises the variance of its slope from 0.5 to about 0.9 over the width squared.
    const double density = 0.9 / (detection.sigma_x * detection.sigma_y + 1.0 / 12) / 15.75;
    double z = 4;
    for (int i = 0; i < 4; ++i) z = std::sqrt(std::max(2 * std::log(density * z / detection.false_rate), 1.0));
    return z;
}

std::vector<Localizations> localize(const Psf& psf, const LocalizeJob& job, const Execution& execution) {
    check(job);
    const DevianceMoments moments = deviance_moments(job.camera.read_variance.typical, job.camera.excess);
    const std::ptrdiff_t chunk = std::max((1 << 19) / job.frames.box.pixels(), 1);
    std::vector<Localizations> parts((job.frames.size + chunk - 1) / chunk);
    parallel_for(job.frames.size, chunk, execution, [&](Range frames) {
        with_simd([&](auto simd) { Part<simd>(job, parts[frames.begin / chunk]).run(psf, moments, frames); });
    });
    return parts;
}

}  // namespace punctum
