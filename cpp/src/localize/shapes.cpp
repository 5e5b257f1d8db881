// The last stage in 2D: spots that are not shaped like the PSF are fitted as blobs, with a shape of their own.
//
// In most movies these are the few that are out of focus, or wider, as beads are. Where molecules move during a frame,
// every spot is blurred in its own way, and close spots that together are as bright as one are the parts of its path.
#include <cmath>
#include <ranges>

#include "localize/blobs.hpp"
#include "localize/centroids.hpp"

namespace punctum {
namespace {

constexpr float kPoorFit = 0.01f;  // the p-value below which a spot may have another shape
// Close spots that fit this badly together may be the pieces of one object that is wider than the PSF.
constexpr float kHopelessFit = 1e-12f;
constexpr float kOutstanding = 4;  // times the typical photons, which single molecules hardly reach
constexpr float kWider = 1.3f;     // a blob with this many times the PSF's variance in every direction is no close pair
// A path is not a Gaussian, so its blob misses its mean position. With b the variance of the blur along an axis and s
// the PSF's width, simulated Brownian paths give a miss of this factor times b / sqrt(b + s^2).
constexpr float kMissOfPath = 0.14f;
constexpr float kMissOfCentroid = 0.4f;  // times the blob's; its window cuts off the faint ends of a path
constexpr float kLeastMoreNoise = 0.2f;  // the centroid's variance exceeds a fit's by at least this share
// A blob leaves about 0.05 of deviance for each photon of a path, and 0.4 for each of two molecules that lie apart.
constexpr float kMostMisfitOfPath = 0.2f;
constexpr float kSpreadsOfMolecules = 2.5f;  // under 1% of molecules are fainter than the typical one by more
constexpr float kOneMoleculeAtMost = 1.5f;   // times the typical photons, which is halfway to two
constexpr int kVarianceX = kShape, kVarianceY = kShape + 1, kCorrelation = kShape + 2;
constexpr int kMostBlobs = (Crowd::kCount - 1) / kBlobParameters;  // in one fit
constexpr int kBackgroundAt = Crowd::kCount - 1;

/// The variance of a blob in the direction in which it is narrowest.
float least_variance(const float* blob) {
    const float mean = (blob[kVarianceX] + blob[kVarianceY]) / 2;
    const float covariance_squared = squared(blob[kCorrelation]) * blob[kVarianceX] * blob[kVarianceY];
    return mean - std::sqrt(squared(blob[kVarianceX] - mean) + covariance_squared);
}

/// Which spots of a frame are fitted as which blob of one fit. The first spot of a blob gets its row.
struct Assignment {
    std::vector<int> spots[kMostBlobs];
    float deviance_as_spots = 0;  ///< where the spots were fitted together in the same box
};

class ShapeFitter {
public:
    explicit ShapeFitter(const Context& context)
        : context_(context),
          most_photons_(kOneMoleculeAtMost * context.job.overlap.typical_photons),
          own_variance_(squared(context.width) + kPixelVariance),
          groups_(context) {}

    void fit_blurred(std::vector<Frame>& frames) {
        for (const Group& group : groups_of(frames, [](const Spot&) { return true; })) plan_paths(group);
        groups_.fit(blobs_, Groups::Purpose::blob_estimate);
        CentroidMeter centroids(context_);
        for (std::size_t i = 0; i < blobs_.size(); ++i) {
            const Group& blobs = blobs_[i];
            if (!is_sound(blobs) || !are_paths(blobs, assignments_[i])) continue;
            replace(blobs, assignments_[i]);
            centroids.read(blobs);
            for (int k = 0; k < blobs.size; ++k) {
                const float* blob = blobs.fit.theta + k * kBlobParameters;
                if (is_one_molecule(blob)) move_towards(centroids.around(blobs, k), blobs.spot(k));
            }
        }
    }

    void fit_still(std::vector<Frame>& frames) {
        std::vector<Group> pieces;
        const auto is_suspect = [&](const Spot& spot) {
            return spot.p_value < kPoorFit || (spot.is_fitted_in_group && is_outstanding(spot));
        };
        for (const Group& group : groups_of(frames, is_suspect)) {
            if (may_be_one_object(group)) pieces.push_back(group);
            for (int k = 0; k < group.size; ++k) {
                if (group.spot(k).status == Status::ok && group.spot(k).p_value < kPoorFit)
                    plan(group, {.spots = {{group.members[k]}}});
            }
        }
        const std::size_t lone = blobs_.size();
        groups_.fit(pieces, Groups::Purpose::estimate);
        for (const Group& group : pieces) {
            const std::vector<int> all(group.members, group.members + group.size);
            plan(group, {.spots = {all}, .deviance_as_spots = group.fit.deviance});
        }
        groups_.fit(blobs_, Groups::Purpose::blob_estimate);
        for (std::size_t i = 0; i < blobs_.size(); ++i) {
            const Group& blob = blobs_[i];
            if (!is_sound(blob)) continue;
            if (i >= lone) {
                if (is_wide(blob) && explains_as_well(blob, assignments_[i])) replace(blob, assignments_[i]);
            } else if (is_wide(blob) && blob.fit.p_value > kPoorFit) {
                replace(blob, assignments_[i]);
            } else {
                widen_errors(blob, blob.frame->spots[assignments_[i].spots[0][0]]);
            }
        }
    }

private:
    /// The good spots that are `wanted`, with their close neighbours.
    template <class Wanted>
    std::vector<Group> groups_of(std::vector<Frame>& frames, Wanted&& wanted) {
        std::vector<Group> groups;
        for (Frame& frame : frames) {
            for (Spot& spot : frame.spots) spot.is_active = spot.status == Status::ok && wanted(spot);
            groups_.form(frame, groups);
        }
        return groups;
    }

    bool is_outstanding(const Spot& spot) const {
        const float typical = context_.job.overlap.typical_photons;
        return typical > 0 && spot.theta[kPhotons] > kOutstanding * typical;
    }

    /// Only a bright object that is wider than the PSF has the photons to be taken apart.
    bool may_be_one_object(const Group& group) const {
        bool is_bright = false;
        for (int k = 0; k < group.size; ++k) is_bright |= is_outstanding(group.spot(k));
        return group.size > 1 && (is_bright || group.spot(0).p_value < kHopelessFit);
    }

    bool is_wide(const Group& blob) const { return least_variance(blob.fit.theta) > kWider * own_variance_; }

    /// Each further emitter must earn its place, as a detection does, and beyond what neither model explains.
    bool explains_as_well(const Group& blob, const Assignment& assignment) const {
        const float further_emitters = float(assignment.spots[0].size() - 1);
        const float misfit = std::max(assignment.deviance_as_spots / blob.fit.usable_pixels, 1.0f);
        const float allowance = further_emitters * squared(context_.templates.threshold) * misfit;
        return blob.fit.deviance < assignment.deviance_as_spots + allowance;
    }

    /// Joins the closest members first, as long as they are together no brighter than one molecule.
    void plan_paths(const Group& group) {
        std::vector<std::vector<int>> paths;
        for (int k = 0; k < group.size; ++k) {
            if (group.spot(k).status == Status::ok) paths.push_back({group.members[k]});
        }
        while (join_closest(group.frame->spots, paths)) {
        }
        for (std::size_t first = 0; first < paths.size(); first += kMostBlobs) {
            Assignment assignment;
            std::copy_n(paths.begin() + first, std::min<std::size_t>(kMostBlobs, paths.size() - first),
                        assignment.spots);
            plan(group, assignment);
        }
    }

    bool join_closest(const std::vector<Spot>& spots, std::vector<std::vector<int>>& paths) const {
        const auto photons_of = [&](const std::vector<int>& path) {
            float photons = 0;
            for (const int spot : path) photons += spots[spot].theta[kPhotons];
            return photons;
        };
        float closest = std::numeric_limits<float>::infinity();
        std::size_t to = 0, from = 0;
        for (std::size_t i = 0; i < paths.size(); ++i) {
            for (std::size_t j = i + 1; j < paths.size(); ++j) {
                const float distance = spots[paths[i][0]].squared_distance(spots[paths[j][0]]);
                if (distance < closest && photons_of(paths[i]) + photons_of(paths[j]) < most_photons_) {
                    closest = distance;
                    to = i;
                    from = j;
                }
            }
        }
        if (to == from) return false;
        paths[to].insert(paths[to].end(), paths[from].begin(), paths[from].end());
        paths.erase(paths.begin() + from);
        return true;
    }

    /// Starts each blob from the moments of its spots, and holds the group's other members fixed.
    void plan(const Group& group, const Assignment& assignment) {
        Group blobs = group;
        const auto is_assigned = [&](int spot) {
            return std::ranges::any_of(assignment.spots,
                                       [&](const auto& own) { return std::ranges::count(own, spot); });
        };
        for (int k = blobs.size - 1; k >= 0; --k) {
            if (!is_assigned(blobs.members[k])) groups_.freeze(blobs, k);
        }
        const Group parts = blobs;
        for (blobs.size = 0; blobs.size < kMostBlobs && !assignment.spots[blobs.size].empty(); ++blobs.size) {
            const std::vector<int>& own = assignment.spots[blobs.size];
            std::vector<const float*> emitters;
            for (int k = 0; k < parts.size; ++k) {
                const float* theta = parts.fit.theta + k * context_.parameters_per_emitter;
                if (std::ranges::count(own, parts.members[k])) emitters.push_back(theta);
            }
            start_blob(emitters, context_.width, blobs.fit.theta + blobs.size * kBlobParameters);
            blobs.members[blobs.size] = own[0];
        }
        blobs_.push_back(blobs);
        assignments_.push_back(assignment);
    }

    bool is_sound(const Group& blobs) const {
        const Box box = blobs.box;
        for (int k = 0; k < blobs.size; ++k) {
            const float* theta = blobs.fit.theta + k * kBlobParameters;
            const float* error = blobs.fit.error + k * kBlobParameters;
            const bool is_inside = theta[kX] > 0 && theta[kX] < box.columns && theta[kY] > 0 && theta[kY] < box.rows;
            if (!is_inside || !std::isfinite(error[kX] + error[kY] + error[kPhotons])) return false;
        }
        return std::isfinite(blobs.fit.deviance);
    }

    /// Whether the spots that were joined are too faint to be molecules of their own, or have light between them.
    bool are_paths(const Group& blobs, const Assignment& assignment) const {
        const Overlap& known = context_.job.overlap;
        const float faintest = known.typical_photons * std::exp(-kSpreadsOfMolecules * known.photon_spread);
        const auto is_molecule = [&](int spot) { return blobs.frame->spots[spot].theta[kPhotons] > faintest; };
        const auto has_two = [&](const auto& own) { return std::ranges::count_if(own, is_molecule) > 1; };
        if (std::ranges::none_of(assignment.spots, has_two)) return true;
        float photons = 0;
        for (int k = 0; k < blobs.size; ++k) photons += blobs.fit.theta[k * kBlobParameters + kPhotons];
        return blobs.fit.deviance - blobs.fit.usable_pixels < kMostMisfitOfPath * photons / context_.job.camera.excess;
    }

    /// Two models that fit a spot differently leave its position in doubt by their disagreement.
    void widen_errors(const Group& blob, Spot& spot) const {
        const float corner[] = {float(blob.left - spot.left), float(blob.top - spot.top)};
        for (const int axis : {kX, kY}) {
            const float disagreement = corner[axis] + blob.fit.theta[axis] - spot.theta[axis];
            spot.unresolved_error[axis] = std::max(spot.unresolved_error[axis], std::abs(disagreement));
            const float widening = std::sqrt(blob.fit.theta[kVarianceX + axis] / own_variance_);
            spot.error[axis] *= std::max(widening, 1.0f);
        }
    }

    void replace(const Group& blobs, const Assignment& assignment) const {
        const CrowdFit& fit = blobs.fit;
        std::vector<Spot>& spots = blobs.frame->spots;
        for (int k = 0; k < blobs.size; ++k) {
            for (const int part : assignment.spots[k] | std::views::drop(1)) {
                spots[part].status = Status::duplicate;
                spots[part].is_in_model = false;
            }
            const float* theta = fit.theta + k * kBlobParameters;
            Spot& spot = spots[assignment.spots[k][0]];
            spot.left = blobs.left;
            spot.top = blobs.top;
            std::copy_n(theta, kShape, spot.theta);
            std::copy_n(fit.error + k * kBlobParameters, kShape, spot.error);
            for (const int axis : {kX, kY}) spot.unresolved_error[axis] = miss_of(theta, axis);
            spot.background = fit.theta[kBackgroundAt] + blobs.known_background[k];
            spot.background_error = fit.error[kBackgroundAt];
            spot.p_value = fit.p_value;
            spot.iterations += int(fit.iterations);
        }
    }

    /// How far a blob's centre may be from what it stands for, apart from the noise.
    float miss_of(const float* blob, int axis) const {
        const float variance = blob[kVarianceX + axis];
        if (!context_.job.overlap.are_blurred)
            return kMissOfPath * (variance - least_variance(blob)) / std::sqrt(variance);
        // The learnt width holds the typical blur, so a blob that is narrower shows the optics' own width better.
        const float blur = std::max(variance - std::min(least_variance(blob), own_variance_), 0.0f);
        return is_one_molecule(blob) ? kMissOfPath * blur / std::sqrt(variance) : std::sqrt(blur);
    }

    bool is_one_molecule(const float* blob) const { return most_photons_ == 0 || blob[kPhotons] < most_photons_; }

    /// The centroid misses less than the blob does, and is noisier. The row takes the mean that weighs both by that.
    static void move_towards(const Centroid& centroid, Spot& spot) {
        for (const int axis : {kX, kY}) {
            // A shift that noise does not explain shows a path that is more lopsided than most.
            const float surprise = squared(centroid.shift[axis]) - centroid.variance[axis];
            const float miss = std::max(squared(spot.unresolved_error[axis]), surprise);
            const float own_noise = squared(spot.error[axis]);
            const float more_noise = std::max(centroid.variance[axis] - own_noise, kLeastMoreNoise * own_noise);
            const float weight = miss / (miss + more_noise);
            spot.theta[axis] += weight * centroid.shift[axis];
            spot.unresolved_error[axis] = std::sqrt(weight * more_noise + squared(kMissOfCentroid) * miss);
        }
    }

    const Context& context_;
    const float most_photons_;  // of one molecule; 0 if not known
    const float own_variance_;  // of a blob that is shaped like the PSF
    Groups groups_;
    std::vector<Group> blobs_;
    std::vector<Assignment> assignments_;  // one for each of those
};

}  // namespace

void fit_shapes(const Context& context, std::vector<Frame>& frames) {
    if (!std::holds_alternative<FixedGaussian>(context.psf)) return;
    ShapeFitter fitter(context);
    if (context.job.overlap.are_blurred) {
        fitter.fit_blurred(frames);
    } else {
        fitter.fit_still(frames);
    }
}

}  // namespace punctum
