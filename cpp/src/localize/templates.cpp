#include "localize/templates.hpp"

#include <algorithm>

#include "punctum/images.hpp"

namespace punctum {
namespace {

using Picture = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

constexpr int kPlanes = 81;
constexpr double kLeastLikeness = 0.93;  // of the PSF at any z with its nearest template

/// An emitter of one photon at the centre of the box. `depth` runs from 0 to 1 over the range of z.
Picture draw(const Psf& psf, const Detection& detection, double depth, float& z) {
    const int side = 2 * detection.reach + 1;
    double theta[kMaxParameters] = {side / 2.0, side / 2.0, 1};
    std::visit(
        [&]<class Model>(const Model& model) {
            for (int p = kShape; p < kBackground<Model>; ++p) {
                const ShapeParameter own = model.shape(p, {side, side});
                theta[p] = p == kShape && detection.has_z ? own.lower + depth * (own.upper - own.lower) : own.start;
            }
        },
        psf);
    z = float(theta[kShape]);
    Picture picture(side, side);
    ImageJob job;
    job.box = {side, side}, job.size = 1, job.parameters = theta, job.mean = picture.data();
    evaluate_images(psf, job, Precision::float64);
    return picture;
}

Picture centred(const Picture& picture) { return picture.array() - picture.mean(); }

double likeness(const Picture& a, const Picture& b) {
    return centred(a).normalized().cwiseProduct(centred(b).normalized()).sum();
}

/// Its leading singular vectors, by power iteration. `picture` becomes their sum, scaled to a total of 1.
std::vector<float> separate(Picture& picture) {
    const Eigen::Index side = picture.rows();
    Eigen::MatrixXd terms(side, 0);
    Picture rest = picture;
    do {
        Eigen::Index brightest;
        rest.rowwise().squaredNorm().maxCoeff(&brightest);
        Eigen::VectorXd across = rest.row(brightest).normalized(), down;
        for (int i = 0; i < 30; ++i)
            down = rest.lazyProduct(across), across = rest.transpose().lazyProduct(down).normalized();
        down = rest.lazyProduct(across);
        rest -= down.lazyProduct(across.transpose());
        terms.conservativeResize(side, terms.cols() + 2);
        terms.rightCols(2) << down, across;
    } while (rest.squaredNorm() > 0.03 * centred(picture).squaredNorm() && terms.cols() < 16);
    picture -= rest;
    for (Eigen::Index term = 0; term < terms.cols(); term += 2) terms.col(term) /= picture.sum();
    picture /= picture.sum();
    return {terms.data(), terms.data() + terms.size()};
}

}  // namespace

TemplateBank::TemplateBank(const Psf& psf, const Detection& detection) {
    const int planes = detection.has_z ? kPlanes : 1, last = 2 * detection.reach;
    std::vector<Picture> pictures;
    std::vector<float> z(planes);
    for (int i = 0; i < planes; ++i) pictures.push_back(draw(psf, detection, (i + 0.5) / planes, z[i]));

    double density = 0;
    for (int uncovered = 0; uncovered < planes;) {
        int chosen = uncovered;
        while (chosen + 1 < planes && likeness(pictures[uncovered], pictures[chosen + 1]) > kLeastLikeness) ++chosen;
        uncovered = chosen + 1;
        while (uncovered < planes && likeness(pictures[chosen], pictures[uncovered]) > kLeastLikeness) ++uncovered;

        Picture picture = pictures[chosen];
        const std::vector<float>& taps = taps_.emplace_back(separate(picture));
        const double norm = centred(picture).norm();
        templates_.push_back({taps.data(), int(taps.size()) / (2 * (last + 1)), float(norm), z[chosen]});
        density += (picture.topRows(last) - picture.bottomRows(last)).norm() *
                   (picture.leftCols(last) - picture.rightCols(last)).norm() / (norm * norm);
    }
    // A smooth Gaussian field has (the variance of its slope) / (2 pi)^1.5 * z exp(-z^2 / 2) maxima above z per unit
    // area (Adler, The Geometry of Random Fields, 1981).
    double height = 4;
    for (int i = 0; i < 4; ++i)
        height = std::sqrt(std::max(2 * std::log(density / 15.75 * height / detection.false_rate), 1.0));
    threshold_ = float(height);
}

bool TemplateBank::is_lobed() const {
    return std::ranges::any_of(templates_, [](const Template& one) { return one.terms > 1; });
}

}  // namespace punctum
