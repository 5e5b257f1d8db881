// The spread of the points along z, in slices that hold equally many.
#include <cmath>
#include <numbers>
#include <stdexcept>

#include "punctum/tracking.hpp"

namespace punctum {

DepthProfile::DepthProfile(std::vector<double> depths, std::vector<double> errors) {
    constexpr std::size_t kSlices = 32;  // in a depth of focus, each is then thinner than an axial error
    const auto is_finite = [](double value) { return std::isfinite(value); };
    if (depths.size() != errors.size() || !std::ranges::all_of(depths, is_finite) ||
        !std::ranges::all_of(errors, is_finite)) {
        throw std::invalid_argument("linking in 3D needs a finite z and error for each point");
    }
    if (depths.empty()) return;
    const auto median = errors.begin() + std::ssize(errors) / 2;
    std::ranges::nth_element(errors, median);
    std::ranges::sort(depths);
    const std::size_t count = std::min(kSlices, depths.size());
    for (std::size_t slice = 0; slice < count; ++slice) {
        const double low = depths[slice * depths.size() / count];
        const double middle = depths[(2 * slice + 1) * depths.size() / (2 * count)];
        const double high = depths[(slice + 1) * depths.size() / count - 1];
        const double half = std::min(middle - low, high - middle);  // a stray beyond the others does not widen a slice
        slices_.push_back({.middle = middle, .top = high, .variance = half * half / 3 + *median * *median});
    }
}

int DepthProfile::slice_of(double depth) const {
    return int(std::ranges::lower_bound(slices_, depth, {}, &Slice::top) - slices_.begin());
}

std::vector<DepthProfile::Landing> DepthProfile::landings(double motion) const {
    std::vector<Landing> landings;
    for (const Slice& from : slices_) {
        double density = 0, slope = 0;
        for (const Slice& to : slices_) {
            const double variance = motion + from.variance + to.variance;
            const double chi_square = (to.middle - from.middle) * (to.middle - from.middle) / variance;
            const double gaussian = std::exp(-chi_square / 2) / std::sqrt(2 * std::numbers::pi * variance);
            density += gaussian;
            slope += gaussian * (chi_square - 1) / (2 * variance);
        }
        landings.push_back({.density = float(density / double(slices_.size())), .log_slope = float(slope / density)});
    }
    return landings;
}

}  // namespace punctum
