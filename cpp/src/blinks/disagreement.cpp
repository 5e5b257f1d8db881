// Sets each frame's pull against that of the blink's other frames.
#include "blinks/disagreement.hpp"

#include "blinks/statistics.hpp"

namespace punctum::blinks {
namespace {

constexpr float kAssumedSquares = 20;  // that the prediction holds is assumed with the weight of so many

}  // namespace

Disagreement Disagreements::add(const Canvas& canvas, const Neighbourhood& fitted) {
    const Blink& blink = fitted.blink(0);
    const Equations& equations = fitted.equations();
    Disagreement result;
    if (blink.length() < 2) return result;
    Pull all(canvas.shared_count());
    for (int frame = blink.first; frame < blink.stop(); ++frame) all += equations.pull(0, frame);
    for (int frame = blink.first; frame < blink.stop(); ++frame) {
        if (blink.photons_in(frame) == 0) continue;
        const Pull pull = equations.pull(0, frame);
        const Shift own = equations.shift(pull);
        const Shift others = equations.shift(all - pull);
        for (const int axis : {kX, kY}) {
            const float apart = own.step[axis] - others.step[axis];
            squares_.push_back(fitted.caution() * apart * apart / (own.variance[axis] + others.variance[axis]));
            result.chi_square += squares_.back();
            ++result.freedom;
        }
    }
    // The blink's own position has taken one frame's share.
    result.chi_square *= float(result.freedom - 2) / result.freedom;
    result.freedom -= 2;
    return result;
}

float Disagreements::variance_factor() {
    const float shown = median_of(squares_) / kMedianOfSquare;
    return (squares_.size() * shown + kAssumedSquares) / (squares_.size() + kAssumedSquares);
}

}  // namespace punctum::blinks
