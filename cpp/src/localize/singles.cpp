#include <algorithm>
#include <optional>

#include "kernels/engine.hpp"
#include "localize/boxes.hpp"
#include "localize/spots.hpp"

namespace punctum {
namespace {

class Singles {
public:
    explicit Singles(const Setting& setting)
        : setting_(setting), job_(setting.job), reach_(job_.detection.reach), boxes_(job_, reach_) {}

    void add(Frame& frame) {
        const std::ptrdiff_t first = boxes_.size();
        for (const Peak& peak : find_peaks(frame.index)) {
            Spot& spot = frame.spots.emplace_back();
            spot.top = peak.row - reach_, spot.left = peak.column - reach_;
            boxes_.add({frame.index, spot.top, spot.left});
            depths_.push_back(setting_.templates.data[peak.best_template].z);
            if (const std::optional<int> spike = find_spike(boxes_.counts(boxes_.size() - 1))) {
                const int row = *spike / boxes_.box().columns, column = *spike % boxes_.box().columns;
                spot.status = Status::spike, spot.theta[kX] = column + 0.5f, spot.theta[kY] = row + 0.5f;
                frame.spike_pixels.push_back((spot.top + row) * job_.frames.box.columns + spot.left + column);
            }
        }
        std::ranges::sort(frame.spike_pixels);
        for (std::ptrdiff_t i = first; i < boxes_.size(); ++i) boxes_.leave_out(frame.spike_pixels, i);
    }

    bool is_full() const { return boxes_.size() * boxes_.box().pixels() > 1 << 16; }

    /// Fits the spots of the frames that were added since the last call.
    void fit(std::span<Frame> frames) {
        const std::ptrdiff_t size = boxes_.size();
        const int each = setting_.each;
        std::vector<float> values((2 * each + 3) * size);
        std::vector<std::int32_t> iterations(size);
        std::vector<Status> status(size);
        FitJob job{boxes_.stack(),
                   boxes_.camera(),
                   job_.settings,
                   {},
                   {values.data(), size, iterations.data(), status.data()}};
        job.settings.centred = true;
        job.settings.least_evidence = setting_.templates.threshold * setting_.templates.threshold;
        if (job_.detection.has_z) job.initial[kShape] = {depths_.data(), 1};
        with_simd([&](auto simd) { fit_kernel<simd>(as_psf(setting_.psf), job, setting_.moments, {0, size}); });

        std::ptrdiff_t i = 0;
        for (Frame& frame : frames) {
            for (Spot& spot : frame.spots) {
                const auto value = [&](int column) { return values[column * size + i]; };
                if (spot.status != Status::spike) {
                    for (int p = 0; p < each; ++p) spot.theta[p] = value(2 * p), spot.error[p] = value(2 * p + 1);
                    spot.background = value(2 * each), spot.background_error = value(2 * each + 1);
                    spot.p_value = value(2 * each + 2), spot.iterations = iterations[i], spot.status = status[i];
                    if (spot.status == Status::ok && is_beside_plateau(spot, boxes_.counts(i)))
                        spot.status = Status::outside;
                }
                ++i;
            }
            judge(frame.spots);
        }
        boxes_.clear(), depths_.clear();
    }

private:
    const std::vector<Peak>& find_peaks(std::ptrdiff_t frame) {
        peaks_.clear();
        const auto keep = [](void* peaks, const Peak& peak) {
            static_cast<std::vector<Peak>*>(peaks)->push_back(peak);
        };
        with_simd([&](auto simd) { detect_kernel<simd>(job_, setting_.templates, frame, keep, &peaks_); });
        if (setting_.lobed) {  // one lobe of an emitter matches another lobe of a template, with a lower peak
            const std::vector<Peak> all = peaks_;
            std::erase_if(peaks_, [&](const Peak& peak) {
                auto other = std::ranges::lower_bound(all, peak.row - reach_ * 3 / 2, {}, &Peak::row);
                for (; other != all.end() && other->row <= peak.row + reach_ * 3 / 2; ++other) {
                    if (std::abs(other->column - peak.column) <= reach_ * 3 / 2 && 0.8f * other->height > peak.height)
                        return true;
                }
                return false;
            });
        }
        return peaks_;
    }

    /// The brightest pixel at or beside the centre of a box, if along some direction its two neighbours are darker
    /// than the optics could leave them.
    std::optional<int> find_spike(const float* box) const {
        const Camera& camera = job_.camera;
        const int side = boxes_.box().columns, centre = reach_ * (side + 1);
        int at = centre;
        float top = -std::numeric_limits<float>::infinity();
        for (int i = 0; i < 9; ++i) {
            const int pixel = centre + (i / 3 - 1) * side + i % 3 - 1;
            at = box[pixel] > top ? pixel : at, top = max(box[pixel], top);
        }
        const auto photons = [&](int pixel) {
            return (box[pixel] - camera.offset.typical) * camera.photons_per_count.typical;
        };
        const auto variance = [&](float mean) {
            return camera.excess * max(mean, 0.5f) + camera.read_variance.typical;
        };
        float background = photons(at);  // the darkest corner: a neighbour may light the others
        for (const int corner : {0, side - 1, side * (side - 1), side * side - 1})
            background = min(photons(corner), background);
        bool sharp = false;
        for (const int step : {1, side, side - 1, side + 1}) {
            const float least = step == 1 || step == side ? least_neighbour_ : least_neighbour_ * least_neighbour_;
            const float beside = (photons(at - step) + photons(at + step)) / 2;
            const float lack = least * (photons(at) - background) - max(beside - background, 0.0f);
            sharp |= (beside == beside) & (lack > 0) &
                     (lack * lack > 9 * (least * least * variance(photons(at)) + variance(beside) / 2));
        }
        return sharp ? std::optional(at) : std::nullopt;
    }

    /// The rim of a saturated spot has peaks of its own. An emitter that saturates lies amid the pixels that it does.
    bool is_beside_plateau(const Spot& spot, const float* box) const {
        const Camera& camera = job_.camera;
        const int side = boxes_.box().columns;
        int clipped = 0;
        float x = 0, y = 0;
        for (int pixel = 0; pixel < side * side; ++pixel) clipped += box[pixel] >= camera.saturation;
        if (clipped < 6 || setting_.lobed) return false;
        for (int pixel = 0; pixel < side * side; ++pixel) {
            if (box[pixel] >= camera.saturation) x += pixel % side + 0.5f, y += pixel / side + 0.5f;
        }
        return std::hypot(x / clipped - spot.theta[kX], y / clipped - spot.theta[kY]) > 1;
    }

    /// Marks the fits that slid off their peak, or onto another's. Spots come in the order of their rows.
    void judge(std::vector<Spot>& spots) const {
        const float farthest = std::max(1.5f, 1.2f * setting_.width), nearest = std::max(1.0f, setting_.width);
        const int rows_apart = int(2 * farthest + nearest);
        for (auto spot = spots.begin(); spot != spots.end(); ++spot) {
            if (spot->status != Status::ok) continue;
            if (std::max(abs(spot->theta[kX] - reach_ - 0.5f), abs(spot->theta[kY] - reach_ - 0.5f)) > farthest) {
                spot->status = Status::outside;
                continue;
            }
            for (auto other = spot; other != spots.begin() && spot->top - (--other)->top <= rows_apart;) {
                if (spot->squared_distance(*other) < nearest * nearest && other->status == Status::ok)
                    spot->status = Status::duplicate;
            }
        }
    }

    const Setting& setting_;
    const LocalizeJob& job_;
    const int reach_;
    const float least_neighbour_ = std::exp(-0.5f / (job_.detection.narrowest * job_.detection.narrowest + 1.0f / 12));
    Boxes boxes_;
    std::vector<Peak> peaks_;
    std::vector<float> depths_;
};

}  // namespace

void fit_singles(const Setting& setting, std::vector<Frame>& frames) {
    Singles singles(setting);
    for (auto first = frames.begin(), next = first; next != frames.end();) {
        singles.add(*next++);
        if (singles.is_full() || next == frames.end()) singles.fit({first, next}), first = next;
    }
}

}  // namespace punctum
