// Runs the loader, and copies what it puts in the lanes out as doubles.
#include "kernels/load.hpp"

#include "kernels/loader.hpp"

namespace punctum {

template <Simd>
void load_kernel(const Stack& stack, const Camera& camera, Range spots, double* photons, double* shifts) {
    const PUNCTUM_ISA::Loader load(stack, camera);
    PUNCTUM_ISA::Batch batch;
    for (std::ptrdiff_t next = spots.begin; next < spots.end;) {
        batch.fill(next, spots.end, [](std::ptrdiff_t) { return true; });
        batch.pad();
        const Readings<Lanes> data = load(batch);
        for (int i = 0; i < batch.size; ++i) {
            for (int pixel = 0; pixel < stack.box.pixels(); ++pixel) {
                *photons++ = lane(data.photons[pixel], i);
                *shifts++ = lane(data.shift[pixel], i);
            }
        }
    }
}

template void load_kernel<PUNCTUM_ISA::kSimd>(const Stack&, const Camera&, Range, double*, double*);

}  // namespace punctum
