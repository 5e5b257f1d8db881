// Particles: finding them in a sparse image, aligning them, and fitting rings. Lengths are in any one unit.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "punctum/stack.hpp"  // Execution

namespace punctum::particles {

using Triple = std::array<double, 3>;
using Rotation = std::array<double, 9>;  ///< row by row

/// Moves a point p to rotation * p + shift.
struct Pose {
    Rotation rotation;
    Triple shift;
};

/// Items that are sorted by particle: those of particle i run from starts[i] to starts[i + 1].
struct Groups {
    std::span<const std::int64_t> starts;

    std::ptrdiff_t size() const { return std::ssize(starts) - 1; }
    /// Refuses starts that do not rise from 0 to this number of items.
    void check(std::size_t items) const;
    template <class T>
    std::span<T> of(std::ptrdiff_t particle, std::span<T> items) const {
        return items.subspan(starts[particle], starts[particle + 1] - starts[particle]);
    }
};

// ---- Finding

/// The pixels of an image that are not zero. A key is row * kRow + column, and the keys rise.
struct SparseImage {
    static constexpr std::int64_t kRow = std::int64_t(1) << 31;
    std::span<const std::int64_t> keys;
    std::span<const double> values;
};

/// A square of 2 * reach + 1 pixels a side, row by row, around the pixel to which it is applied.
template <class T>
struct Stamp {
    std::span<const T> values;
    int reach;

    int side() const { return 2 * reach + 1; }
};

struct Peak {
    std::int64_t key;
    double height;
};

/// The local maxima above `least` of the image filtered with a kernel that a half turn leaves unchanged.
std::vector<Peak> filtered_peaks(const SparseImage& image, Stamp<double> kernel, double least,
                                 const Execution& execution);

/// Adds up the image in zones around each centre. `zones` gives each pixel's zone, or -1, and `sums` has a row of
/// `count` zeros for each centre.
void sum_zones(const SparseImage& image, std::span<const std::int64_t> centres, Stamp<int> zones, int count,
               const Execution& execution, std::span<double> sums);

using Place = std::array<double, 2>;

/// The two discs that hold a place and whose centres are nearest to it. -1 stands for none.
struct HoldingDiscs {
    int nearest, next;
};

/// Writes the discs of each place. The time grows with how many discs overlap.
void find_discs(std::span<const Place> centres, double radius, std::span<const Place> places,
                std::span<HoldingDiscs> found);

// ---- Aligning

/// A place at which a particle blinked, and how much it counts. In a plane z is 0.
struct Blob {
    Triple at;
    double weight;
};

/// Labels each point with its blob, counted from 0 in each particle. The point with the most neighbours within a
/// distance of 1 takes those around their mean, then the next one takes its own, and so on.
void gather_blobs(std::span<const Triple> points, Groups groups, const Execution& execution, std::span<int> labels);

/// What particles are aligned to: the density of some blobs around the origin.
struct Reference {
    std::span<const Blob> blobs;
    bool is_flat;
    double radius;       ///< blobs further out along any axis are ignored
    double blur;         ///< the sd of the Gaussian that stands for a blob
    double coarse_blur;  ///< the same for the search over all turns and shifts, and the step of its shifts
    double floor;        ///< the density of strays, as a share of all the blobs' weight per area or volume
};

/// Moves each pose to where its particle scores best, and writes that score: the sum over its blobs of
/// weight * log(1 + density / floor). It climbs from the given pose, and from the best of `turns` with any shift.
/// A particle's blobs must lie around its own origin.
void align(const Reference& reference, std::span<const Blob> blobs, Groups groups, std::span<const Rotation> turns,
           const Execution& execution, std::span<Pose> poses, std::span<double> scores);

// ---- Rings

struct Blink {
    Triple at;
    double lateral_variance, axial_variance;
};

/// What all rings share. In space there are two, which are `separation` apart along their axis.
struct RingModel {
    bool is_flat;
    double radius, separation;
    double radial_variance, axial_variance;  ///< beyond the blinks' own
    double tilt_variance;                    ///< of the axis about z, in each direction, in rad²
    double blinks;                           ///< on the rings of one particle
    double strays;                           ///< per area
    double stray_variance;                   ///< of their heights
};

struct RingPose {
    Triple centre, axis;
};

/// How a particle's blinks bear on the shared radius and separation, once its own pose is fitted.
struct RingEvidence {
    double log_ratio;  ///< of the likelihood, to that of strays alone
    std::array<double, 2> score, information;
    double tilt_variance;  ///< what remains unknown of the axis, in each direction
};

/// A blink in the frame of its ring.
struct RingBlink {
    double distance, angle, height;
    double odds;                         ///< that it belongs to the rings, and is no stray
    double radial_square, axial_square;  ///< the expected squares of its offsets from its ring
};

/// Improves each pose by at most `steps` steps of expectation and maximization.
void fit_ring_poses(const RingModel& model, std::span<const Blink> blinks, Groups groups, int steps,
                    const Execution& execution, std::span<RingPose> poses, std::span<RingEvidence> evidence,
                    std::span<RingBlink> placed);

/// A blink along its ring, in units of the corners' spacing.
struct ArcBlink {
    double place, variance;
    double odds;  ///< of belonging to a corner of one blink if that were spread over one spacing, against a stray
};

/// One sweep of Gibbs sampling: draws each blink's corner, or -1 for a stray, given those of the others.
/// Corner c of a particle lies at its phase + c, and is two Gaussians at `lobe` on either side of that.
/// `gains[n]` is (n + 1) P(n + 1) / P(n), for the prior P of a corner's
/// blinks; its last value serves for all larger n. `uniform` holds a random number in [0, 1) for each blink.
void sample_corners(std::span<const ArcBlink> blinks, Groups groups, int corners, double lobe,
                    std::span<const double> phases, std::span<const double> gains, std::span<const double> uniform,
                    std::span<int> labels);

}  // namespace punctum::particles
