// Sets the limits of a crowd's parameters.
#include "punctum/psf/crowd.hpp"

#include <stdexcept>

namespace punctum {

Crowd::Crowd(const Member& kind, int members, Box box) : member(kind), size(members), limits{} {
    std::visit(
        [&]<class Model>(const Model& model) {
            parameters_per_emitter = kBackground<Model>;
            sigma = model.width();
            member_scratch = model.scratch_size(box);
            if (size < 1 || size * parameters_per_emitter >= kCount) {
                throw std::invalid_argument("too many emitters for one crowd");
            }
            constexpr float kUsualSigma = 1.3f;  // up to this width, a position moves by at most a pixel in a step
            constexpr float kUnlimited = 1e30f;
            const float step = std::max(sigma / kUsualSigma, 1.0f);
            for (int i = 0; i < size * parameters_per_emitter; ++i) {
                const int p = i % parameters_per_emitter;
                if (p == kPhotons) {
                    limits[i] = {0, 1, kUnlimited, kUnlimited};
                } else if (p < kShape) {
                    limits[i] = {0, -step, (p == kX ? box.columns : box.rows) + step, step};
                } else {
                    limits[i] = model.shape(p, box);
                }
            }
        },
        member);
}

}  // namespace punctum
