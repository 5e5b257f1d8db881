// Groups of close spots, each fitted together in one box with all others held fixed.
#pragma once

#include "kernels/crowd.hpp"
#include "localize/boxes.hpp"
#include "localize/grid.hpp"

namespace punctum {

/// The spots that are fitted together in one box.
struct Group {
    static constexpr int kMaxSize = 4;

    Frame* frame;
    std::int32_t top, left;  ///< the corner of its box
    Box box;
    int size;
    int members[kMaxSize];  ///< indices of the frame's spots
    CrowdFit fit;
    /// The known background under each member at the last fit. The fit's own, flat background comes on top.
    float known_background[kMaxSize]{};
    bool is_fitted = false;  ///< until then, the fit has no background

    Place place() const { return {frame->index, top, left}; }
    Spot& spot(int k) const { return frame->spots[members[k]]; }
};

/// Forms groups and fits them.
class Groups {
public:
    explicit Groups(const Context& context);

    int max_size() const { return max_size_; }
    const Crowd& single() const { return single_; }

    /// Makes active the spots whose box is lit by an active spot or, with `from_all`, by any other.
    void activate_neighbours(Frame& frame, bool from_all);

    /// Adds groups that hold each of the frame's active spots, with the closest of its neighbours.
    void form(Frame& frame, std::vector<Group>& groups);

    /// Holds member k of a group fixed from now on.
    void freeze(Group& group, int k);

    /// What a fit is for. A trial only decides whether an emitter is added, which takes less precision.
    enum class Purpose { estimate, trial, blob_estimate, blob_trial };

    /// Fits each group from its `fit.theta`.
    void fit(std::vector<Group>& groups, Purpose purpose);

    /// Forgets the fixed emitters of all groups.
    void clear() { fixed_.clear(); }

private:
    /// Two spots that are close enough to belong in one group.
    struct Link {
        float squared_distance;
        int first, second;
        auto operator<=>(const Link&) const = default;
    };

    Extent extent_of(const Spot& spot) const;
    float separation(const Spot& a, const Spot& b) const;
    bool can_merge(const Group& a, const Group& b) const;
    void set_box_and_start(Group& group) const;
    CrowdFit start_of(const Group& group, std::ptrdiff_t box) const;
    void finish(Group& group, const CrowdFit& fit, std::ptrdiff_t box) const;
    void fix_neighbours(Group& group);
    void fit_alike(std::span<Group* const> groups, Purpose purpose);
    void add_fixed(const Group& group, const Spot& spot);

    const Context& context_;
    const int parameters_per_emitter_;
    const int max_size_;
    const int reach_;
    const int margin_;      // how much further a group's box reaches than a single spot's
    const bool is_spline_;  // its boxes are cut to the extents of their members
    Boxes boxes_;
    const Crowd single_;
    Grid grid_;
    std::vector<CrowdFit> fits_;
    std::vector<float> fixed_;  // the parameters of the emitters that are held fixed, group after group
};

}  // namespace punctum
