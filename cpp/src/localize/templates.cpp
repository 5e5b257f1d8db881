// Chooses the planes of a PSF that serve as templates, splits each into separable terms, and sets the threshold.
#include "localize/templates.hpp"

#include <algorithm>

#include "punctum/images.hpp"

namespace punctum {
namespace {

using Picture = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

constexpr int kPlanes = 81;  // the range of z is sampled at this many planes, of which a few become templates
// The PSF at any z correlates at least this well with its nearest template. More finds fainter spots, more slowly.
constexpr double kLeastCorrelation = 0.93;
// Separable terms are added until they leave this share of a template's variance. Each costs two passes over a frame.
constexpr double kResidualVariance = 0.03;
constexpr int kMaxTerms = 8;
constexpr int kPowerIterations = 30;  // a term need not be exact, since the next one takes up what it leaves
constexpr double kEdgeOfSpot = 0.1;   // the share of its peak down to which an image counts as the spot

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
    job.box = {side, side};
    job.size = 1;
    job.parameters = theta;
    job.mean = picture.data();
    evaluate_images(psf, job, Precision::float64);
    return picture;
}

Extent extent_of(const Picture& picture) {
    const double edge = kEdgeOfSpot * picture.maxCoeff();
    const auto farthest = [&](const Eigen::VectorXd& profile) {
        const Eigen::Index centre = profile.size() / 2;
        Eigen::Index distance = centre;
        while (distance > 0 && std::max(profile[centre - distance], profile[centre + distance]) <= edge) --distance;
        return float(distance);
    };
    return {farthest(picture.colwise().maxCoeff()), farthest(picture.rowwise().maxCoeff())};
}

Picture centred(const Picture& picture) { return picture.array() - picture.mean(); }

double correlation(const Picture& a, const Picture& b) {
    return centred(a).normalized().cwiseProduct(centred(b).normalized()).sum();
}

/// Returns a picture's leading singular vectors, by power iteration. `picture` becomes their sum, scaled to a total
/// of 1.
std::vector<float> separate(Picture& picture) {
    const Eigen::Index side = picture.rows();
    Eigen::MatrixXd terms(side, 0);
    Picture residual = picture;
    do {
        Eigen::Index brightest;
        residual.rowwise().squaredNorm().maxCoeff(&brightest);
        Eigen::VectorXd across = residual.row(brightest).normalized();
        Eigen::VectorXd down;
        for (int i = 0; i < kPowerIterations; ++i) {
            down = residual.lazyProduct(across);
            across = residual.transpose().lazyProduct(down).normalized();
        }
        down = residual.lazyProduct(across);
        residual -= down.lazyProduct(across.transpose());
        terms.conservativeResize(side, terms.cols() + 2);
        terms.rightCols(2) << down, across;
    } while (residual.squaredNorm() > kResidualVariance * centred(picture).squaredNorm() &&
             terms.cols() < 2 * kMaxTerms);
    picture -= residual;
    for (Eigen::Index term = 0; term < terms.cols(); term += 2) terms.col(term) /= picture.sum();
    picture /= picture.sum();
    return {terms.data(), terms.data() + terms.size()};
}

/// The height, in standard deviations, above which filtered noise has `false_rate` maxima per pixel.
/// A smooth Gaussian field has (the variance of its slope) / (2 pi)^1.5 * z exp(-z^2 / 2) maxima above z per unit
/// area (Adler, The Geometry of Random Fields, 1981).
double threshold_for(double slope_variance, double false_rate) {
    constexpr double kTwoPiToThreeHalves = 15.75;
    constexpr double kTypicalHeight = 4;
    constexpr int kIterations = 4;  // the height enters through a logarithm, so the iteration settles at once
    double height = kTypicalHeight;
    for (int i = 0; i < kIterations; ++i) {
        height = std::sqrt(std::max(2 * std::log(slope_variance / kTwoPiToThreeHalves * height / false_rate), 1.0));
    }
    return height;
}

}  // namespace

TemplateBank::TemplateBank(const Psf& psf, const Detection& detection) {
    const int planes = detection.has_z ? kPlanes : 1;
    const int last = 2 * detection.reach;
    std::vector<Picture> pictures;
    std::vector<float> z(planes);
    for (int i = 0; i < planes; ++i) pictures.push_back(draw(psf, detection, (i + 0.5) / planes, z[i]));
    for (const Picture& picture : pictures) extents_.push_back(extent_of(picture));

    // Each template lies as far on as still covers the first plane that no template covers yet.
    double slope_variance = 0;  // summed over the templates, since each adds its own false maxima
    for (int uncovered = 0; uncovered < planes;) {
        int chosen = uncovered;
        while (chosen + 1 < planes && correlation(pictures[uncovered], pictures[chosen + 1]) > kLeastCorrelation) {
            ++chosen;
        }
        uncovered = chosen + 1;
        while (uncovered < planes && correlation(pictures[chosen], pictures[uncovered]) > kLeastCorrelation) {
            ++uncovered;
        }

        Picture picture = pictures[chosen];
        const std::vector<float>& taps = taps_.emplace_back(separate(picture));
        const double norm = centred(picture).norm();
        templates_.push_back(
            {.taps = taps.data(), .terms = int(taps.size()) / (2 * (last + 1)), .norm = float(norm), .z = z[chosen]});
        slope_variance += (picture.topRows(last) - picture.bottomRows(last)).norm() *
                          (picture.leftCols(last) - picture.rightCols(last)).norm() / (norm * norm);
    }
    threshold_ = float(threshold_for(slope_variance, detection.false_rate)) * detection.noise_factor;
}

bool TemplateBank::is_lobed() const {
    return std::ranges::any_of(templates_, [](const Template& entry) { return entry.terms > 1; });
}

}  // namespace punctum
