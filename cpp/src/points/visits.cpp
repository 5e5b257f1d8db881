// Goes through the points in time, and remembers when each square of the plane was last visited.
#include <bit>
#include <limits>

#include "punctum/drift.hpp"

namespace punctum {
namespace {

/// A hash table with open addressing. The standard one would spend most of the time on allocating its nodes.
class LastVisits {
public:
    explicit LastVisits(std::size_t squares) : bits_(int(std::bit_width(squares)) + 2), slots_(1ull << bits_) {}

    double at(std::uint64_t square) const { return slots_[place_of(square)].time; }
    void note(std::uint64_t square, double time) { slots_[place_of(square)] = {square, time}; }

private:
    static constexpr std::uint64_t kFree = ~std::uint64_t(0);
    struct Slot {
        std::uint64_t square = kFree;
        double time = -std::numeric_limits<double>::infinity();
    };

    std::size_t place_of(std::uint64_t square) const {
        constexpr std::uint64_t kGoldenHash = 0x9e3779b97f4a7c15;
        std::size_t place = square * kGoldenHash >> (64 - bits_);
        while (std::min(slots_[place].square ^ square, slots_[place].square ^ kFree) != 0) {
            place = (place + 1) & (slots_.size() - 1);
        }
        return place;
    }

    int bits_;
    std::vector<Slot> slots_;
};

/// Returns a number for the square of a row, once that is moved. Those a million squares apart share one.
std::uint64_t square_of(const VisitJob& job, std::ptrdiff_t row, const double (&shift)[2]) {
    constexpr int kBits = 20;
    constexpr double kFar = double(std::int64_t(1) << 32);  // makes every index positive, so that casts round down
    const auto low_bits = [](std::int64_t value) { return std::uint64_t(value) & ((1 << kBits) - 1); };
    std::uint64_t square = job.points.layer ? low_bits(job.points.layer[row]) : 0;
    for (const int axis : {0, 1}) {
        const double at = (job.points.position[axis][row] + shift[axis]) / job.square;
        square = square << kBits | low_bits(std::int64_t(std::max(-kFar, std::min(kFar, at)) + kFar));
    }
    return square;
}

}  // namespace

void find_visited(const VisitJob& job, bool* is_visited) {
    LastVisits visits(job.points.size);
    std::ptrdiff_t visitor = 0;
    for (std::ptrdiff_t row = 0; row < job.points.size; ++row) {
        for (; visitor < row && job.time[visitor] < job.time[row] - job.least_age; ++visitor) {
            visits.note(square_of(job, visitor, {0, 0}), job.time[visitor]);
        }
        is_visited[row] = visits.at(square_of(job, row, job.shift)) >= job.time[row] - job.most_age;
    }
}

}  // namespace punctum
