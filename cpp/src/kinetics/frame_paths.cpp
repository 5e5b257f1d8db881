// Sums the paths through a graph of sub-steps forward, and their derivatives backward.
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
    : ends_(ends), step_time_(step), unlit_time_(unlit), generator_(generator) {
    const Eigen::Index states = generator.rows();
    if (states < 1 || generator.cols() != states) throw std::invalid_argument("the generator must be a square matrix");
    if (ends < 1 || ends * states > nodes || edges.size() % 3 != 0) {
        throw std::invalid_argument("the paths need a node for each end and state, and three numbers for each edge");
    }
    edges_.reserve(edges.size() / 3);
    for (std::size_t i = 0; i < edges.size(); i += 3) {
        const Edge edge{.from = edges[i], .transition = edges[i + 1], .to = edges[i + 2]};
        const bool leads_forward = 0 <= edge.from && edge.from < edge.to && edge.to < nodes;
        if (!leads_forward || edge.transition < 0 || edge.transition >= states * states) {
            throw std::invalid_argument("an edge must lead to a later node, by a transition between two states");
        }
        edges_.push_back(edge);
    }
    step_ = exponential(step * generator);
    unlit_ = exponential(unlit * generator);
    nodes_.resize(nodes);
    std::fill_n(nodes_.begin(), states, 1.0);
    for (const Edge& edge : edges_) nodes_[edge.to] += nodes_[edge.from] * step_.data()[edge.transition];
}

Matrix FramePaths::back(const Matrix& gradient) const {
    const Eigen::Index states = generator_.rows();
    if (gradient.rows() != ends_ || gradient.cols() != states) {
        throw std::invalid_argument("the gradient must have the shape of the chances");
    }
    std::vector<double> by_node(nodes_.size());
    Eigen::Map<Matrix>(by_node.data() + by_node.size() - gradient.size(), ends_, states) =
        gradient.lazyProduct(unlit_.transpose());
    Matrix by_step = Matrix::Zero(states, states);
    for (auto edge = edges_.rbegin(); edge != edges_.rend(); ++edge) {
        const double by_edge = by_node[edge->to];
        by_step.data()[edge->transition] += by_edge * nodes_[edge->from];
        by_node[edge->from] += by_edge * step_.data()[edge->transition];
    }
    return through_exponential(generator_, step_time_, by_step) +
           through_exponential(generator_, unlit_time_, lit().transpose().lazyProduct(gradient));
}

}  // namespace punctum::markov
