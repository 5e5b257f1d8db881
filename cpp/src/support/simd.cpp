// Chooses the instruction set, from the processor and the user's cap.
#include "punctum/simd.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <stdexcept>
#include <string>

namespace punctum {
namespace {

constexpr std::array<std::string_view, 3> kNames = {"baseline", "avx2", "avx512"};

Simd best_up_to(std::string_view name) {
    const auto found = std::ranges::find(kNames, name);
    if (found == kNames.end()) {
        throw std::invalid_argument("PUNCTUM_SIMD=" + std::string(name) + " must be baseline, avx2 or avx512");
    }
    Simd best = Simd::baseline;
#if defined(__x86_64__)
    const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (has_avx2) best = Simd::avx2;
    if (has_avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
        best = Simd::avx512;
    }
#endif
    return std::min(best, Simd(found - kNames.begin()));
}

std::atomic<Simd>& choice() {
    static std::atomic<Simd> simd = [] {
        const char* cap = std::getenv("PUNCTUM_SIMD");
        return best_up_to(cap && *cap ? cap : kNames.back());
    }();
    return simd;
}

}  // namespace

Simd active_simd() { return choice().load(std::memory_order_relaxed); }
void cap_simd(std::string_view name) { choice() = best_up_to(name); }
std::string_view simd_name(Simd simd) { return kNames[int(simd)]; }

}  // namespace punctum
