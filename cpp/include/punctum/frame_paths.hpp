// The chances of the paths that a Markov process may take within one camera frame.
#pragma once

#include <Eigen/Core>
#include <span>
#include <vector>

namespace punctum::markov {

class FramePaths {
public:
    using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

    /// `edges` holds triples, in order of time: a node, a transition as from * states + to, and the node after it.
    /// Paths start in the first nodes, one for each state. The last `ends` * states nodes are [end][last state].
    /// An edge lasts for `step`, and then the process runs on unseen for `unlit`.
    FramePaths(std::span<const int> edges, int nodes, int ends, const Matrix& generator, double step, double unlit);

    /// Returns the chances as [end][state at the next frame's start].
    Matrix chances() const { return lit().lazyProduct(unlit_); }

    /// Takes a gradient by the chances back to the generator.
    Matrix back(const Matrix& gradient) const;

private:
    struct Edge {
        int from, transition, to;
    };

    /// The chances of the last nodes, as [end][state when the exposure ends].
    Eigen::Map<const Matrix> lit() const {
        return {nodes_.data() + nodes_.size() - ends_ * generator_.rows(), ends_, generator_.rows()};
    }

    std::vector<Edge> edges_;
    int ends_;
    double step_time_, unlit_time_;
    Matrix generator_;
    Matrix step_, unlit_;        ///< the transition matrices over the two times
    std::vector<double> nodes_;  ///< the chance of reaching each node
};

}  // namespace punctum::markov
