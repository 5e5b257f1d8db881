// Checks a filter against its images, and deals strips of their rows to the threads.
#include "punctum/filter.hpp"

#include <algorithm>

#include "kernels/filter.hpp"
#include "support/checks.hpp"
#include "support/parallel.hpp"

namespace punctum {
namespace {

/// Returns how many results the taps give along an axis of `length` pixels, or 0 if they do not fit it.
int count_results(const FilterJob& job, Taps taps, int length) {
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
    const Box size{count_results(job, job.down, box.rows), count_results(job, job.across, box.columns)};
    if (size.rows == 0 || size.columns == 0) {
        throw std::invalid_argument("a filter of " + to_string({job.down.size, job.across.size}) + " taps and step " +
                                    std::to_string(job.step) + " does not fit images of " + to_string(box));
    }
    return size;
}

void filter(const FilterJob& job, const Execution& execution) {
    const Box size = filtered_size(job);
    // Each strip reads its first rows anew, so it is many times as high as the filter.
    constexpr int kLeastStripRows = 256, kStripRowsPerTap = 8;
    constexpr int kLeastTaskPixels = 65536;  // small images are taken several at once
    const std::ptrdiff_t rows = size.rows;
    const std::ptrdiff_t strip_rows = std::max(kLeastStripRows, kStripRowsPerTap * job.down.size);
    const std::ptrdiff_t strips_per_image = (rows + strip_rows - 1) / strip_rows;
    const int strips_per_task = std::max(kLeastTaskPixels / job.images.box.rows / job.images.box.columns, 1);
    parallel_for(job.images.size * strips_per_image, strips_per_task, execution, [&](Range strips) {
        for (std::ptrdiff_t strip = strips.begin; strip < strips.end; ++strip) {
            const std::ptrdiff_t image = strip / strips_per_image;
            const std::ptrdiff_t top = strip % strips_per_image * strip_rows;
            with_simd(
                [&](auto simd) { filter_kernel<simd>(job, size, image, {top, std::min(top + strip_rows, rows)}); });
        }
    });
}

}  // namespace punctum
