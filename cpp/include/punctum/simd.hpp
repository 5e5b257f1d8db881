// Which instruction set the kernels run on.
#pragma once

#include <string_view>

namespace punctum {

/// In rising order. `baseline` is SSE2 on x86-64 and NEON on Arm.
enum class Simd { baseline, avx2, avx512 };

/// The best set that the processor has, capped by `cap_simd` or else by the variable PUNCTUM_SIMD.
Simd active_simd();

/// Caps the choice at "baseline", "avx2" or "avx512". Throws std::invalid_argument for another name.
void cap_simd(std::string_view name);

std::string_view simd_name(Simd simd);

}  // namespace punctum
