// The shift between two windows of time: each pair of nearby points votes for its displacement.
#include "kernels/shifts.hpp"

#include <array>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "support/parallel.hpp"

namespace punctum {
namespace {

using Run = Neighbours::Run;

constexpr int kMiddle = kShiftBins / 2;
constexpr double kPeakSigma = 1.2;    // bins; gathers a peak that straddles some
constexpr double kSurroundSigma = 5;  // gives the level that it stands on
constexpr float kLeastVotes = 2.5;    // with the next, trades false peaks against windows left unmatched
constexpr float kLeastSigmas = 4.5;
constexpr float kSigmaPerMedian = 1.5;  // of the absolute value of Gaussian noise

/// A Gaussian that is cut at four sigmas, and mirrored at the edges.
ShiftBlur gaussian_blur(double sigma) {
    ShiftBlur blur{.matrix = {}, .reach = int(std::lround(4 * sigma))};
    std::vector<double> taps;
    for (int apart = -blur.reach; apart <= blur.reach; ++apart)
        taps.push_back(std::exp(-std::pow(apart / sigma, 2) / 2));
    const double total = std::accumulate(taps.begin(), taps.end(), 0.0);
    for (int bin = 0; bin < kShiftBins; ++bin) {
        for (int tap = 0; tap < std::ssize(taps); ++tap) {
            const int other = bin + tap - blur.reach;
            const int mirrored = other < 0 ? -1 - other : std::min(other, 2 * kShiftBins - 1 - other);
            blur.matrix.at[bin][mirrored] += float(taps[tap] / total);
        }
    }
    return blur;
}

/// Counts the displacements between the points of two layers.
class Ballot {
public:
    Ballot(const Points& points, double reach) : search_(points, reach), at_(search_.size()) {
        static constexpr double kFarthest = 1e18;  // fits 64 bits
        const double scale = kShiftBins * kBin / (2 * reach);
        for (int place = 0; place < search_.size(); ++place) {
            for (const int axis : {0, 1}) {
                const double at = points.position[axis][search_.row(place)] * scale;
                at_[place][axis] = std::uint32_t(std::int64_t(std::clamp(at, -kFarthest, kFarthest)));
            }
        }
    }

    /// The votes from a window to a later one, in all channels.
    ShiftImage votes(int window, int lag, int windows) const {
        Tally tally{};
        for (const Neighbours::Layer& layer : search_.layers()) {
            if (layer.id % windows == window) count(layer.places, search_.layer(layer.id + lag), tally);
        }
        ShiftImage votes;
        for (int row = 0; row < kShiftBins; ++row) std::ranges::copy(tally[row], votes.at[row]);
        return votes;
    }

private:
    static constexpr std::uint32_t kBin = 256;  // positions are whole numbers, of so many to a bin, and wrap around
    static constexpr int kMostVotes = 64;  // from a point in one run, so that a bead neither drowns nor delays the rest
    /// A further row and column take what lies outside, which spares a branch that cannot be predicted.
    using Tally = int[kShiftBins + 1][ShiftImage::kStride];

    void count(Run earlier, Run later, Tally& tally) const {
        const auto bin_of = [](std::uint32_t apart) { return std::min<std::uint32_t>(apart / kBin, kShiftBins); };
        search_.sweep(earlier, later, [&](int place, std::span<const Run> runs) {
            const std::uint32_t left = at_[place][0] - kShiftBins * kBin / 2;
            const std::uint32_t top = at_[place][1] - kShiftBins * kBin / 2;
            for (const Run run : runs) {
                const int step = (run.end - run.begin) / kMostVotes + 1;
                const int first = run.begin + (step > 1 ? place % step : 0);
                for (int other = first; other < run.end; other += step) {
                    ++tally[bin_of(at_[other][1] - top)][bin_of(at_[other][0] - left)];
                }
            }
        });
    }

    Neighbours search_;
    std::vector<std::array<std::uint32_t, 2>> at_;  // in the order of the search
};

/// Returns where the parabola through three values peaks, in bins from the middle one.
double vertex(double before, double peak, double after) {
    return (after - before) / std::max(2 * (2 * peak - before - after), 1e-9);
}

/// Whether the median size of the image's values, on every other row and column, is below the limit.
bool has_median_below(const ShiftImage& image, float limit) {
    constexpr int kSide = (kShiftBins + 1) / 2;
    int below = 0;
    for (int row = 0; row < kShiftBins; row += 2) {
        for (int column = 0; column < kShiftBins; column += 2) below += std::abs(image.at[row][column]) < limit;
    }
    return below > kSide * kSide / 2;
}

Shift commonest(const ShiftImage& votes, const ShiftBlur& narrow, const ShiftBlur& wide, double bin_width) {
    ShiftPeak peak;
    with_simd([&](auto simd) { shift_peak_kernel<simd>(votes, narrow, wide, peak); });
    const int row = peak.row;
    const int column = peak.column;
    if (std::min(row, column) == 0 || std::max(row, column) == kShiftBins - 1) return {};

    const auto& excess = peak.excess.at;
    const float height = excess[row][column];
    const float one_vote = narrow.matrix.at[kMiddle][kMiddle] * narrow.matrix.at[kMiddle][kMiddle];
    const float most_noise = (height - kLeastVotes * one_vote) / kLeastSigmas;
    const float counting_noise = std::sqrt(peak.surround.at[row][column] * one_vote / 2);
    return {.x = bin_width * (column - kMiddle + vertex(excess[row][column - 1], height, excess[row][column + 1])),
            .y = bin_width * (row - kMiddle + vertex(excess[row - 1][column], height, excess[row + 1][column])),
            .is_clear = counting_noise < most_noise && has_median_below(peak.excess, most_noise / kSigmaPerMedian)};
}

}  // namespace

std::vector<Shift> shifts_between_windows(const Points& points, int windows, std::span<const int> lags, double reach,
                                          const Execution& execution) {
    if (windows < 1) throw std::invalid_argument("there must be a window");
    const Ballot ballot(points, reach);
    const ShiftBlur narrow = gaussian_blur(kPeakSigma);
    const ShiftBlur wide = gaussian_blur(kSurroundSigma);
    std::vector<Shift> shifts(windows * lags.size());
    parallel_for(std::ssize(shifts), 1, execution, [&](Range task) {
        const int window = int(task.begin / std::ssize(lags));
        const int lag = lags[task.begin % std::ssize(lags)];
        if (lag >= windows - window) return;
        shifts[task.begin] = commonest(ballot.votes(window, lag, windows), narrow, wide, 2 * reach / kShiftBins);
    });
    return shifts;
}

}  // namespace punctum
