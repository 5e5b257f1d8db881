#include "punctum/frame_paths.hpp"

#include <algorithm>
#include <stdexcept>
#include <unsupported/Eigen/MatrixFunctions>

namespace punctum::markov {
namespace {

using Matrix = FramePaths::Matrix;

Matrix exponential(const Matrix& matrix) { return matrix.exp(); }

/// Takes a gradient by exp(time A) back to A. The corner of exp([[A, E], [0, A]]) is the derivative of exp(A) along E.
Matrix through_exponential(const Matrix& generator, double time, const Matrix& gradient) {
    const Eigen::Index k = generator.rows();
    const double size = gradient.cwiseAbs().maxCoeff();
    if (size == 0 || time == 0) return Matrix::Zero(k, k);
    Matrix block = Matrix::Zero(2 * k, 2 * k);
    block.topLeftCorner(k, k) = block.bottomRightCorner(k, k) = generator.transpose();
    block.topRightCorner(k, k) = gradient / size;
    return size * exponential(time * block).topRightCorner(k, k);
}

}  // namespace

FramePaths::FramePaths(std::span<const int> edges, int nodes, int ends, const Matrix& generator, double step,
                       double unlit)
    : edges_(edges.begin(), edges.end()), ends_(ends), step_time_(step), unlit_time_(unlit), generator_(generator) {
    const Eigen::Index k = generator.rows();
    bool sound = k > 0 && generator.cols() == k && ends > 0 && ends * k <= nodes && edges.size() % 3 == 0;
    for (std::size_t i = 0; sound && i < edges.size(); i += 3)
        sound = 0 <= edges[i] && edges[i] < edges[i + 2] && edges[i + 2] < nodes && unsigned(edges[i + 1]) < k * k;
    if (!sound) throw std::invalid_argument("bad edges or generator");
    step_ = exponential(step * generator), unlit_ = exponential(unlit * generator);
    nodes_.resize(nodes);
    std::fill_n(nodes_.begin(), k, 1.0);
    for (std::size_t i = 0; i < edges.size(); i += 3)
        nodes_[edges[i + 2]] += nodes_[edges[i]] * step_.data()[edges[i + 1]];
}

Matrix FramePaths::back(const Matrix& gradient) const {
    const Eigen::Index k = generator_.rows();
    if (gradient.rows() != ends_ || gradient.cols() != k) throw std::invalid_argument("bad size of the gradient");
    std::vector<double> by_node(nodes_.size());
    Eigen::Map<Matrix>(by_node.data() + by_node.size() - gradient.size(), ends_, k) =
        gradient.lazyProduct(unlit_.transpose());
    Matrix by_step = Matrix::Zero(k, k);
    for (std::ptrdiff_t i = std::ssize(edges_) - 3; i >= 0; i -= 3) {
        const double by_edge = by_node[edges_[i + 2]];
        by_step.data()[edges_[i + 1]] += by_edge * nodes_[edges_[i]];
        by_node[edges_[i]] += by_edge * step_.data()[edges_[i + 1]];
    }
    return through_exponential(generator_, step_time_, by_step) +
           through_exponential(generator_, unlit_time_, lit().transpose().lazyProduct(gradient));
}

}  // namespace punctum::markov
