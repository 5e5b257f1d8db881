// The entry point for cropped spots: checks a job, and shares its spots among threads.
#include "punctum/fit.hpp"

#include <algorithm>

#include "engine/check_model.hpp"
#include "engine/tails.hpp"
#include "kernels/engine.hpp"
#include "support/parallel.hpp"

namespace punctum {

namespace {

/// How many spots a thread takes at a time: enough to refill the lanes, and few enough to share and to stop soon.
std::ptrdiff_t chunk_size(const Stack& spots, int threads) {
    constexpr int kBatch = 16;  // the spots in the widest vector
    constexpr int kChunksPerThread = 4;
    constexpr int kLeastBatches = 32;
    constexpr int kMaxPixelsPerLane = 16384;
    const std::ptrdiff_t fair_share = spots.size / (kBatch * kChunksPerThread * std::max(threads, 1));
    const std::ptrdiff_t batches = std::min<std::ptrdiff_t>(kMaxPixelsPerLane / spots.box.pixels(),
                                                            std::max<std::ptrdiff_t>(fair_share, kLeastBatches));
    return kBatch * std::max<std::ptrdiff_t>(batches, 1);
}

}  // namespace

void fit(const Psf& psf, const FitJob& job, const Execution& execution) {
    check_model(psf);
    check_box(job.spots.box, kMaxBoxSide, "spots");
    check_maps(job.camera, job.spots.size, job.spots.box);
    if (job.spots.size > 0 && !(job.spots.data && job.out.values && job.out.iterations && job.out.status)) {
        throw std::invalid_argument("a fit needs pixels, and columns for its values, iterations and status");
    }
    if (job.out.stride < job.spots.size) throw std::invalid_argument("the columns of the results overlap");
    const DevianceMoments moments = deviance_moments(job.camera.read_variance.typical, job.camera.excess);
    const Estimator estimator = job.settings.estimator;
    if (estimator == Estimator::automatic && !job.out.exact) {
        throw std::invalid_argument("the automatic estimator needs a column for its choice");
    }
    const bool may_be_exact = estimator == Estimator::exact || estimator == Estimator::automatic;
    const ExactTables exact = may_be_exact ? exact_tables(job.camera) : ExactTables{};
    parallel_for(job.spots.size, chunk_size(job.spots, execution.threads), execution, [&](Range spots) {
        with_simd([&](auto simd) { fit_kernel<simd>(psf, job, moments, spots, &exact); });
        follow_tails(psf, job, spots);
    });
}

}  // namespace punctum
