// The pose of a ring among strays, and the corners that its blinks belong to.
#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <numbers>
#include <stdexcept>
#include <utility>

#include "kernels/particles.hpp"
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

/// Draws the corners of one ring's blinks, a block at a time. Lengths are in spacings.
class CornerSampler {
public:
    CornerSampler(int corners, double lobe, std::span<const double> gains)
        : corners_(corners),
          lobe_(lobe),
          gains_(gains),
          counts_(corners + 1),
          running_(corners + 1),
          odds_(std::size_t(corners) * ArcBlock::kRoom) {}

    void sweep(std::span<const ArcBlink> blinks, double phase, std::span<const double> uniform, std::span<int> labels) {
        std::ranges::fill(counts_, 0);
        for (const int label : labels) ++counts_[label + 1];
        for (std::size_t begin = 0; begin < blinks.size(); begin += ArcBlock::kRoom) {
            weigh(blinks.subspan(begin, std::min<std::size_t>(ArcBlock::kRoom, blinks.size() - begin)), phase);
            for (int i = 0; i < block_.size; ++i) {
                int& label = labels[begin + i];
                --counts_[label + 1];
                label = draw(i, uniform[begin + i]);
                ++counts_[label + 1];
            }
        }
    }

private:
    /// Each blink may have come from as many of its nearest corners as the least precise one may.
    void weigh(std::span<const ArcBlink> blinks, double phase) {
        constexpr double kFar = 5;         // sds, beyond which the density is nothing
        constexpr double kFurthest = 1e6;  // turns of a place, so that the corners' numbers stay exact
        double widest = 0;
        for (const ArcBlink& blink : blinks) widest = std::max(widest, blink.variance);
        const double span = 2 * (std::abs(lobe_) + kFar * std::sqrt(widest));
        near_ = span < corners_ ? int(span) + 1 : corners_;
        block_.size = int(blinks.size());
        for (int i = 0; i < block_.size; ++i) {
            const double turns = (blinks[i].place - phase + 1 - near_ / 2.0) * (1.0 / corners_);
            const bool is_sound = std::abs(turns) < kFurthest;
            const double positive = is_sound ? turns + kFurthest : 0;
            const double within = (positive - int(positive)) * corners_;
            first_[i] = int(within);
            block_.offset[i] = float(within - first_[i] + near_ / 2.0 - 1);
            block_.variance[i] = float(blinks[i].variance);
            block_.odds[i] = is_sound ? float(std::min(blinks[i].odds, kHighestOdds)) : 0;
        }
        with_simd([&](auto simd) { corner_odds_kernel<simd>(block_, near_, float(lobe_), odds_.data()); });
    }

    int draw(int blink, double uniform) {
        const auto corner = [&](int k) { return first_[blink] + k - (first_[blink] + k >= corners_) * corners_; };
        double total = 1;  // a stray's odds
        for (int k = 0; k < near_; ++k) {
            running_[k] = total;
            const double gain = gains_[std::min<std::size_t>(counts_[corner(k) + 1], gains_.size() - 1)];
            total += gain * odds_[k * ArcBlock::kRoom + blink];
        }
        int passed = 0;
        for (int k = 0; k < near_; ++k) passed += running_[k] <= uniform * total;
        return passed ? corner(passed - 1) : -1;
    }

    static constexpr double kHighestOdds = 1e30;  // a float holds them

    int corners_;
    double lobe_;
    std::span<const double> gains_;
    std::vector<int> counts_;  // the strays come first
    std::vector<double> running_;
    std::vector<float> odds_;
    ArcBlock block_{};
    int near_ = 0;
    int first_[ArcBlock::kRoom];  // of each blink's near corners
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
    CornerSampler sampler(corners, lobe, gains);
    for (std::ptrdiff_t i = 0; i < groups.size(); ++i) {
        sampler.sweep(groups.of(i, blinks), phases[i], groups.of(i, uniform), groups.of(i, labels));
    }
}

}  // namespace punctum::particles
