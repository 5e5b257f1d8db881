// A running median, from a window that is kept sorted.
#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <vector>

#include "punctum/smoother.hpp"

namespace punctum {

void running_median(std::span<const double> values, int reach, double* medians) {
    if (reach < 0 || !std::ranges::all_of(values, [](double value) { return std::isfinite(value); })) {
        throw std::invalid_argument("a running median needs finite values, and a reach of at least 0");
    }
    const std::ptrdiff_t size = std::ssize(values);
    if (size == 0) return;
    const auto mirrored = [&](std::ptrdiff_t index) {
        while (index < 0 || index >= size) index = size == 1 ? 0 : index < 0 ? -index : 2 * (size - 1) - index;
        return values[index];
    };
    std::vector<double> window;
    for (int index = -reach; index <= reach; ++index) window.push_back(mirrored(index));
    std::ranges::sort(window);
    for (std::ptrdiff_t i = 0; i < size; ++i) {
        medians[i] = window[reach];
        const double entering = mirrored(i + reach + 1);
        const auto freed = std::ranges::lower_bound(window, mirrored(i - reach));
        const auto wanted = std::ranges::lower_bound(window, entering);
        if (wanted > freed) {
            *std::shift_left(freed, wanted, 1) = entering;
        } else {
            std::shift_right(wanted, freed + 1, 1);
            *wanted = entering;
        }
    }
}

}  // namespace punctum
