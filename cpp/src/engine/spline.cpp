// Lays a spline's coefficients out with the margins of zeros that the model reads.
#include "punctum/psf/spline.hpp"

#include <algorithm>

#include "support/checks.hpp"

namespace punctum {

SplineTable::SplineTable(const float* coefficients, int planes, Box box) : planes_(planes), box_(box) {
    check_box(box, kMaxImageSide, "a spline");
    if (planes < 4) throw std::invalid_argument("a spline of " + std::to_string(planes) + " planes needs at least 4");
    const std::ptrdiff_t stride = box.columns + Knots::kMargin;
    padded_.resize((std::ptrdiff_t(planes) * (box.rows + 1) + 1) * stride + Knots::kMargin);
    float* to = padded_.data() + stride + Knots::kMargin;
    for (int plane = 0; plane < planes; ++plane, to += stride) {
        for (int row = 0; row < box.rows; ++row, to += stride, coefficients += box.columns) {
            std::copy_n(coefficients, box.columns, to);
        }
    }
}

Knots SplineTable::view() const {
    const std::ptrdiff_t stride = box_.columns + Knots::kMargin;
    return {padded_.data() + stride + Knots::kMargin, planes_, box_, stride, stride * (box_.rows + 1)};
}

}  // namespace punctum
