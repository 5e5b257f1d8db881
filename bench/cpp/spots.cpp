// Fits with every model and law, bounds, whole frames, two channels and blinks.
#include <Eigen/Cholesky>
#include <cmath>
#include <map>
#include <memory>
#include <numbers>

#include "measure.hpp"
#include "punctum/blink_fit.hpp"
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

constexpr int kSpotBox = 15;  // pixels a side on which a spot is drawn

/// Adds a spot to the means of a frame with `side` columns. Its x and y count from the frame's corner, and must leave
/// room for its box.
void add_spot(const Emitter& psf, vector<double> theta, int side, double* frame) {
    const int left = int(theta[kX]) - kSpotBox / 2;
    const int top = int(theta[kY]) - kSpotBox / 2;
    theta[kX] -= left;
    theta[kY] -= top;
    const vector<double> image = means(as_psf(psf), kSpotBox, theta);
    for (int i = 0; i < std::ssize(image); ++i) frame[(top + i / kSpotBox) * side + left + i % kSpotBox] += image[i];
}

double random_place(int side) { return uniform(kSpotBox / 2, side - kSpotBox / 2 - 1); }

std::ptrdiff_t count_ok(const vector<Localizations>& parts) {
    std::ptrdiff_t found = 0;
    for (const Localizations& part : parts) found += std::ranges::count(part.status, Status::ok);
    return found;
}

/// Unlike Python's `localize`, this is told the camera and the PSF.
void time_frames(const std::string& name, const Emitter& psf, int spots, int frames, bool has_z) {
    constexpr int kSide = 256, kDistinct = 20;
    vector<double> mean(kDistinct * kSide * kSide, 10);
    for (int spot = 0; spot < kDistinct * spots; ++spot) {
        vector<double> theta{random_place(kSide), random_place(kSide), has_z ? 2000. : 1000.};
        if (has_z) theta.push_back(uniform(-4, 4));
        theta.push_back(0);
        add_spot(psf, theta, kSide, &mean[spot / spots * kSide * kSide]);
    }
    const auto counts = repeated(record(mean, kIdeal), std::size_t(frames) * kSide * kSide);
    for (const int n : {100, frames}) {
        const LocalizeJob job{stack_of(counts, n, kSide), kIdeal, {.reach = has_z ? 6 : 3, .has_z = has_z}, {}, {}};
        std::ptrdiff_t found = 0;
        const auto call = [&] { found = count_ok(localize(psf, job)); };
        time_task(name + ", " + counted(spots, "spots a frame"), n, "frames", call,
                  [&] { return counted(found, "of ") + std::to_string(n * spots); });
    }
}

/// Both channels have the same PSF and the same places, and half of the photons each.
void time_two_channels(const Spline& spline) {
    constexpr int kSide = 160, kFrames = 100, kSpots = 10;  // the spots are those of one frame
    vector<double> mean(kFrames * kSide * kSide, 20);
    vector<JointPlace> places;
    for (int spot = 0; spot < kFrames * kSpots; ++spot) {
        const JointPlace place{spot / kSpots, {random_place(kSide), random_place(kSide)}};
        add_spot(spline, {place.point.x, place.point.y, 1650, uniform(-4, 4), 0}, kSide,
                 &mean[place.frame * kSide * kSide]);
        places.push_back(place);
    }
    const auto first = repeated(record(mean, kIdeal), 10 * mean.size());
    const auto second = repeated(record(mean, kIdeal), 10 * mean.size());
    const Position corners[] = {{0, 0}, {kSide, 0}, {0, kSide}, {kSide, kSide}};
    for (const int n : {100, 1000}) {
        const auto channel = [&](const vector<std::uint16_t>& counts) {
            return JointChannel{spline, {stack_of(counts, n, kSide), kIdeal, {.reach = 6, .has_z = true}, {}, {}}};
        };
        const JointJob job{{channel(first), channel(second)}, {corners, {2, 2}, kSide}, 10};
        std::ptrdiff_t found = 0;
        const auto judge = [&] { return counted(found, "ok"); };
        const auto fit = [&] { found = count_ok(fit_jointly(job, std::span(places).first(n))); };
        time_task("Fit two channels as one", n, "spots", fit, judge);
        time_task("Localize two channels", n, "frames", [&] { found = count_ok(localize_jointly(job)); }, judge);
    }
}

/// One window of blinks of three frames, with about one lit molecule a µm². The search starts from their true places.
void time_blinks(int frames) {
    constexpr int kSide = 64, kLength = 3, kBirths = 8;  // the births are those of one frame
    vector<double> mean(frames * kSide * kSide, 50);
    vector<double> parameters;
    vector<std::int32_t> first_frames;
    for (int blink = 0; blink < kBirths * (frames - kLength); ++blink) {
        const double x = random_place(kSide);
        const double y = random_place(kSide);
        first_frames.push_back(blink / kBirths);
        parameters.insert(parameters.end(), {x, y, 3000, 50});
        for (int age = 0; age < kLength; ++age) {
            add_spot(kWide, {x, y, 3000, 0}, kSide, &mean[(first_frames.back() + age) * kSide * kSide]);
        }
    }
    const auto counts = record(mean, kIdeal);
    const FrameWindow window[] = {{0, 0, frames, frames, 0}};
    const BlinkJob job{{kWide, {stack_of(counts, frames, kSide), kIdeal, {.reach = 4}, {}, {}}, {}},
                       std::nullopt,
                       window,
                       {std::ssize(first_frames), first_frames.data(), parameters.data(), 4},
                       {},
                       {.photons = 3000, .are_crowded = true}};
    std::ptrdiff_t found = 0;
    time_task(
        "Fit a window of blinks", frames, "", [&] { found = std::ssize(fit_blinks(job).at(0).last_frame); },
        [&] { return counted(found, "of ") + std::to_string(first_frames.size()); });
}

}  // namespace

void time_spots() {
    const SplineTable table = astigmatic_spline();
    const Spline spline{table.view(), 10, 10, -8, 0.2, kDepth};
    time_models(spline);
    for (const int n : {100, 1 << 16}) time_bounds(n);
    for (const int spots : {50, 200}) time_frames("Localize", kWide, spots, 2000, false);
    time_frames("Localize in 3D", spline, 20, 1000, true);
    time_two_channels(spline);
    for (const int frames : {16, 64}) time_blinks(frames);
}

}  // namespace punctum::bench
