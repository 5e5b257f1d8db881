// Finds the spots of a frame that lie near a place.
#pragma once

#include <algorithm>

#include "localize/spots.hpp"

namespace punctum {

/// The spots in one frame's model, in a linked list for each square cell.
class Grid {
public:
    Grid(Box frame, int cell) : cell_(cell), columns_(frame.columns / cell + 1), rows_(frame.rows / cell + 1) {}

    void fill(const std::vector<Spot>& spots) {
        first_.assign(std::size_t(rows_) * columns_, -1);
        next_.resize(spots.size());
        for (int i = 0; i < std::ssize(spots); ++i) {
            if (!spots[i].is_in_model) continue;
            int& first = first_[row(spots[i].y()) * columns_ + column(spots[i].x())];
            next_[i] = first;
            first = i;
        }
    }

    /// Calls visit(index) for at least every spot within `reach` of (x, y) along both axes.
    template <class Visit>
    void near(float x, float y, float reach, Visit&& visit) const {
        reach += kRoundingMargin;
        for (int r = row(y - reach), last_row = row(y + reach); r <= last_row; ++r) {
            for (int c = column(x - reach), last = column(x + reach); c <= last; ++c) {
                for (int i = first_[r * columns_ + c]; i >= 0; i = next_[i]) visit(i);
            }
        }
    }

private:
    static constexpr float kRoundingMargin =
        0.01f;  // pixels; it exceeds the rounding of a position in single precision

    int row(float y) const { return std::clamp(int(y * per_cell_), 0, rows_ - 1); }
    int column(float x) const { return std::clamp(int(x * per_cell_), 0, columns_ - 1); }

    int cell_, columns_, rows_;
    float per_cell_ = 1.0f / cell_;
    std::vector<int> first_;  // the first spot of each cell, or -1
    std::vector<int> next_;   // the spot that follows each spot in its cell, or -1
};

}  // namespace punctum
