// The last stage in 2D: spots that are not shaped like the PSF are fitted as blobs, with a shape of their own.
//
// In most movies these are the few that are out of focus, or wider, as beads are. They keep their position, and their
// errors grow. Where molecules move during a frame, every spot is blurred in its own way. Each then becomes a blob, and
// close spots that together are only as bright as one molecule are the parts of its path.
#include <cmath>

#include "localize/groups.hpp"

namespace punctum {
namespace {

constexpr float kPoorFit = 0.01f;  // the p-value below which a spot may have another shape
// A path is not a Gaussian, so its blob misses its mean position. With b the variance of the blur along an axis and s
// the PSF's width, simulated Brownian paths give a miss of this factor times b / sqrt(b + s^2).
constexpr float kMissOfPath = 0.09f;
constexpr float kLongestPathInWidths = 4.5f;
constexpr float kOneMoleculeAtMost = 1.5f;  // times the typical photons, which is halfway to two
constexpr float kPixelVariance = 1.0f / 12;
constexpr int kVarianceX = kShape, kVarianceY = kShape + 1, kCorrelation = kShape + 2;
constexpr int kBackgroundAt = Crowd::kCount - 1;

float squared(float value) { return value * value; }

/// Spots of one group that are taken for one emitter. The first gets its row.
struct Parts {
    int count = 0;
    int spots[Group::kMaxSize];  ///< indices of the frame's spots

    bool holds(int spot) const { return std::count(spots, spots + count, spot) > 0; }
};

class ShapeFitter {
public:
    explicit ShapeFitter(const Context& context)
        : context_(context), are_blurred_(context.job.overlap.are_blurred), groups_(context) {}

    void run(std::vector<Frame>& frames) {
        std::vector<Group> groups;
        for (Frame& frame : frames) {
            for (Spot& spot : frame.spots) spot.is_active = is_misshapen(spot);
            groups_.form(frame, groups);
        }
        std::vector<Group> blobs;
        std::vector<Parts> parts;
        for (const Group& group : groups) {
            for (const Parts& emitter : emitters_in(group)) {
                parts.push_back(emitter);
                blobs.push_back(as_blob(group, emitter));
            }
        }
        groups_.fit(blobs, true);
        for (std::size_t i = 0; i < blobs.size(); ++i) {
            if (!is_sound(blobs[i])) continue;
            if (are_blurred_) {
                replace(blobs[i], parts[i]);
            } else {
                widen_errors(blobs[i], blobs[i].frame->spots[parts[i].spots[0]]);
            }
        }
    }

private:
    bool is_misshapen(const Spot& spot) const {
        return spot.status == Status::ok && (are_blurred_ || spot.p_value < kPoorFit);
    }

    std::vector<Parts> emitters_in(const Group& group) const {
        const float most_photons = kOneMoleculeAtMost * context_.job.overlap.typical_photons;
        const float longest = kLongestPathInWidths * context_.width;
        std::vector<Parts> emitters;
        bool is_taken[Group::kMaxSize]{};
        for (int k = 0; k < group.size; ++k) {
            if (is_taken[k] || !is_misshapen(group.spot(k))) continue;
            Parts& emitter = emitters.emplace_back();
            emitter.spots[emitter.count++] = group.members[k];
            float photons = group.spot(k).theta[kPhotons];
            for (int other = k + 1; are_blurred_ && other < group.size; ++other) {
                const Spot& spot = group.spot(other);
                const bool is_close = spot.squared_distance(group.spot(k)) < squared(longest);
                if (is_taken[other] || !is_close || photons + spot.theta[kPhotons] > most_photons) continue;
                is_taken[other] = true;
                emitter.spots[emitter.count++] = group.members[other];
                photons += spot.theta[kPhotons];
            }
        }
        return emitters;
    }

    /// A blob with the moments of the parts, with the group's other members held fixed.
    Group as_blob(Group group, const Parts& parts) {
        for (int k = group.size - 1; k >= 0; --k) {
            if (!parts.holds(group.members[k])) groups_.freeze(group, k);
        }
        groups_.merge_into_blob(group);
        return group;
    }

    bool is_sound(const Group& blob) const {
        const CrowdFit& fit = blob.fit;
        const Box box = groups_.box();
        const bool is_inside =
            fit.theta[kX] > 0 && fit.theta[kX] < box.columns && fit.theta[kY] > 0 && fit.theta[kY] < box.rows;
        return is_inside && std::isfinite(fit.deviance + fit.error[kX] + fit.error[kY] + fit.error[kPhotons]);
    }

    /// Two models that fit a spot differently leave its position in doubt by their disagreement.
    void widen_errors(const Group& blob, Spot& spot) const {
        const float corner[] = {float(blob.left - spot.left), float(blob.top - spot.top)};
        for (const int axis : {kX, kY}) {
            const float disagreement = corner[axis] + blob.fit.theta[axis] - spot.theta[axis];
            spot.unresolved_error[axis] = std::max(spot.unresolved_error[axis], std::abs(disagreement));
            // A blob that takes in a neighbour is vague for that reason, so its error counts only as far as its width.
            const float widening = std::sqrt(blob.fit.theta[kVarianceX + axis] / own_variance());
            spot.error[axis] *= std::max(widening, 1.0f);
        }
    }

    void replace(const Group& blob, const Parts& parts) const {
        std::vector<Spot>& spots = blob.frame->spots;
        for (int k = 1; k < parts.count; ++k) spots[parts.spots[k]].status = Status::duplicate;
        const CrowdFit& fit = blob.fit;
        Spot& spot = spots[parts.spots[0]];
        spot.left = blob.left;
        spot.top = blob.top;
        std::copy_n(fit.theta, kShape, spot.theta);
        std::copy_n(fit.error, kShape, spot.error);
        // The learnt width holds the typical blur, so the optics' own width is taken as the blob's narrowest.
        const float mean = (fit.theta[kVarianceX] + fit.theta[kVarianceY]) / 2;
        const float covariance = squared(fit.theta[kCorrelation]) * fit.theta[kVarianceX] * fit.theta[kVarianceY];
        const float narrowest = mean - std::sqrt(squared(fit.theta[kVarianceX] - mean) + covariance);
        for (const int axis : {kX, kY}) {
            const float variance = fit.theta[kVarianceX + axis];
            const float blur = variance - std::min(narrowest, own_variance());
            spot.unresolved_error[axis] = kMissOfPath * blur / std::sqrt(variance);
        }
        spot.background = fit.theta[kBackgroundAt] + blob.known_background[0];
        spot.background_error = fit.error[kBackgroundAt];
        spot.p_value = fit.p_value;
        spot.iterations += int(fit.iterations);
    }

    float own_variance() const { return squared(context_.width) + kPixelVariance; }

    const Context& context_;
    const bool are_blurred_;
    Groups groups_;
};

}  // namespace

void fit_shapes(const Context& context, std::vector<Frame>& frames) {
    if (std::holds_alternative<FixedGaussian>(context.psf)) ShapeFitter(context).run(frames);
}

}  // namespace punctum
