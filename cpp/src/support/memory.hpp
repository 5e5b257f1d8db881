// Reserving memory for large arrays.
#pragma once

#include <cstdint>
#include <vector>

#if defined(__linux__)
#include <sys/mman.h>
#endif

namespace punctum {

/// Reserves room, in huge pages where there are any, as NumPy does. Touching small pages for the first time costs more
/// than a pass over the data.
template <class T>
void reserve_large(std::vector<T>& values, std::size_t size) {
    values.reserve(size);
#if defined(__linux__)
    constexpr std::uintptr_t kPage = 4096;
    constexpr std::uintptr_t kHugePage = 1 << 21;
    const auto address = reinterpret_cast<std::uintptr_t>(values.data());
    const auto bytes = size * sizeof(T);
    if (bytes >= kHugePage) madvise(reinterpret_cast<void*>(address / kPage * kPage), bytes, MADV_HUGEPAGE);
#endif
}

}  // namespace punctum
