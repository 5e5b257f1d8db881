// Compiles the evaluation of images for the lanes.
#include "kernels/evaluate.hpp"

namespace punctum {

template <Simd>
void images_kernel(const Psf& psf, const ImageJob& job, const ExactTables* exact, Range images) {
    [[maybe_unused]] const FlushSubnormals<Lanes> flush;
    std::visit([&](const auto& model) { evaluate<Lanes>(model, job, exact, images); }, psf);
}

template void images_kernel<PUNCTUM_ISA::kSimd>(const Psf&, const ImageJob&, const ExactTables*, Range);

}  // namespace punctum
