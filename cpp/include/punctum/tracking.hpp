// Linking molecules that move, and the likelihood of their jumps. Lengths are in any one unit, and times in frames.
#pragma once

#include "punctum/neighbours.hpp"
#include "punctum/stack.hpp"

namespace punctum {

/// For each point, the share of all points that lies in one cell near it. A point is a pair of whole numbers, which
/// name its cell. Cells are pooled into boxes, which are halved for as long as they hold more than `pooled` points.
std::vector<double> local_shares(std::span<const std::int64_t> columns, std::span<const std::int64_t> rows, int pooled);

/// How the points are spread along z. Only a range of z is in view, and jumps are seen only if they end there.
class DepthProfile {
public:
    /// Where a Gaussian jump from one slice ends: the mean share of the points per length of z there.
    struct Landing {
        float density;
        float log_slope;  ///< of that density, by the variance of the motion
    };

    DepthProfile() = default;
    DepthProfile(std::vector<double> depths, std::vector<double> errors);

    /// The slice of one of the depths.
    int slice_of(double depth) const;
    /// A landing for each slice, given the variance that the motion adds to a jump.
    std::vector<Landing> landings(double motion) const;

private:
    struct Slice {
        double middle, top;
        double variance;  // of its depths, and of a typical error
    };
    std::vector<Slice> slices_;
};

/// One Gaussian in the mixture of the jumps. Its variances are those of the motion along one axis, without errors.
struct JumpKind {
    int lag;
    double share;  ///< of all points, the share that goes on by such a jump
    double lateral, axial;
};

/// What the candidates tell of one kind of jump. Each counts by r, the probability that it is a link of this kind.
struct JumpTally {
    double links = 0;     ///< the sum of r
    double squares = 0;   ///< the sum of r^2
    double evidence = 0;  ///< the sum of -log(1 - r), by which the log likelihood would fall without these links
    double lateral_score = 0, lateral_information = 0;  ///< of the log likelihood, by the variance
    double axial_score = 0, axial_information = 0;
};

/// Where candidates for links are sought.
struct LinkSearch {
    std::vector<double> reaches;  ///< in the plane, for each lag from 1
    double most_strangers;        ///< in a crowd, the reach shrinks until it holds so many points of a frame
    double least_odds = 0;        ///< candidates with lower odds are left out
};

/// Each has an entry for each row. Tracks are numbered in the order in which they begin.
struct Tracks {
    std::vector<int> track;           ///< -1 for a row without a frame or a position
    std::vector<int> previous;        ///< the track's row before; -1 for its first
    std::vector<double> probability;  ///< of the link from there; NaN for its first
};

struct JumpBlock;

/// The candidates for links between points, whose layers are their frames, and the probability of each.
class TrackLinker {
public:
    /// The points need errors along all their axes. `density` is that of the points around each, per area and frame.
    TrackLinker(const Points& points, const double* density, const LinkSearch& search, std::vector<JumpKind> kinds,
                const Execution& execution = {});

    /// Takes other shares and variances for the same candidates.
    void reweigh(std::vector<JumpKind> kinds);
    /// Brings the probabilities closer to those that the odds imply, by belief propagation.
    void propagate(int sweeps, const Execution& execution = {});

    /// The log of the sum, over all sets of links, of the product of their odds, in Bethe's approximation.
    double log_total_odds() const;
    /// A tally for each kind, over the candidates whose earlier row `is_counted`.
    std::vector<JumpTally> tally(std::span<const bool> is_counted) const;
    /// The tracks of the links that are more likely than not.
    Tracks likeliest() const;
    /// The tracks of one set of links, drawn at random by its probability.
    Tracks drawn(std::uint64_t seed, const Execution& execution = {}) const;

    struct Candidate {
        int earlier, later;  ///< places
        float odds;
        float forward, backward;  ///< the odds, lowered by the rivals at the earlier and at the later point
    };

private:
    struct Spot {
        double position[3];
        float variance[3];
        float density;
        int slice;
        int row;
        std::int64_t frame;
    };

    void set_kinds(std::vector<JumpKind> kinds);
    void find_candidates(const Neighbours& neighbours, const LinkSearch& search, const Execution& execution);
    void fill(JumpBlock& block, std::span<const Candidate> candidates) const;
    void weigh(std::span<Candidate> candidates) const;
    bool pass_messages(Candidate& candidate);
    double probability(const Candidate& candidate) const { return candidate.backward / onward_[candidate.earlier]; }
    std::vector<int> likeliest_links() const;
    Tracks number_tracks(const std::vector<int>& links) const;

    std::ptrdiff_t rows_;
    bool has_depth_;
    DepthProfile profile_;
    std::vector<JumpKind> kinds_;
    std::vector<std::vector<DepthProfile::Landing>> landings_;  // by kind and slice
    double ending_ = 1;                                         // the chance that a point is its track's last
    std::vector<Spot> spots_;                                   // by place
    std::vector<Candidate> candidates_;                         // in the order of their later points
    std::vector<double> onward_;  // for each place, 1 + the sum of `backward` over the candidates that leave it
    std::vector<double> inward_;  // the same, of `forward` over those that arrive
};

/// How a camera sees free diffusion.
struct JumpModel {
    double blur;           ///< the exposure, in frames, over 6
    double coherence = 1;  ///< the chance that two jumps in a row are both real, and so share the blur between them
    /// By these the variances of the points' errors are multiplied.
    double lateral_factor = 1, axial_factor = 1;
};

/// The log likelihood of a run of jumps, and its slopes and information by the spread and by the two factors.
struct JumpLikelihood {
    double value;
    double score[3];
    double information[3][3];
};

/// The likelihood of the jumps from row `first` to row `last`, whose layers are their frames and must rise.
/// `spread` is 2 D t, the variance that the motion adds along one axis in a frame.
JumpLikelihood jump_likelihood(const Points& points, std::ptrdiff_t first, std::ptrdiff_t last, double spread,
                               const JumpModel& model);

}  // namespace punctum
