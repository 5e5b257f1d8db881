// Groups of close spots, each fitted together in one box with all others held fixed.
#pragma once

#include "kernels/crowd.hpp"
#include "localize/boxes.hpp"
#include "localize/grid.hpp"

namespace punctum {

struct Group {
    static constexpr int kMaxSize = 4;

    Frame* frame;
    std::int32_t top, left;  ///< of its box
    int size;
    int members[kMaxSize];  ///< indices of the frame's spots
    CrowdFit fit;

    Place place() const { return {frame->index, top, left}; }
    Spot& spot(int k) const { return frame->spots[members[k]]; }
};

class Groups {
public:
    explicit Groups(const Setting& setting);

    int max_size() const { return max_size_; }
    Box box() const { return boxes_.box(); }
    const Crowd& single() const { return single_; }

    /// Makes active the spots whose box is lit by an active spot or, with `all`, by any other.
    void wake(Frame& frame, bool all);

    /// Adds groups that hold each of the frame's active spots, with the closest of its neighbours.
    void form(Frame& frame, std::vector<Group>& groups);

    /// Holds member k of a group fixed from now on.
    void freeze(Group& group, int k);

    /// Fits each group from its `fit.theta`, as emitters or as a blob.
    void fit(std::vector<Group>& groups, bool as_blob = false);

    /// Forgets the fixed emitters of all groups.
    void clear() { known_.clear(); }

private:
    void add_group(Frame& frame, Group group, std::vector<Group>& groups);
    void add_known(const Group& group, const Spot& spot);

    const Setting& setting_;
    const int each_, max_size_, reach_, margin_;
    const float contact_, link_;
    Boxes boxes_;
    const Crowd single_;
    Grid grid_;
    std::vector<float> known_;
};

}  // namespace punctum
