#include "punctum/deconvolution.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "kernels/deconvolution.hpp"
#include "support/parallel.hpp"

namespace punctum {
namespace {

constexpr std::ptrdiff_t kChunk = 1 << 17;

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
    struct Block {
        double sum;
        int size;
    };
    parallel_for(count, 1024, execution, [&](Range range) {
        std::vector<Block> blocks;
        for (double* at = series + range.begin * length; at < series + range.end * length; blocks.clear()) {
            for (int i = 0; i < length; ++i) {
                Block block{at[i], 1};
                while (!blocks.empty() && blocks.back().sum * block.size < block.sum * blocks.back().size) {
                    block = {block.sum + blocks.back().sum, block.size + blocks.back().size};
                    blocks.pop_back();
                }
                blocks.push_back(block);
            }
            for (const Block& block : blocks) at = std::fill_n(at, block.size, std::max(block.sum / block.size, 0.0));
        }
    });
}

}  // namespace punctum
