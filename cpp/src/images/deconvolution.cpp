// The drivers of Richardson-Lucy's kernels, and the projection on series that never rise.
#include "punctum/deconvolution.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "kernels/deconvolution.hpp"
#include "support/parallel.hpp"

namespace punctum {
namespace {

constexpr std::ptrdiff_t kChunk = 1 << 17;  // pixels in a task; fixed, so that sums do not depend on the threads

/// Neighbouring values that have been replaced by their mean.
struct Pool {
    double sum;
    int size;
};

/// Projects one series by pooling adjacent violators. `pools` is room to work in.
void pool_rises(double* values, int length, std::vector<Pool>& pools) {
    pools.clear();
    for (int i = 0; i < length; ++i) {
        Pool pool{values[i], 1};
        while (!pools.empty() && pools.back().sum * pool.size < pool.sum * pools.back().size) {
            pool = {pool.sum + pools.back().sum, pool.size + pools.back().size};
            pools.pop_back();
        }
        pools.push_back(pool);
    }
    for (const Pool& pool : pools) values = std::fill_n(values, pool.size, std::max(pool.sum / pool.size, 0.0));
}

}  // namespace

void poisson_residual(const Comparison& job, float* out, const Execution& execution) {
    parallel_for(job.size, kChunk, execution,
                 [&](Range range) { with_simd([&](auto simd) { residual_kernel<simd>(job, range, out); }); });
}

double poisson_loss(const Comparison& job, const Execution& execution) {
    std::vector<double> sums(job.size / kChunk + 1);
    parallel_for(job.size, kChunk, execution, [&](Range range) {
        with_simd([&](auto simd) { sums[range.begin / kChunk] = loss_kernel<simd>(job, range); });
    });
    return std::accumulate(sums.begin(), sums.end(), 0.0);
}

void advance(const Advance& job, const Execution& execution) {
    parallel_for(job.size, kChunk, execution,
                 [&](Range range) { with_simd([&](auto simd) { advance_kernel<simd>(job, range); }); });
}

void in_blocks(const std::function<void(std::ptrdiff_t, std::ptrdiff_t)>& work, std::ptrdiff_t size,
               std::ptrdiff_t block, const Execution& execution) {
    parallel_for(size, std::max<std::ptrdiff_t>(block, 1), execution,
                 [&](Range range) { work(range.begin, range.end); });
}

void project_falling(double* series, std::ptrdiff_t count, int length, const Execution& execution) {
    constexpr int kSeriesPerTask = 1024;
    parallel_for(count, kSeriesPerTask, execution, [&](Range range) {
        std::vector<Pool> pools;
        for (std::ptrdiff_t i = range.begin; i < range.end; ++i) pool_rises(series + i * length, length, pools);
    });
}

}  // namespace punctum
