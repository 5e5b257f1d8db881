// The pose in which a particle fits a reference best: every turn and shift on a coarse map, then climbs on a fine one.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <optional>
#include <stdexcept>

#include "particles/score_map.hpp"
#include "support/parallel.hpp"

namespace punctum::particles {
namespace {

struct Candidate {
    Matrix rotation;
    Vector shift;
    double score = 0;
};

void keep_best(std::vector<Candidate>& candidates, std::size_t count) {
    count = std::min(count, candidates.size());
    std::ranges::partial_sort(candidates, candidates.begin() + count, std::greater{}, &Candidate::score);
    candidates.resize(count);
}

/// Moves a particle uphill as a rigid body, on which the map's gradient pulls at each blob.
class Climber {
public:
    explicit Climber(std::span<const Blob> blobs) : blobs_(blobs) {
        for (const Blob& blob : blobs) {
            const Vector at = to_vector(blob.at);
            weight_ += blob.weight;
            inertia_ += blob.weight * (at.squaredNorm() * Matrix::Identity() - at * at.transpose());
        }
    }

    Candidate climb(const ScoreMap& map, Candidate pose, int steps) const {
        constexpr double kLonger = 1.3, kShorter = 0.3;  // the stride after a step that gained, and one that did not
        constexpr double kSettled = 1e-4;                // of the blur's variance: a step of a hundredth of its sd
        const double variance = map.blur() * map.blur();
        // A blob has a size, so that even a particle of one blob resists turning.
        const Matrix turnability = (inertia_ + weight_ * variance * Matrix::Identity()).inverse();
        Pull pull = pull_on(map, pose);
        double stride = variance;  // Newton's step for a Gaussian of this variance
        for (int step = 0; step < steps; ++step) {
            const Vector shift = stride / weight_ * pull.force;
            const Vector turn = stride * (turnability * (pose.rotation.transpose() * pull.torque));
            if (!(shift.squaredNorm() + turn.dot(inertia_ * turn) / weight_ > kSettled * variance)) break;
            const Eigen::Quaterniond small(1, turn.x() / 2, turn.y() / 2, turn.z() / 2);
            Candidate next{pose.rotation * small.normalized().toRotationMatrix(), pose.shift + shift};
            const Pull next_pull = pull_on(map, next);
            if (next.score > pose.score) {
                pose = next;
                pull = next_pull;
                stride *= kLonger;
            } else {
                stride *= kShorter;
            }
        }
        return pose;
    }

private:
    struct Pull {
        Vector force = Vector::Zero(), torque = Vector::Zero();
    };

    /// Also sets the pose's score.
    Pull pull_on(const ScoreMap& map, Candidate& pose) const {
        Pull pull;
        pose.score = 0;
        for (const Blob& blob : blobs_) {
            const Vector arm = pose.rotation * to_vector(blob.at);
            Vector gradient;
            pose.score += blob.weight * map.at(arm + pose.shift, gradient);
            pull.force += blob.weight * gradient;
            pull.torque += blob.weight * arm.cross(gradient);
        }
        return pull;
    }

    std::span<const Blob> blobs_;
    double weight_ = 0;
    Matrix inertia_ = Matrix::Zero();
};

/// Scores a block of shifts at once, in 16-bit integers, of which a processor adds eight or more at a time.
class ShiftSearch {
public:
    explicit ShiftSearch(const Reference& reference)
        : map_(reference, reference.coarse_blur, reference.coarse_blur),
          margin_(reference.is_flat ? kFlatShifts : kSolidShifts),
          side_(map_.side() + 2 * margin_),
          levels_(std::size_t(side_) * side_ * (reference.is_flat ? 1 : side_)) {
        const float highest = std::ranges::max(map_.values());
        if (!(highest > 0 && std::isfinite(highest))) return;
        const float* value = map_.values().data();
        for (int z = 0; z < map_.depth(); ++z) {
            for (int y = 0; y < map_.side(); ++y) {
                const int plane = reference.is_flat ? 0 : z + margin_;
                std::int16_t* row = &levels_[(std::size_t(plane) * side_ + y + margin_) * side_ + margin_];
                for (int x = 0; x < map_.side(); ++x) row[x] = std::int16_t(kTopLevel * *value++ / highest + 0.5f);
            }
        }
    }

    const ScoreMap& map() const { return map_; }

    /// Each turn with its best shift.
    std::vector<Candidate> best_shifts(std::span<const Blob> blobs, std::span<const Rotation> turns) const {
        const std::vector<Blob> heaviest = heaviest_of(blobs);
        std::vector<Candidate> found;
        found.reserve(turns.size());
        for (const Rotation& turn : turns) {
            const Matrix rotation(turn.data());
            found.push_back(map_.is_flat() ? best_shift<kFlatShifts, 1>(heaviest, rotation)
                                           : best_shift<kSolidShifts, kSolidShifts>(heaviest, rotation));
        }
        return found;
    }

private:
    // Along each axis. They span the error of a centroid when a third of the sites are labelled.
    static constexpr int kFlatShifts = 24, kSolidShifts = 8;
    static constexpr int kLanes = 8;
    static constexpr int kMostBlobs = 24;  // more add little to the choice of a few poses
    static constexpr int kTopLevel = 63, kTopWeight = 10;
    static_assert(kMostBlobs * kTopLevel * kTopWeight <= INT16_MAX);

    /// The levels that one blob meets under all shifts, and its weight.
    struct Term {
        const std::int16_t* block;
        std::int16_t weight;
    };

    /// The blobs that count most, with whole numbers as weights.
    static std::vector<Blob> heaviest_of(std::span<const Blob> blobs) {
        std::vector<Blob> heaviest(blobs.begin(), blobs.end());
        std::ranges::stable_sort(heaviest, std::greater{}, &Blob::weight);
        heaviest.resize(std::min<std::size_t>(heaviest.size(), kMostBlobs));
        const double top = heaviest.front().weight;
        for (Blob& blob : heaviest) blob.weight = std::round(kTopWeight * blob.weight / top);
        return heaviest;
    }

    template <int Width, int Depth>
    Candidate best_shift(std::span<const Blob> blobs, const Matrix& rotation) const {
        Term terms[kMostBlobs];
        int count = 0;
        for (const Blob& blob : blobs) {
            Vector corner = (rotation * to_vector(blob.at) * (1 / map_.cell())).array() + (side_ / 2 - Width / 2 + 0.5);
            if (Depth == 1) corner.z() = 0;
            if (!((corner.array() >= 0).all() && (corner.array() < side_ - Width).all())) continue;
            const int index = (int(corner.z()) * side_ + int(corner.y())) * side_ + int(corner.x());
            terms[count++] = {&levels_[index], std::int16_t(blob.weight)};
        }

        constexpr int kShifts = Depth * Width * Width;
        std::int16_t sums[kShifts];
        for (int z = 0; z < Depth; ++z) {
            for (int y = 0; y < Width; y += kLanes) {
                for (int x = 0; x < Width; x += kLanes) {
                    sum_square(std::span(terms, count), (z * side_ + y) * side_ + x, sums + (z * Width + y) * Width + x,
                               Width);
                }
            }
        }
        std::int16_t best = 0;
        for (const std::int16_t sum : sums) best = std::max(best, sum);
        const int index = int(std::find(sums, sums + kShifts, best) - sums);
        const Vector steps(index % Width - Width / 2, index / Width % Width - Width / 2,
                           index / (Width * Width) - Depth / 2);
        return {rotation, steps * map_.cell(), double(best)};
    }

    /// The scores of a square of shifts, which is small enough to be summed in registers.
    void sum_square(std::span<const Term> terms, int offset, std::int16_t* sums, int stride) const {
        using Lanes = std::int16_t __attribute__((vector_size(2 * kLanes)));
        Lanes rows[kLanes]{};
        for (const Term& term : terms) {
            for (int y = 0; y < kLanes; ++y) {
                Lanes levels;
                std::memcpy(&levels, term.block + offset + y * side_, sizeof(levels));
                rows[y] += term.weight * levels;
            }
        }
        for (int y = 0; y < kLanes; ++y) std::memcpy(sums + y * stride, &rows[y], sizeof(Lanes));
    }

    ScoreMap map_;
    int margin_, side_;
    std::vector<std::int16_t> levels_;
};

/// The few poses that are worth a climb on the fine map.
std::vector<Candidate> promising(const ShiftSearch& search, const Climber& climber, std::span<const Blob> blobs,
                                 std::span<const Rotation> turns) {
    // The right turn is nearly always among the best few percent, and after a short climb among the best few.
    const std::size_t climbed = search.map().is_flat() ? 8 : 32;
    constexpr int kCoarseSteps = 6, kKept = 6;
    std::vector<Candidate> candidates = search.best_shifts(blobs, turns);
    keep_best(candidates, climbed);
    for (Candidate& candidate : candidates) candidate = climber.climb(search.map(), candidate, kCoarseSteps);
    keep_best(candidates, kKept);
    return candidates;
}

}  // namespace

void align(const Reference& reference, std::span<const Blob> blobs, Groups groups, std::span<const Rotation> turns,
           const Execution& execution, std::span<Pose> poses, std::span<double> scores) {
    groups.check(blobs.size());
    if (std::ssize(poses) != groups.size() || std::ssize(scores) != groups.size()) {
        throw std::invalid_argument("each particle needs one pose and one score");
    }
    if (!std::ranges::all_of(blobs, [](const Blob& blob) { return blob.weight > 0 && std::isfinite(blob.weight); })) {
        throw std::invalid_argument("the weights of blobs must be positive");
    }
    // Finer cells cost little in a plane, and eight times as much for each halving in space.
    const ScoreMap fine(reference, reference.blur, reference.blur / (reference.is_flat ? 2 : 1.25));
    std::optional<ShiftSearch> search;
    if (!turns.empty()) search.emplace(reference);

    constexpr int kFineSteps = 20, kParticlesPerTask = 4;
    parallel_for(groups.size(), kParticlesPerTask, execution, [&](Range range) {
        for (auto i = range.begin; i < range.end; ++i) {
            const std::span<const Blob> own = groups.of(i, blobs);
            const Climber climber(own);
            Candidate best =
                climber.climb(fine, {Matrix(poses[i].rotation.data()), to_vector(poses[i].shift)}, kFineSteps);
            if (search && !own.empty()) {
                for (const Candidate& start : promising(*search, climber, own, turns)) {
                    const Candidate top = climber.climb(fine, start, kFineSteps);
                    if (top.score > best.score) best = top;
                }
            }
            std::copy_n(best.rotation.data(), poses[i].rotation.size(), poses[i].rotation.begin());
            poses[i].shift = to_triple(best.shift);
            scores[i] = best.score;
        }
    });
}

}  // namespace punctum::particles
