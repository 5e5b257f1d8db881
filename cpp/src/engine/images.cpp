// The entry point for images: checks a job, and shares its images among threads.
#include "punctum/images.hpp"

#include <algorithm>

#include "engine/check_model.hpp"
#include "kernels/evaluate.hpp"
#include "support/parallel.hpp"

namespace punctum {

void evaluate_images(const Psf& psf, const ImageJob& job, Precision precision, const Execution& execution) {
    check_model(psf);
    check_box(job.box, kMaxImageSide, "an image");
    check_maps(job.camera, job.size, job.box);
    const ExactTables tables = job.exact ? exact_tables(job.camera) : ExactTables{};
    const ExactTables* exact = job.exact ? &tables : nullptr;
    // A thread takes whole batches of the widest vector, and enough pixels to outweigh the cost of taking them.
    constexpr int kBatch = 16;
    constexpr int kPixelsPerLane = 4096;
    parallel_for(job.size, kBatch * std::max(kPixelsPerLane / job.box.pixels(), 1), execution, [&](Range images) {
        if (precision == Precision::float32) {
            with_simd([&](auto simd) { images_kernel<simd>(psf, job, exact, images); });
        } else {
            std::visit([&](const auto& model) { evaluate<double>(model, job, exact, images); }, psf);
        }
    });
}

}  // namespace punctum
