// The pose of a ring among strays, and the corners that its blinks belong to.
#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <numbers>
#include <stdexcept>
#include <utility>

#include "particles/geometry.hpp"
#include "support/parallel.hpp"

namespace punctum::particles {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

// A shift of the centre, a lean of the axis towards two directions, and the two numbers that all rings share.
enum Parameter { kCentre = 0, kLean = 3, kOwn = 5, kRadius = 5, kSeparation = 6, kCount = 7 };
using Gradient = Eigen::Matrix<double, kCount, 1>;
using Information = Eigen::Matrix<double, kCount, kCount>;

double gaussian(double offset, double variance) {
    return std::exp(-0.5 * offset * offset / variance) / std::sqrt(kTurn * variance);
}

/// A blink's noise in the frame of its ring. The error along z bears on every direction if the ring leans.
struct Noise {
    double radial_variance;
    double coupling;        ///< the axial offset that goes with a unit of the radial one
    double axial_variance;  ///< given the radial offset
    double swelling;        ///< the mean radial offset, times the radius
};

Noise noise_of(const RingModel& model, const Blink& blink, const Vector& outward, const Vector& axis) {
    const double in_plane = blink.lateral_variance + model.radial_variance;
    if (model.is_flat) return {in_plane, 0, 0, in_plane / 2};
    const double excess = blink.axial_variance - blink.lateral_variance;
    const double out_z = outward.z();
    const double radial = in_plane + excess * out_z * out_z;
    const double coupling = excess * out_z * axis.z() / radial;
    const double axial =
        blink.lateral_variance + model.axial_variance + excess * axis.z() * axis.z() - coupling * coupling * radial;

    // Noise along the ring moves a blink outwards by its variance over twice the radius. It also changes the blink's
    // weights, which depend on its angle, in step with the noise along z. The weights are those of the inverse
    // covariance.
    const double along_z = axis.cross(outward).z();
    const double up_z = axis.z() - coupling * out_z;
    const double own_weight = 1 / radial + coupling * coupling / axial;
    const double z_weight = out_z * out_z / radial + up_z * up_z / axial;
    const double cross_weight = out_z / radial - coupling * up_z / axial;
    const double along_excess = excess * along_z * along_z;
    const double reweighting = excess * along_excess * (z_weight + cross_weight * cross_weight / own_weight);
    return {radial, coupling, axial, (in_plane + along_excess) / 2 - reweighting};
}

/// The likelihood of one particle in one pose, with its slopes.
class RingSums {
public:
    RingSums(const RingModel& model, const RingPose& pose)
        : model_(model), centre_(to_vector(pose.centre)), axis_(to_vector(pose.axis)) {
        const Vector across = std::abs(axis_.x()) < 0.9 ? Vector::UnitX() : Vector::UnitY();  // never along the axis
        first_ = (across - across.dot(axis_) * axis_).normalized();
        second_ = axis_.cross(first_);
        // The prior on the tilt, and a trace of one on the centre for particles that do not fix it.
        constexpr double kLooseness = 1e-6;
        information_.diagonal().head<kLean>().setConstant(kLooseness);
        information_.diagonal().segment<2>(kLean).setConstant(1 / model.tilt_variance);
        score_.segment<2>(kLean) << first_.z() * axis_.z(), second_.z() * axis_.z();
        score_ /= model.tilt_variance;
        log_ratio_ = -0.5 * (1 - axis_.z() * axis_.z()) / model.tilt_variance;
    }

    /// Leaves the angle to `angle_of`, since only the last pose needs it.
    RingBlink add(const Blink& blink) {
        const Vector offset = to_vector(blink.at) - centre_;
        const double along_first = offset.dot(first_);
        const double along_second = offset.dot(second_);
        RingBlink placed{};
        placed.distance = std::sqrt(along_first * along_first + along_second * along_second);
        placed.height = offset.dot(axis_);
        const double cosine = placed.distance > 0 ? along_first / placed.distance : 1;
        const double sine = placed.distance > 0 ? along_second / placed.distance : 0;
        const Vector outward = cosine * first_ + sine * second_;

        const auto [radial_variance, coupling, axial_variance, swelling] = noise_of(model_, blink, outward, axis_);
        const double radial = placed.distance - model_.radius - swelling / model_.radius;

        // The density of a blurred circle, with the Bessel function I0(x) taken as exp(x) / sqrt(1 + 2 pi x).
        const double length = std::sqrt(kTurn * (kTurn * model_.radius * placed.distance + radial_variance));
        const double on_ring = model_.blinks / length * gaussian(placed.distance - model_.radius, radial_variance);
        const int rings = model_.is_flat ? 1 : 2;
        double sides[2] = {0, 0}, axial[2] = {0, 0}, odds[2] = {on_ring / model_.strays, 0};
        if (!model_.is_flat) {
            const double strays = model_.strays * gaussian(placed.height, model_.stray_variance);
            for (int ring = 0; ring < rings; ++ring) {
                sides[ring] = ring - 0.5;
                axial[ring] = placed.height - sides[ring] * model_.separation;
                const double density = on_ring / rings * gaussian(axial[ring] - coupling * radial, axial_variance);
                odds[ring] = strays > 0 ? density / strays : 0;
            }
        }
        placed.odds = odds[0] + odds[1];
        placed.radial_square = radial * radial;
        multiply_ratio(1 + placed.odds);

        for (int ring = 0; ring < rings; ++ring) {
            constexpr double kNegligible = 1e-6;
            const double share = odds[ring] / (1 + placed.odds);
            if (!(share > kNegligible)) continue;
            // How the nearest point of the ring moves outwards and upwards with each parameter.
            const double height = sides[ring] * model_.separation;
            Gradient out, up;
            out << outward, height * cosine, height * sine, 1, 0;
            up << axis_, -model_.radius * cosine, -model_.radius * sine, 0, sides[ring];
            observe(out, radial, share / radial_variance);
            if (!model_.is_flat) observe(up - coupling * out, axial[ring] - coupling * radial, share / axial_variance);
            placed.axial_square += odds[ring] / placed.odds * axial[ring] * axial[ring];
        }
        return placed;
    }

    double angle_of(const Blink& blink) const {
        const Vector offset = to_vector(blink.at) - centre_;
        return std::atan2(offset.dot(second_), offset.dot(first_));
    }

    /// Moves the pose by one step of Gauss and Newton, unless it has settled. Writes the evidence in any case.
    bool step(RingPose& pose, RingEvidence& evidence) const {
        using Own = Eigen::Matrix<double, kOwn, kOwn>;
        const Own covariance = Own(information_.topLeftCorner<kOwn, kOwn>()).llt().solve(Own::Identity());
        const Eigen::Matrix<double, kOwn, 1> move = covariance * score_.head<kOwn>();
        evidence.log_ratio = log_ratio_ + std::log(ratio_);
        evidence.tilt_variance = covariance.diagonal().segment<2>(kLean).mean();
        for (const int shared : {kRadius, kSeparation}) {
            const Eigen::Matrix<double, kOwn, 1> link = information_.col(shared).head<kOwn>();
            evidence.score[shared - kOwn] = score_[shared] - link.dot(move);
            evidence.information[shared - kOwn] = information_(shared, shared) - link.dot(covariance * link);
        }
        constexpr double kSettled = 1e-3;  // twice the gain in log-likelihood
        if (!(move.dot(score_.head<kOwn>()) > kSettled)) return false;
        // The linear model holds for a small part of the radius only.
        const double length = std::max(move.head<kLean>().norm() / model_.radius, move.segment<2>(kLean).norm());
        constexpr double kLongest = 0.3;
        const double trust = std::min(1.0, kLongest / length);
        pose.centre = to_triple(centre_ + trust * move.head<kLean>());
        pose.axis = to_triple((axis_ + trust * (move[kLean] * first_ + move[kLean + 1] * second_)).normalized());
        return true;
    }

private:
    /// A logarithm for each blink would take a sixth of the time.
    void multiply_ratio(double factor) {
        constexpr double kLargest = 1e100;
        if (ratio_ > kLargest || factor > kLargest) log_ratio_ += std::log(std::exchange(ratio_, 1));
        ratio_ *= factor;
    }

    void observe(const Gradient& gradient, double residual, double weight) {
        score_ += weight * residual * gradient;
        for (int column = 0; column < kCount; ++column) {
            const bool has_effect = gradient[column] != 0;  // in a plane, most have none
            if (has_effect) information_.col(column) += weight * gradient[column] * gradient;
        }
    }

    const RingModel& model_;
    Vector centre_, axis_, first_, second_;
    double log_ratio_;
    double ratio_ = 1;  // a further factor
    Gradient score_ = Gradient::Zero();
    Information information_ = Information::Zero();
};

/// The successive corners from which a blink may have come. Lengths are in spacings, from the ring's corner 0.
class NearCorners {
public:
    NearCorners(double place, double lobe, double variance, int corners) : corners_(corners) {
        constexpr double kFar = 5;         // sds, beyond which the density is nothing
        constexpr double kFurthest = 1e9;  // of a place, so that an int holds it
        const double reach = std::min(lobe + kFar * std::sqrt(variance), corners / 2.0);
        if (!(std::abs(place) < kFurthest && reach >= 0)) return;
        const int first = round_down(place - reach) + 1;
        count = std::min(round_down(place + reach) + 1 - first, corners);
        first_offset = place - first;
        first_ = first % corners;
        first_ += first_ < 0 ? corners : 0;
    }

    int corner(int k) const { return first_ + k < corners_ ? first_ + k : first_ + k - corners_; }

    int count = 0;
    double first_offset = 0;  ///< of the blink from the first of them

private:
    static int round_down(double value) { return int(value) - (value < int(value)); }

    int corners_;
    int first_ = 0;
};

}  // namespace

void fit_ring_poses(const RingModel& model, std::span<const Blink> blinks, Groups groups, int steps,
                    const Execution& execution, std::span<RingPose> poses, std::span<RingEvidence> evidence,
                    std::span<RingBlink> placed) {
    groups.check(blinks.size());
    groups.check(placed.size());
    if (std::ssize(poses) != groups.size() || std::ssize(evidence) != groups.size()) {
        throw std::invalid_argument("each particle needs one pose");
    }
    constexpr int kParticlesPerTask = 16;
    parallel_for(groups.size(), kParticlesPerTask, execution, [&](Range range) {
        for (auto i = range.begin; i < range.end; ++i) {
            for (int step = 0;; ++step) {
                RingSums sums(model, poses[i]);
                for (auto j = groups.starts[i]; j < groups.starts[i + 1]; ++j) placed[j] = sums.add(blinks[j]);
                RingPose next = poses[i];
                if (!sums.step(next, evidence[i]) || step >= steps) break;
                poses[i] = next;
            }
            const RingSums last(model, poses[i]);
            for (auto j = groups.starts[i]; j < groups.starts[i + 1]; ++j) placed[j].angle = last.angle_of(blinks[j]);
        }
    });
}

void sample_corners(std::span<const ArcBlink> blinks, Groups groups, int corners, double lobe,
                    std::span<const double> phases, std::span<const double> gains, std::span<const double> uniform,
                    std::span<int> labels) {
    for (const std::size_t size : {blinks.size(), uniform.size(), labels.size()}) groups.check(size);
    const auto is_sound = [&](int label) { return label >= -1 && label < corners; };
    if (corners < 1 || gains.empty() || std::ssize(phases) != groups.size() || !std::ranges::all_of(labels, is_sound)) {
        throw std::invalid_argument("each particle needs a phase, and each blink a corner or -1");
    }
    std::vector<int> counts(corners + 1);  // the strays come first
    std::vector<double> running(corners + 1);
    for (std::ptrdiff_t i = 0; i < groups.size(); ++i) {
        std::ranges::fill(counts, 0);
        for (const int label : groups.of(i, labels)) ++counts[label + 1];
        for (auto j = groups.starts[i]; j < groups.starts[i + 1]; ++j) {
            const ArcBlink& blink = blinks[j];
            --counts[labels[j] + 1];
            const NearCorners near(blink.place - phases[i], lobe, blink.variance, corners);
            const double scale = blink.odds / (2 * std::sqrt(kTurn * blink.variance));
            const double sharpness = -0.5 / blink.variance;
            running[0] = 1;
            for (int k = 0; k < near.count; ++k) {
                const double offset = near.first_offset - k;
                const double gain = gains[std::min<std::size_t>(counts[near.corner(k) + 1], gains.size() - 1)];
                const auto density = [&](double miss) { return std::exp(float(sharpness * miss * miss)); };
                running[k + 1] = running[k] + scale * gain * (density(offset - lobe) + density(offset + lobe));
            }
            const double threshold = uniform[j] * running[near.count];
            int passed = 0;
            for (int k = 0; k < near.count; ++k) passed += running[k] <= threshold;
            labels[j] = passed ? near.corner(passed - 1) : -1;
            ++counts[labels[j] + 1];
        }
    }
}

}  // namespace punctum::particles
