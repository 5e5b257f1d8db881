// The density of points around each one, from boxes that are smaller where there are more.
#include <stdexcept>

#include "punctum/tracking.hpp"

namespace punctum {
namespace {

constexpr std::int64_t kFurthestCell = std::int64_t(1) << 60;  // so that the side of any box fits in 64 bits

struct Member {
    std::int64_t cell[2];
    std::size_t index;
};

/// The cells from `low` to `high`, both included.
struct CellBox {
    std::int64_t low[2], high[2];

    std::int64_t side(int axis) const { return high[axis] - low[axis] + 1; }

    void shrink_to(std::span<const Member> members, int axis) {
        const auto [least, most] = std::ranges::minmax(members, {}, [&](const Member& m) { return m.cell[axis]; });
        low[axis] = least.cell[axis];
        high[axis] = most.cell[axis];
    }
};

void divide(std::span<Member> members, CellBox box, int pooled, std::vector<double>& shares) {
    const int axis = box.side(1) > box.side(0);
    if (std::ssize(members) <= pooled || box.side(axis) == 1) {
        const double cells = double(box.side(0)) * double(box.side(1));
        const double share = double(members.size()) / double(shares.size()) / cells;
        for (const Member& member : members) shares[member.index] = share;
        return;
    }
    const std::int64_t middle = box.low[axis] + box.side(axis) / 2;
    std::size_t lower = 0;
    for (Member& member : members) {  // std::partition branches on each member, at twice the cost
        const bool is_lower = member.cell[axis] < middle;
        std::swap(member, members[lower]);
        lower += is_lower;
    }
    if (lower == 0 || lower == members.size()) {
        box.shrink_to(members, axis);
        return divide(members, box, pooled, shares);
    }
    CellBox lower_box = box;
    lower_box.high[axis] = middle - 1;
    box.low[axis] = middle;
    divide(members.first(lower), lower_box, pooled, shares);
    divide(members.subspan(lower), box, pooled, shares);
}

}  // namespace

std::vector<double> local_shares(std::span<const std::int64_t> columns, std::span<const std::int64_t> rows,
                                 int pooled) {
    if (columns.size() != rows.size()) throw std::invalid_argument("the columns differ in length");
    std::vector<double> shares(columns.size());
    if (shares.empty()) return shares;
    const auto bounded = [](std::int64_t cell) { return std::clamp(cell, -kFurthestCell, kFurthestCell); };
    std::vector<Member> members(columns.size());
    for (std::size_t i = 0; i < members.size(); ++i) members[i] = {{bounded(columns[i]), bounded(rows[i])}, i};
    CellBox box{};
    for (const int axis : {0, 1}) box.shrink_to(members, axis);
    divide(members, box, pooled, shares);
    return shares;
}

}  // namespace punctum
