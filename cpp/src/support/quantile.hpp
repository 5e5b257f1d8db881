// Quantiles of values whose order may be lost.
#pragma once

#include <algorithm>
#include <span>

namespace punctum {

/// The value that has this share of the others below it. It reorders the values, and is 0 without any.
inline float quantile(std::span<float> values, float share) {
    if (values.empty()) return 0;
    const auto place = values.begin() + std::ptrdiff_t(share * values.size());
    std::ranges::nth_element(values, place);
    return *place;
}

inline float median_of(std::span<float> values) { return quantile(values, 0.5f); }

}  // namespace punctum
