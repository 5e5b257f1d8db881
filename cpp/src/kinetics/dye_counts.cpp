// A change by several dyes costs the sum of its single steps, so a frame takes two sweeps over the counts.
#include "punctum/dye_counts.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <vector>

#include "support/parallel.hpp"

namespace punctum::dye_counts {
namespace {

constexpr double kStray = -12;  // the log-density of a spike, per unit: about that of five standard deviations
constexpr std::ptrdiff_t kTracesPerTask = 16;

/// What a frame adds to the log-likelihood while one number of dyes is lit.
struct Level {
    double mean;
    double half_precision;
    double log_peak;
    double log_stay;
    double log_fall;  ///< to one dye less
};

std::vector<Level> make_levels(const Dyes& dyes, double unit, double peak) {
    const int most = int(std::clamp(std::ceil(peak / unit) + 1, 1.0, double(kMaxDyes)));
    std::vector<Level> levels;
    for (int n = 0; n <= most; ++n) {
        const double variance =
            dyes.dark_variance + n * unit * (dyes.variance_per_signal + unit * dyes.spread * dyes.spread);
        levels.push_back({.mean = n * unit,
                          .half_precision = 0.5 / variance,
                          .log_peak = -0.5 * std::log(variance),
                          .log_stay = n * std::log1p(-dyes.darkening),
                          .log_fall = std::log(std::min(std::max(n, 1) * dyes.darkening, 1.0))});
    }
    return levels;
}

/// Lets the best path to each count come from another count, and notes which in `origin`.
void change_counts(const std::vector<Level>& levels, double log_rise, std::vector<double>& best, std::int8_t* origin) {
    const int size = int(levels.size());
    std::iota(origin, origin + size, std::int8_t(0));
    const auto offer = [&](int from, int to, double cost) {
        if (best[from] + cost > best[to]) {
            best[to] = best[from] + cost;
            origin[to] = origin[from];
        }
    };
    for (int n = size - 1; n > 0; --n) offer(n, n - 1, levels[n].log_fall);
    for (int n = 1; n < size; ++n) offer(n - 1, n, log_rise);
}

double decode_trace(std::span<const double> values, const Dyes& dyes, double unit, double peak, std::int8_t* counts) {
    const std::vector<Level> levels = make_levels(dyes, unit, peak);
    const std::size_t size = levels.size();
    const double log_rise = std::log(dyes.relighting);
    const double log_stray = kStray - std::log(unit);
    std::vector<double> best(size);
    std::vector<std::int8_t> origins(size * values.size());
    for (std::size_t frame = 0; frame < values.size(); ++frame) {
        change_counts(levels, log_rise, best, &origins[frame * size]);
        if (!std::isfinite(values[frame])) continue;
        for (std::size_t n = 0; n < size; ++n) {
            const Level& level = levels[n];
            const double residual = values[frame] - level.mean;
            best[n] +=
                level.log_stay + std::max(level.log_peak - level.half_precision * residual * residual, log_stray);
        }
    }
    const auto last = std::ranges::max_element(best);
    auto count = std::int8_t(last - best.begin());
    for (std::size_t frame = values.size(); frame-- > 0;) {
        counts[frame] = count;
        count = origins[frame * size + count];
    }
    return *last;
}

void check(const Traces& traces, std::size_t counts, std::size_t scores) {
    if (traces.starts.size() != scores + 1 || traces.units.size() != scores || traces.peaks.size() != scores ||
        counts != traces.values.size()) {
        throw std::invalid_argument("each trace needs a start, a unit, a peak and a score, and each frame a count");
    }
    if (traces.starts.front() != 0 || traces.starts.back() != std::ssize(traces.values) ||
        !std::ranges::is_sorted(traces.starts)) {
        throw std::invalid_argument("the starts of the traces must rise from 0 to the number of values");
    }
    for (std::size_t trace = 0; trace < scores; ++trace) {
        if (!(traces.units[trace] > 0) || !std::isfinite(traces.peaks[trace]))
            throw std::invalid_argument("the units must be positive, and the peaks finite");
    }
}

}  // namespace

void decode(const Traces& traces, const Dyes& dyes, std::span<std::int8_t> counts, std::span<double> scores,
            const Execution& execution) {
    check(traces, counts.size(), scores.size());
    parallel_for(std::ssize(scores), kTracesPerTask, execution, [&](Range range) {
        for (auto trace = range.begin; trace < range.end; ++trace) {
            const std::int64_t first = traces.starts[trace];
            const auto values = traces.values.subspan(first, traces.starts[trace + 1] - first);
            scores[trace] = decode_trace(values, dyes, traces.units[trace], traces.peaks[trace], counts.data() + first);
        }
    });
}

}  // namespace punctum::dye_counts
