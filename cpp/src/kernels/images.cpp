#include "kernels/evaluate.hpp"

namespace punctum {

template <Simd>
void images_kernel(const Psf& psf, const ImageJob& job, Range images) {
    [[maybe_unused]] const FlushSubnormals<Lanes> flush;
    std::visit([&](const auto& model) { evaluate<Lanes>(model, job, images); }, psf);
}

template void images_kernel<PUNCTUM_ISA::kSimd>(const Psf&, const ImageJob&, Range);

}  // namespace punctum
