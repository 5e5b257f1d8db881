// Expected images, their derivatives and Fisher matrices, for many sets of parameters at once.
#pragma once

#include "punctum/psf/psf.hpp"

namespace punctum {

enum class Precision { float64, float32 };

/// What to compute. Arrays are packed, with k the model's parameter count. Null outputs are not computed.
struct ImageJob {
    Box box{};
    std::ptrdiff_t size = 0;
    const double* parameters = nullptr;  ///< (size, k)
    Camera camera;                       ///< for `fisher`: its read variance and excess
    double* mean = nullptr;              ///< (size, rows, columns)
    double* gradient = nullptr;          ///< (size, rows, columns, k)
    double* fisher = nullptr;            ///< (size, k, k), under the shifted Poisson law
    bool exact = false;                  ///< `fisher` is under the camera's exact law instead
};

/// Fills the job's outputs. float32 runs on the SIMD lanes, with the arithmetic of the fitter.
void evaluate_images(const Psf& psf, const ImageJob& job, Precision precision, const Execution& execution = {});

}  // namespace punctum
