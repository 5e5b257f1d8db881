// Fits with every model and law, bounds, and whole frames.
#include <Eigen/Cholesky>
#include <cmath>
#include <map>
#include <memory>
#include <numbers>

#include "measure.hpp"
#include "punctum/images.hpp"
#include "punctum/localize.hpp"

namespace punctum::bench {
namespace {

const FixedGaussian kWide{{1.3, 1.3}}, kNarrow{{0.648, 0.648}};
const double kVariance[] = {1.69, 0, 1.69};
const DefocusCurve kCurveX{3, 4, 3, kVariance}, kCurveY{-3, 4, 3, kVariance};
const Depth kDepth{-6, 6, 7, 1.63f};
const Astigmatic kAstigmatic(kCurveX, kCurveY, kDepth);
const Camera kIdeal{{100}, {1}}, kScmos{{100}, {0.1f}, {2.25f}}, kEmccd{{100}, {0.05f}, {0.01f}, 2};

vector<double> means(const Psf& psf, int side, const vector<double>& parameters) {
    const std::ptrdiff_t n = std::ssize(parameters) / parameter_count(psf);
    vector<double> mean(n * side * side);
    evaluate_images(psf, {{side, side}, n, parameters.data(), {}, mean.data()}, Precision::float32);
    return mean;
}

vector<std::uint16_t> record(const vector<double>& mean, const Camera& camera) {
    vector<std::uint16_t> counts;
    for (const double value : mean) {
        double photons = std::poisson_distribution<int>(value)(engine);
        if (camera.excess > 1 && photons > 0) photons = std::gamma_distribution(photons)(engine);
        if (camera.read_variance.typical > 0) photons += normal(std::sqrt(camera.read_variance.typical));
        counts.push_back(
            std::uint16_t(std::lround(camera.offset.typical + photons / camera.photons_per_count.typical)));
    }
    return counts;
}

/// Returns `values` over and over, as simulating takes far longer than fitting.
template <class T>
vector<T> repeated(const vector<T>& values, std::size_t size) {
    vector<T> result(size);
    for (std::size_t i = 0; i < size; ++i) result[i] = values[i % values.size()];
    return result;
}

Stack stack_of(const vector<std::uint16_t>& counts, std::ptrdiff_t size, int side) {
    return {counts.data(), PixelType::uint16, size, {side, side}, side * side, side, 1};
}

struct Spots {
    const char* name;
    Psf psf;
    int side;
    vector<double> truth;  ///< the parameters, from the photons on
    double spread = 0;     ///< how far the model's first own parameter varies, to either side
    Estimator estimator = Estimator::shifted_poisson;
    Camera camera = kIdeal;
    FreeMask free = ~0u;
    std::map<int, float> start = {};
};

void time_fits(const Spots& scene, const char* unit) {
    constexpr int kDistinct = 2048;  // spots that are simulated, and then repeated
    const int k = parameter_count(scene.psf);
    const int large = scene.side == 7 ? 1 << 16 : 1 << 14;
    vector<double> truth;
    for (int i = 0; i < kDistinct; ++i) {
        truth.insert(truth.end(), {scene.side / 2.0 + uniform(-0.5, 0.5), scene.side / 2.0 + uniform(-0.5, 0.5)});
        truth.insert(truth.end(), scene.truth.begin(), scene.truth.end());
        truth[i * k + kShape] += scene.spread * uniform(-1, 1);
    }
    const auto counts =
        repeated(record(means(scene.psf, scene.side, truth), scene.camera), large * scene.side * scene.side);
    for (const int n : {100, large}) {
        vector<float> values((2 * k + 1) * n);
        vector<std::int32_t> iterations(n);
        vector<Status> status(n);
        const auto exact = std::make_unique<bool[]>(n);
        FitJob job{stack_of(counts, n, scene.side), scene.camera, {}, {}, {}};
        job.out = {values.data(), n, iterations.data(), status.data(), exact.get()};
        job.settings.estimator = scene.estimator;
        job.settings.solver.free = scene.free;
        for (const auto& [parameter, value] : scene.start) job.initial[parameter] = {&value, 0};
        const auto judge = [&] {
            double squares = 0, variances = 0;
            for (int i = 0; i < n; ++i) {
                if (status[i] != Status::ok) continue;
                squares += std::pow(values[i] - truth[i % kDistinct * k], 2);
                variances += std::pow(values[n + i], 2);
            }
            return "x RMSE / reported " + std::to_string(std::sqrt(squares / variances)).substr(0, 4) + ", " +
                   counted(std::ranges::count(status, Status::ok), "ok");
        };
        time_task(std::string("Fit ") + scene.name, n, unit, [&] { fit(scene.psf, job); }, judge);
    }
}

SplineTable astigmatic_spline() {
    vector<double> planes;
    for (int plane = -40; plane <= 40; ++plane) planes.insert(planes.end(), {10.5, 10.5, 1, 0.2 * plane, 0});
    const vector<double> samples = means(kAstigmatic, 21, planes);
    return {vector<float>(samples.begin(), samples.end()).data(), 81, {21, 21}};
}

void time_models(const Spline& spline) {
    using enum Estimator;
    constexpr double kAlpha = 2.042, kPhasePerZ = 0.876, kFlat = std::numbers::pi / 2;  // NA 1.3, 520 nm, 130 nm pixels
    const SeriesTable focused(27, 0, 1e-6), defocused(27, 7, 1e-6), wide(43, 7, 1e-6), wide_focused(43, 0, 1e-6);
    constexpr FreeMask kPair = ~(1u << Pair::kImbalance | 1u << Pair::kTilt | 3u << Pair::kShared);
    const Spots scenes[] = {
        {"a Gaussian, fixed width", kWide, 7, {1000, 10}},
        {"a Gaussian, free width", RoundGaussian{{1.5, 1.5}}, 7, {1000, 1.3, 10}},
        {"a Gaussian, two widths", EllipticalGaussian{{1.5, 1.5}}, 7, {1000, 1.3, 1.3, 10}},
        {"a Gaussian, least squares", RoundGaussian{{1.5, 1.5}}, 7, {1000, 1.3, 10}, 0, least_squares},
        {"a Gaussian, 13 x 13", kNarrow, 13, {1000, 10}},
        {"astigmatic", kAstigmatic, 13, {2000, 0, 10}, 4},
        {"a spline", spline, 13, {2000, 0, 10}, 4},
        {"Airy", FixedAiry{{focused.view(), kAlpha, kAlpha, 0}}, 13, {1000, 10}},
        {.name = "Born-Wolf",
         .psf = FixedBornWolf{{defocused.view(), kAlpha, kAlpha, kPhasePerZ}},
         .side = 13,
         .truth = {1000, 2.3, 10},
         .spread = 1.5,
         .start = {{kShape, 2.3f}}},
        {.name = "a pair",
         .psf = Pair{kNarrow, false},
         .side = 13,
         .truth = {1000, 1.54, 0, kFlat, 0, 0, 0.5, 10},
         .free = kPair,
         .start = {{kX, 6.5f}, {kY, 6.5f}, {kPhotons, 900.f}}},
        {"by the exact sCMOS law", kNarrow, 13, {1000, 10}, 0, exact, kScmos},
        {"by the exact EMCCD law", kNarrow, 13, {1000, 10}, 0, exact, kEmccd},
    };
    for (const Spots& scene : scenes) time_fits(scene, "spots");
    const Spots variants[] = {
        {"astigmatic, turned axes", TurnedAstigmatic{kCurveX, kCurveY, kDepth, 0.8, 0.6}, 13, {2000, 0, 10}, 4},
        {"Airy, free width", ScaledAiry{{wide_focused.view(), kAlpha, 1.6 * kAlpha, 0}}, 13, {1000, kAlpha, 10}},
        {.name = "Born-Wolf, free width",
         .psf = ScaledBornWolf{{wide.view(), kAlpha, 1.6 * kAlpha, kPhasePerZ}},
         .side = 13,
         .truth = {1000, 2.3, kAlpha, 10},
         .spread = 1.5,
         .start = {{kShape, 2.3f}}},
        {"sCMOS, shifted Poisson law", kNarrow, 13, {1000, 10}, 0, shifted_poisson, kScmos},
        {"EMCCD, excess noise", kNarrow, 13, {1000, 10}, 0, shifted_poisson, kEmccd},
        {"EMCCD, automatic law", kNarrow, 13, {50, 0.1}, 0, automatic, kEmccd},
    };
    for (const Spots& scene : variants) time_fits(scene, "");
}

/// Times the Fisher matrices, and their inverses.
void time_bounds(int n) {
    using Matrix = Eigen::Matrix<double, 6, 6>;
    const vector<double> parameters = repeated<double>({3.5, 3.5, 1000, 1.3, 1.3, 10}, 6 * n);
    vector<double> fisher(36 * n), bounds(n);
    time_task("Bounds", n, "spots", [&] {
        evaluate_images(EllipticalGaussian{{1.3, 1.3}},
                        {{7, 7}, n, parameters.data(), {}, nullptr, nullptr, fisher.data()}, Precision::float64);
        for (int i = 0; i < n; ++i)
            bounds[i] = std::sqrt(Matrix::Map(&fisher[36 * i]).llt().solve(Matrix::Identity())(0));
    });
}

/// Unlike Python's `localize`, this is told the camera and the PSF.
void time_frames(const std::string& name, const Emitter& psf, int spots, int frames, bool has_z) {
    constexpr int kSide = 256, kBox = 15, kDistinct = 20;
    vector<double> mean(kDistinct * kSide * kSide, 10);
    for (int spot = 0; spot < kDistinct * spots; ++spot) {
        vector<double> theta{uniform(7, 8), uniform(7, 8), has_z ? 2000. : 1000.};
        if (has_z) theta.push_back(uniform(-4, 4));
        theta.push_back(0);
        const vector<double> image = means(as_psf(psf), kBox, theta);
        const int corner =
            (spot / spots * kSide + int(uniform(0, kSide - kBox))) * kSide + int(uniform(0, kSide - kBox));
        for (int i = 0; i < kBox * kBox; ++i) mean[corner + i / kBox * kSide + i % kBox] += image[i];
    }
    const auto counts = repeated(record(mean, kIdeal), std::size_t(frames) * kSide * kSide);
    for (const int n : {100, frames}) {
        const LocalizeJob job{stack_of(counts, n, kSide), kIdeal, {.reach = has_z ? 6 : 3, .has_z = has_z}, {}, {}};
        std::ptrdiff_t found = 0;
        const auto call = [&] {
            found = 0;
            for (const Localizations& part : localize(psf, job)) found += std::ranges::count(part.status, Status::ok);
        };
        time_task(name + ", " + counted(spots, "spots a frame"), n, "frames", call,
                  [&] { return counted(found, "of ") + std::to_string(n * spots); });
    }
}

}  // namespace

void time_spots() {
    const SplineTable table = astigmatic_spline();
    const Spline spline{table.view(), 10, 10, -8, 0.2, kDepth};
    time_models(spline);
    for (const int n : {100, 1 << 16}) time_bounds(n);
    for (const int spots : {50, 200}) time_frames("Localize", kWide, spots, 2000, false);
    time_frames("Localize in 3D", spline, 20, 1000, true);
}

}  // namespace punctum::bench
