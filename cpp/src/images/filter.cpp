#include "punctum/filter.hpp"

#include <algorithm>

#include "kernels/filter.hpp"
#include "support/checks.hpp"
#include "support/parallel.hpp"

namespace punctum {
namespace {

/// How many results the taps give along an axis of `length` pixels; 0 if they do not fit it.
int results(const FilterJob& job, Taps taps, int length) {
    if (job.step < 1 || taps.size < 1) return 0;
    if (taps.first) {
        const int* end = taps.first + taps.results;
        const bool fits =
            taps.results > 0 && taps.first[0] >= 0 && std::is_sorted(taps.first, end) && end[-1] <= length - taps.size;
        return fits ? taps.results : 0;
    }
    if (job.mirror) return (length - 1) / job.step + 1;
    return taps.size > length ? 0 : (length - taps.size) / job.step + 1;
}

}  // namespace

Box filtered_size(const FilterJob& job) {
    const Box box = job.images.box;
    check_box(box, kMaxFilterSide, "images");
    const Box size{results(job, job.down, box.rows), results(job, job.across, box.columns)};
    if (size.rows == 0 || size.columns == 0) {
        throw std::invalid_argument("a filter of " + to_string({job.down.size, job.across.size}) + " taps and step " +
                                    std::to_string(job.step) + " does not fit images of " + to_string(box));
    }
    return size;
}

void filter(const FilterJob& job, const Execution& execution) {
    const Box size = filtered_size(job);
    const std::ptrdiff_t rows = size.rows, band = std::max(256, 8 * job.down.size), bands = (rows + band - 1) / band;
    const int together = std::max(65536 / job.images.box.rows / job.images.box.columns, 1);
    parallel_for(job.images.size * bands, together, execution, [&](Range tasks) {
        for (std::ptrdiff_t task = tasks.begin; task < tasks.end; ++task) {
            const std::ptrdiff_t first = task % bands * band;
            with_simd([&](auto simd) {
                filter_kernel<simd>(job, size, task / bands, {first, std::min(first + band, rows)});
            });
        }
    });
}

}  // namespace punctum
