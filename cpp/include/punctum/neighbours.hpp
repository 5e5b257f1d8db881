// The search for localizations that lie near each other, in memory that does not depend on the field's size.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace punctum {

/// Columns of a table, x first. Those that it lacks are null.
struct Points {
    std::ptrdiff_t size = 0;
    const double* position[3]{};
    const double* error[3]{};
    const std::int64_t* layer = nullptr;  ///< what a search keeps apart: frames, time windows, channels
};

/// Sorts each layer into strips of y and each strip along x, so that the points near any one form at most three runs,
/// which only move forward. The order depends on the points' values, never on their rows.
/// Rows with a negative layer, or whose x or y is not finite, are left out.
class Neighbours {
public:
    /// Places in the sorted order.
    struct Run {
        int begin, end;
    };
    struct Layer {
        std::int64_t id;
        Run places;
    };
#pragma pack(push, 4)
    struct Entry {
        std::int64_t key;
        int row;
    };
#pragma pack(pop)

    Neighbours(const Points& points, double reach);

    int size() const { return int(entries_.size()); }
    int row(int place) const { return entries_[place].row; }
    const std::vector<Layer>& layers() const { return layers_; }
    /// The places of one layer, which may be none.
    Run layer(std::int64_t id) const;

    /// Calls visit(place, runs) for each place of `from`. The runs hold every point of `among`
    /// that is within the reach along both x and y, and some further ones. Neither argument may cross layers.
    template <class Visit>
    void sweep(Run from, Run among, Visit&& visit) const {
        if (from.begin < from.end)
            in_strips_ ? sweep_strips<3>(from, among, visit) : sweep_strips<1>(from, among, visit);
    }

private:
    static constexpr std::int64_t kStrip = std::int64_t(1) << 32;  // a key is strip * kStrip + step along x
    static constexpr int kSteps = 256, kReach = kSteps + 1;        // steps in a reach, and one for rounding

    template <int Strips, class Visit>
    void sweep_strips(Run from, Run among, Visit& visit) const {
        const auto centre = [&](int place, int strip) { return entries_[place].key + (strip - Strips / 2) * kStrip; };
        Run runs[Strips];
        for (int strip = 0; strip < Strips; ++strip) {
            const Entry* first = std::partition_point(
                entries_.data() + among.begin, entries_.data() + among.end,
                [&](const Entry& entry) { return entry.key < centre(from.begin, strip) - kReach; });
            runs[strip].begin = runs[strip].end = int(first - entries_.data());
        }
        for (int place = from.begin; place < from.end; ++place) {
            for (int strip = 0; strip < Strips; ++strip) {
                const std::int64_t key = centre(place, strip);
                runs[strip].begin = first_above(key - kReach - 1, runs[strip].begin, among.end);
                runs[strip].end = first_above(key + kReach, runs[strip].end, among.end);
            }
            visit(place, std::span<const Run>(runs));
        }
    }

    /// Looks at four keys a time: most moves are shorter, and then cost no wrongly predicted branch.
    int first_above(std::int64_t key, int place, int end) const {
        for (int passed = 4; passed == 4 && place + 4 <= end;) {
            passed = 0;
            for (int i = 0; i < 4; ++i) passed += entries_[place + i].key <= key;
            place += passed;
        }
        while (place < end && entries_[place].key <= key) ++place;
        return place;
    }

    std::vector<Entry> entries_;
    std::vector<Layer> layers_;
    bool in_strips_ = false;  // layers of few points are searched faster as one strip
};

}  // namespace punctum
