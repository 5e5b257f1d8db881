// The exact likelihood of diffusion that is seen with errors and motion blur (Berglund, 2010). Along one axis the jumps
// are Gaussian with a tridiagonal covariance, so each is predicted from the one before, in one pass.
#include <cmath>
#include <numbers>
#include <stdexcept>

#include "punctum/tracking.hpp"

namespace punctum {
namespace {

/// A number with its slopes by the spread and by the factor of the errors.
struct Sloped {
    double value = 0, by_spread = 0, by_factor = 0;
};

Sloped operator-(Sloped a, Sloped b) {
    return {a.value - b.value, a.by_spread - b.by_spread, a.by_factor - b.by_factor};
}

Sloped operator*(Sloped a, Sloped b) {
    return {a.value * b.value, a.by_spread * b.value + a.value * b.by_spread,
            a.by_factor * b.value + a.value * b.by_factor};
}

Sloped reciprocal(Sloped a) {
    const double inverse = 1 / a.value;
    return {inverse, -a.by_spread * inverse * inverse, -a.by_factor * inverse * inverse};
}

/// The log of a product of many numbers, for the price of few logarithms.
class LogProduct {
public:
    void multiply(double factor) {
        constexpr double kFar = 1e100;  // leaves room for any variance before a double overflows
        product_ *= factor;
        if (product_ > kFar || product_ < 1 / kFar) {
            log_ += std::log(product_);
            product_ = 1;
        }
    }
    double log() const { return log_ + std::log(product_); }

private:
    double product_ = 1, log_ = 0;
};

}  // namespace

JumpLikelihood jump_likelihood(const Points& points, std::ptrdiff_t first, std::ptrdiff_t last, double spread,
                               const JumpModel& model) {
    const int axes = points.position[2] ? 3 : 2;
    if (first < 0 || last >= points.size || !points.layer || !points.error[axes - 1]) {
        throw std::invalid_argument("a run of jumps needs rows within the table, with frames and errors");
    }
    JumpLikelihood sums{};
    LogProduct determinant;
    for (int axis = 0; axis < axes; ++axis) {
        const double* position = points.position[axis];
        const double* error = points.error[axis];
        const double factor = axis < 2 ? model.lateral_factor : model.axial_factor;
        const int own = axis < 2 ? 1 : 2;  // the factor's place among the parameters
        const auto moment = [&](double frames, double errors) {
            return Sloped{spread * frames + factor * errors, frames, errors};
        };
        Sloped surprise, weight;  // the part of the last jump that was not predicted, and 1 / its variance
        for (std::ptrdiff_t row = first; row < last; ++row) {
            const double lag = double(points.layer[row + 1] - points.layer[row]);
            const double shared_error = error[row] * error[row];
            const Sloped covariance = moment(model.coherence * model.blur, -shared_error);
            const Sloped gain = covariance * weight;
            const Sloped variance =
                moment(lag - 2 * model.blur, shared_error + error[row + 1] * error[row + 1]) - gain * covariance;
            surprise = Sloped{position[row + 1] - position[row]} - gain * surprise;
            weight = reciprocal(variance);

            const double w = weight.value;
            const double chi_square = surprise.value * surprise.value * w;
            const auto score = [&](double Sloped::* by) {
                return w * (variance.*by * (chi_square - 1) / 2 - surprise.value * surprise.*by);
            };
            const auto information = [&](double Sloped::* a, double Sloped::* b) {
                return w * (w * variance.*a * variance.*b / 2 + surprise.*a * surprise.*b);
            };
            determinant.multiply(2 * std::numbers::pi * variance.value);
            sums.value -= chi_square / 2;
            sums.score[0] += score(&Sloped::by_spread);
            sums.score[own] += score(&Sloped::by_factor);
            sums.information[0][0] += information(&Sloped::by_spread, &Sloped::by_spread);
            sums.information[0][own] += information(&Sloped::by_spread, &Sloped::by_factor);
            sums.information[own][own] += information(&Sloped::by_factor, &Sloped::by_factor);
        }
        sums.information[own][0] = sums.information[0][own];
    }
    sums.value -= determinant.log() / 2;
    return sums;
}

}  // namespace punctum
