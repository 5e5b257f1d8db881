#include "punctum/psf/crowd.hpp"

#include <stdexcept>

namespace punctum {

Crowd::Crowd(const Member& kind, int members, Box box) : member(kind), size(members), limits{} {
    std::visit(
        [&]<class Model>(const Model& model) {
            each = kBackground<Model>, sigma = model.width(), member_scratch = model.scratch_size(box);
            if (size < 1 || size * each >= kCount) throw std::invalid_argument("too many emitters for one crowd");
            const float step = std::max(sigma / 1.3f, 1.0f);
            for (int i = 0; i < size * each; ++i) {
                const int p = i % each;
                limits[i] = p == kPhotons ? ShapeParameter{0, 1, 1e30f, 1e30f}
                            : p < kShape  ? ShapeParameter{0, -step, (p == kX ? box.columns : box.rows) + step, step}
                                          : model.shape(p, box);
            }
        },
        member);
}

}  // namespace punctum
