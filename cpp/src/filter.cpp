#include "punctum/filter.hpp"

#include <algorithm>

#include "checks.hpp"
#include "kernels/filter.hpp"
#include "parallel.hpp"

namespace punctum {

Box filtered_size(const FilterJob& job) {
    const Box box = job.images.box;
    check_box(box, kMaxImageSide, "images");
    if (job.step < 1 || job.down.size < 1 || job.across.size < 1 || job.down.size > box.rows ||
        job.across.size > box.columns) {
        throw std::invalid_argument("a filter of " + to_string({job.down.size, job.across.size}) + " taps and step " +
                                    std::to_string(job.step) + " does not fit images of " + to_string(box));
    }
    return {(box.rows - job.down.size) / job.step + 1, (box.columns - job.across.size) / job.step + 1};
}

void filter(const FilterJob& job, const Execution& execution) {
    const std::ptrdiff_t rows = filtered_size(job).rows, band = std::max(256, 8 * job.down.size);
    const std::ptrdiff_t bands = (rows + band - 1) / band;
    parallel_for(job.images.size * bands, std::max(65536 / job.images.box.pixels(), 1), execution, [&](Range tasks) {
        for (std::ptrdiff_t task = tasks.begin; task < tasks.end; ++task) {
            const std::ptrdiff_t first = task % bands * band;
            with_simd(
                [&](auto simd) { filter_kernel<simd>(job, task / bands, {first, std::min(first + band, rows)}); });
        }
    });
}

}  // namespace punctum
