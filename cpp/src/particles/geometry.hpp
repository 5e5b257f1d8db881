// Points and rotations as Eigen's types.
#pragma once

#include <Eigen/Core>
#include <Eigen/Geometry>

#include "punctum/particles.hpp"

namespace punctum::particles {

using Vector = Eigen::Vector3d;
using Matrix = Eigen::Matrix<double, 3, 3, Eigen::RowMajor>;

inline Vector to_vector(const Triple& triple) { return Vector(triple.data()); }
inline Triple to_triple(const Vector& vector) { return {vector.x(), vector.y(), vector.z()}; }

}  // namespace punctum::particles
