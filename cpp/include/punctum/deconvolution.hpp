// The per-pixel arithmetic of Richardson-Lucy, on packed arrays of any shape.
#pragma once

#include "punctum/stack.hpp"

namespace punctum {

/// Counts beside the model's mean, which is max(signal + background, floor).
struct Comparison {
    std::ptrdiff_t size;
    const float *counts, *signal;
    const float* backgrounds;  ///< one for each pixel, or null for `background` everywhere
    float background, floor;
};

/// out = counts / mean - 1. `out` may be the signal.
void poisson_residual(const Comparison& job, float* out, const Execution& execution = {});

/// The sum of mean - counts + counts ln(|counts| / mean). It does not depend on the number of threads.
double poisson_loss(const Comparison& job, const Execution& execution = {});

/// One step with momentum in the logarithm:
/// next = max(ahead (1 + gradient gain), floor); ahead = next clip(next / estimate, 1/4, 4)^power; estimate = next.
struct Advance {
    std::ptrdiff_t size;
    float *estimate, *ahead;
    const float *gradient, *gain;
    float power, floor;
};

void advance(const Advance& job, const Execution& execution = {});

/// Calls work(first, stop) for each block of [0, size), on the threads that run the functions above. Those spin for a
/// while after a job, so an operator that brought threads of its own would have to share the cores with them.
void in_blocks(const std::function<void(std::ptrdiff_t, std::ptrdiff_t)>& work, std::ptrdiff_t size,
               std::ptrdiff_t block, const Execution& execution = {});

/// Replaces each of `count` packed series by the nearest that never rises and is never negative.
void project_falling(double* series, std::ptrdiff_t count, int length, const Execution& execution = {});

}  // namespace punctum
