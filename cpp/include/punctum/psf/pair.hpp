// Two emitters of any one kind, at (x, y, z) -/+ distance / 2 along a unit vector.
#pragma once

#include "punctum/psf/emitter.hpp"

namespace punctum {

struct Pair {
    /// The emitters have photons * (1 -/+ imbalance) each. The vector lies at `tilt` from the z axis, and at `angle`
    /// from x towards y. Two places are kept for the parameters that the emitters share; spare ones have no effect.
    enum : int { kDistance = kShape, kImbalance, kTilt, kShared, kAngle = kShared + 2 };
    static constexpr int kCount = kAngle + 2;

    Emitter emitter;
    bool has_z;  ///< the emitter's first own parameter is z

    float width() const;
    ShapeParameter shape(int p, Box box) const;
    std::ptrdiff_t scratch_size(Box box) const;

    template <class T>
    [[gnu::noinline, gnu::flatten]] StoredImage<T, kCount> at(const Vector<T, kCount>& theta, Box box,
                                                              T* scratch) const {
        const std::ptrdiff_t pixels = box.pixels();
        for (std::ptrdiff_t i = 0; i < (kCount - 1) * pixels; ++i) scratch[i] = T(0);
        for (const int side : {-1, 1}) {
            std::visit([&](const auto& model) { add(model, T(side), theta, box, scratch); }, emitter);
        }
        return {scratch, pixels, theta[kPhotons], theta[kCount - 1]};
    }

private:
    /// Adds the image and the derivatives of the emitter on one side, which is -1 or 1, to the planes.
    template <class Model, class T>
    void add(const Model& model, const T& side, const Vector<T, kCount>& theta, Box box, T* planes) const {
        constexpr int kOwn = kBackground<Model> - kShape;
        static_assert(kShared + kOwn <= kAngle);
        T sin_angle, cos_angle, sin_tilt, cos_tilt;
        sin_cos(theta[kAngle], sin_angle, cos_angle);
        constexpr double kHalfPi = 1.5707963267948966;
        sin_cos(T(kHalfPi) - theta[kTilt], cos_tilt, sin_tilt);  // exact for a pair in the plane
        const T half = T(0.5) * side;
        const T arm = half * theta[kDistance];
        const T z_weight(has_z);

        Parameters<Model, T> own_theta;
        own_theta[kX] = theta[kX] + arm * sin_tilt * cos_angle;
        own_theta[kY] = theta[kY] + arm * sin_tilt * sin_angle;
        own_theta[kPhotons] = 1 + side * theta[kImbalance];
        own_theta[kBackground<Model>] = T(0);
        for (int k = 0; k < kOwn; ++k) own_theta[kShape + k] = theta[kShared + k];
        if constexpr (kOwn > 0) own_theta[kShape] += z_weight * arm * cos_tilt;

        const std::ptrdiff_t pixels = box.pixels();
        model.at(own_theta, box, planes + (kCount - 1) * pixels)
            .for_each([&](int pixel, const T& mean, const auto& gradient) {
                const auto at = [&](int p) -> T& { return planes[p * pixels + pixel]; };
                const T outward = gradient[kX] * cos_angle + gradient[kY] * sin_angle;
                const T by_z = z_weight * gradient[kShape];
                at(kX) += gradient[kX];
                at(kY) += gradient[kY];
                at(kPhotons) += mean;
                at(kImbalance) += side * gradient[kPhotons];
                at(kDistance) += half * (sin_tilt * outward + cos_tilt * by_z);
                at(kTilt) += arm * (cos_tilt * outward - sin_tilt * by_z);
                at(kAngle) += arm * sin_tilt * (gradient[kY] * cos_angle - gradient[kX] * sin_angle);
                for (int k = 0; k < kOwn; ++k) at(kShared + k) += gradient[kShape + k];
            });
    }
};

}  // namespace punctum
