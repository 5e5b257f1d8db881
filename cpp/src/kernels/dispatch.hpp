// How a driver calls the kernel for the active instruction set.
//
// Sources in this folder are compiled once for each instruction set. Each defines entry points that are templates on
// the set, and instantiates them for its own. Only pointers and plain structs cross that boundary, and these sources
// hold no dynamic initializer, which would run before the choice is made.
#pragma once

#include <type_traits>

#include "punctum/simd.hpp"
#include "punctum/stack.hpp"

namespace punctum {

/// The indices from `begin` up to, but not including, `end`.
struct Range {
    std::ptrdiff_t begin, end;
};

/// Calls `call(simd)` with the active instruction set as a compile-time constant.
template <class Call>
void with_simd(Call&& call) {
#if defined(__x86_64__)
    const Simd simd = active_simd();
    if (simd == Simd::avx512) return call(std::integral_constant<Simd, Simd::avx512>());
    if (simd == Simd::avx2) return call(std::integral_constant<Simd, Simd::avx2>());
#endif
    call(std::integral_constant<Simd, Simd::baseline>());
}

/// Converts a rectangle of one image to float, with rows `stride` apart in `to`.
template <Simd>
void read_kernel(const Stack& stack, std::ptrdiff_t image, int top, int left, Box size, float* to,
                 std::ptrdiff_t stride);

}  // namespace punctum
