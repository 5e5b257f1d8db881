// Tests of every model under every law: images, bounds and fits.
#include "models.hpp"
#include "punctum/images.hpp"
#include "punctum/simd.hpp"

using namespace punctum;

namespace {

constexpr Box kBox{11, 12};
const FixedGaussian kGaussian{{1.3, 1.3}};

struct Law {
    std::string name;
    Estimator estimator;
    float read_variance, excess;

    Camera camera() const { return {{100}, {0.5f}, {read_variance}, excess}; }
    FitSettings settings() const { return {estimator, {~0u, 0.02f}}; }
};

const Law kLaws[] = {
    {"Poisson", Estimator::shifted_poisson, 0, 1},          {"shifted Poisson", Estimator::shifted_poisson, 2, 1},
    {"excess noise", Estimator::shifted_poisson, 0.01f, 2}, {"least squares", Estimator::least_squares, 2, 1},
    {"Poisson and Gaussian", Estimator::exact, 2, 1},       {"EMCCD", Estimator::exact, 0.01f, 2},
    {"automatic", Estimator::automatic, 0.01f, 2}};

void append_counts(std::vector<double>& counts, const Psf& psf, Box box, const std::vector<double>& parameters) {
    for (const double photons : expected_image(psf, box, parameters)) counts.push_back(100 + 2 * photons);
}

}  // namespace

TEST_CASE("a noise-free spot gives back its parameters, with errors at the bound") {
    for (const Example& example : examples()) {
        const Psf psf = as_psf(example.psf);
        const auto truth = [&](int spot) { return example.parameters(4 + 4 * scatter(spot), 5.4, 20000, 30); };
        std::vector<double> counts;
        for (int spot = 0; spot < 17; ++spot) append_counts(counts, psf, kBox, truth(spot));
        for (const Law& law : kLaws) {
            INFO(example.name, ", ", law.name);
            const Fits fits = fit_spots(psf, view_images(counts, kBox), law.camera(), law.settings(), kTwoThreads);
            for (const int spot : {0, 16}) {
                const std::vector<double> bounds = crlb(psf, kBox, truth(spot), law.camera());
                CHECK(fits.status(spot) == Status::ok);
                CHECK(fits.p_value(spot) > 0.99);
                for (int p = 0; p < parameter_count(psf); ++p) {
                    // An exact law is skewed, so its peak lies up to a photon a pixel from the mean.
                    const bool is_skewed = law.estimator == Estimator::exact && p == parameter_count(psf) - 1;
                    const Estimate found = fits.parameter(spot, p);
                    CHECK_NEAR(found.value, truth(spot)[p], (is_skewed ? 1 : 0) + 0.15 * bounds[p]);
                    CHECK(found.error > 0.97 * bounds[p]);
                    CHECK(found.error < (law.estimator == Estimator::least_squares ? 3 : 1.03) * bounds[p]);
                }
            }
        }
    }
}

TEST_CASE("gradients match differences of images, in both precisions") {
    for (const Example& example : examples()) {
        INFO(example.name);
        const Psf psf = as_psf(example.psf);
        const std::vector<double> truth = example.parameters(5.2, 5.9, 1, 0);
        const int count = parameter_count(psf);
        for (const Precision precision : {Precision::float64, Precision::float32}) {
            std::vector<double> gradient(kBox.pixels() * count);
            evaluate_images(psf, {kBox, 1, truth.data(), {}, nullptr, gradient.data()}, precision);
            double worst = 0;
            for (int p = 0; p < count; ++p) {
                constexpr double kStep = 1e-4;
                std::vector<double> below = truth;
                std::vector<double> above = truth;
                below[p] -= kStep;
                above[p] += kStep;
                below = expected_image(psf, kBox, below);
                above = expected_image(psf, kBox, above);
                for (int i = 0; i < kBox.pixels(); ++i) {
                    worst += std::abs(gradient[i * count + p] - (above[i] - below[i]) / (2 * kStep));
                }
            }
            CHECK(worst < 1e-3);
        }
    }
}

TEST_CASE("the distance of a pair is found") {
    for (const Example& example : examples()) {
        INFO(example.name);
        const Psf psf = Pair{example.psf, false};
        std::vector<double> truth{6, 5.5, 20000, 3, 0, 1.5707963, 0, 0, 0.6, 30};
        std::vector<double> counts;
        std::ranges::copy(example.own, truth.begin() + Pair::kShared);
        append_counts(counts, psf, kBox, truth);
        std::vector<float> start(truth.begin(), truth.end());
        start[Pair::kDistance] = 2.5f;
        start[Pair::kAngle] = 0.4f;
        std::vector<Given> initial;
        for (const float& value : start) initial.push_back({&value, 0});
        for (const Law& law : kLaws) {
            FitSettings settings = law.settings();
            settings.solver.free = 0b111 | 1 << Pair::kDistance | 1 << Pair::kAngle | 1 << kBackground<Pair>;
            const Fits fits = fit_spots(psf, view_images(counts, kBox), law.camera(), settings, {}, initial);
            const Estimate distance = fits.parameter(0, Pair::kDistance);
            CHECK(fits.status(0) == Status::ok);
            CHECK_NEAR(distance.value, 3, 0.2 * distance.error);
            CHECK(fits.parameter(0, Pair::kTilt).error == 0);
        }
    }
}

TEST_CASE("boxes without a spot are flagged, however small or broken") {
    for (const Example& example : examples()) {
        for (const Box box : {Box{1, 1}, {1, 9}, {2, 2}, {9, 1}, {5, 7}}) {
            std::vector<float> counts;
            for (const float value : {100.f, 0.f, -1e9f, 1e30f, INFINITY, NAN}) {
                counts.insert(counts.end(), box.pixels(), value);
            }
            for (const Law& law : {kLaws[0], kLaws[3], kLaws[4], kLaws[5]}) {
                INFO(example.name, ", ", law.name, ", ", box.rows, " x ", box.columns);
                const Fits fits =
                    fit_spots(as_psf(example.psf), view_images(counts, box), law.camera(), law.settings());
                for (int spot = 0; spot < 5; ++spot) CHECK(fits.status(spot) != Status::ok);
                CHECK(fits.status(5) == Status::no_data);
            }
        }
    }
}

TEST_CASE("an emitter far outside the box, or outside the range of z, adds next to nothing") {
    for (const Example& example : examples()) {
        for (const double far : {-1e12, -300.0, 300.0, 1e12}) {
            INFO(example.name, " at ", far);
            std::vector<double> parameters = example.parameters(far, -far, 1, 2);
            std::vector<double> mean(kBox.pixels());
            if (!example.own.empty() && far == 300) parameters[kShape] *= 10;
            for (const Precision precision : {Precision::float64, Precision::float32}) {
                evaluate_images(as_psf(example.psf), {kBox, 1, parameters.data(), {}, mean.data()}, precision);
                CHECK_NEAR(total(mean), 2 * kBox.pixels(), 1e-3);
            }
        }
    }
}

TEST_CASE_TEMPLATE("every pixel type gives the same fit", Pixel, std::uint8_t, std::uint16_t, std::int16_t,
                   std::uint32_t, std::int32_t, float, double) {
    std::vector<Pixel> counts;
    for (const double mean : expected_image(kGaussian, {5, 7}, {3.2, 2.4, 2000, 9})) {
        counts.push_back(Pixel(std::round(mean)));
    }
    Stack stack = view_images(counts, {5, 7});
    CHECK_NEAR(fit_spots(kGaussian, stack).x(0).value, 3.2, 0.005);
    stack.data = &counts.back();
    stack.row_stride = -7;
    stack.column_stride = -1;
    CHECK_NEAR(fit_spots(kGaussian, stack).x(0).value, 7 - 3.2, 0.005);
}

TEST_CASE("a camera's maps apply to each pixel, and saturated pixels are left out") {
    std::vector<double> counts = expected_image(kGaussian, kBox, {6.3, 5.2, 5000, 20});
    std::vector<float> offsets, scales, variances;
    for (int i = 0; i < kBox.pixels(); ++i) {
        offsets.push_back(float(100 + i));
        scales.push_back(0.5f + i % 2);
        variances.push_back(1 + i % 7 * 9);
        counts[i] = offsets[i] + counts[i] / scales[i];
    }
    counts[40] = 5000;
    const Camera camera{
        {100, view_images(offsets, kBox)}, {1, view_images(scales, kBox)}, {28, view_images(variances, kBox)}, 1, 4095};
    for (const Law& law : kLaws) {
        const Fits fits = fit_spots(kGaussian, view_images(counts, kBox), camera, law.settings());
        CHECK_NEAR(fits.x(0).value, 6.3, 0.003);
        CHECK_NEAR(fits.photons(0).value, 5000, 20);
    }
}

TEST_CASE("the exact law is chosen for a dim spot on an EMCCD") {
    std::vector<double> counts;
    for (const double photons : {40, 40000}) append_counts(counts, kGaussian, kBox, {6, 5.5, photons, photons / 1000});
    std::vector<float> values(9 * 2);
    std::vector<float> deviance(2);
    std::vector<float> covariance(16 * 2);
    std::vector<std::int32_t> iterations(2);
    std::vector<Status> status(2);
    bool exact[2];
    FitJob job{view_images(counts, kBox), kLaws[6].camera(), kLaws[6].settings(), {}, {}};
    job.out = {values.data(), 2, iterations.data(), status.data(), exact, deviance.data(), covariance.data()};
    fit(kGaussian, job);
    CHECK(exact[0]);
    CHECK_FALSE(exact[1]);
    CHECK_NEAR(std::sqrt(covariance[1]), values[2 + 1], 1e-6);
}

TEST_CASE("the bound without background is the shot-noise limit, and infinite without photons") {
    const std::vector<double> bounds = crlb(FixedGaussian{{4, 4}}, {61, 61}, {30.5, 30.5, 400, 0}, {}, 0b111);
    CHECK_NEAR(bounds[kX], std::sqrt((16 + 1. / 12) / 400), 1e-5);
    CHECK_NEAR(bounds[kPhotons], 20, 1e-4);
    CHECK(bounds[3] == 0);
    CHECK(std::isinf(crlb(kGaussian, kBox, {5, 5, 0, 1})[kX]));
}

TEST_CASE("a photon far out in the tail counts in full when there is no background") {
    std::vector<float> counts(15 * 15);
    std::vector<float> zero(1);
    counts[7 * 15 + 7] = 30;
    counts[7 * 15 + 14] = 1;
    const Given initial[] = {{}, {}, {}, {zero.data(), 0}};
    const FitSettings settings{Estimator::shifted_poisson, {0b111, 0.01f}};
    const Fits fits = fit_spots(FixedGaussian{{1, 1}}, view_images(counts, {15, 15}), {}, settings, {}, initial);
    CHECK_NEAR(fits.x(0).value, 7.5 + 7. / 31, 0.01);
}

TEST_CASE("no spots give no rows, and bad arguments are refused") {
    const std::vector<float> none;
    const std::vector<float> pixels(49, 1);
    const std::vector<float> others(9);
    const Stack spots = view_images(pixels, {7, 7});
    CHECK(fit_spots(kGaussian, view_images(none, kBox)).size() == 0);
    CHECK_THROWS_AS(fit_spots(kGaussian, spots, {}, {}, {1, [] { throw std::runtime_error("stop"); }}),
                    std::runtime_error);
    CHECK_REFUSED(view_images(pixels, {7, 6}));
    CHECK_REFUSED(fit_spots(kGaussian, Stack::packed(pixels.data(), 1, {0, 7})));
    CHECK_REFUSED(fit_spots(kGaussian, spots, {{0, view_images(others, {3, 3})}}));
    CHECK_REFUSED(fit(kGaussian, {spots, {}, {}, {}, {}}));
    CHECK_REFUSED(fit_spots(FixedGaussian{{1.3, 0}}, spots));
    CHECK_REFUSED(fit_spots(Astigmatic({}, {}, {-1, 1, Depth::kMaxPlanes + 1, 1}), spots));
    CHECK_REFUSED(fit_spots(FixedBornWolf{std::get<FixedAiry>(examples()[6].psf).optics}, spots));
    CHECK_REFUSED(crlb(kGaussian, kBox, {1, 2, 3}));
    CHECK_REFUSED(SeriesTable(16, 1e9, 1e-6));
    CHECK_REFUSED(cap_simd("sse9"));
}
