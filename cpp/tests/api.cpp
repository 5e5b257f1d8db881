// The compiled library as a C++ program uses it.
#include <doctest/doctest.h>

#include <stdexcept>
#include <vector>

#include "punctum/fit.hpp"
#include "punctum/images.hpp"
#include "punctum/simd.hpp"

using namespace punctum;

TEST_CASE("a stack of images is fitted") {
    const Psf psf = FixedGaussian{{1.3, 1.3}};
    const Box box{7, 8};
    const int size = 37;
    std::vector<double> truth, means(size * box.pixels()), fisher(size * 16);
    for (int i = 0; i < size; ++i) truth.insert(truth.end(), {3 + 0.05 * i, 3.4, 1000, 5});
    evaluate_images(psf, {box, size, truth.data(), {}, means.data(), nullptr, fisher.data()}, Precision::float64);

    const std::vector<float> pixels(means.begin(), means.end());
    std::vector<float> values(9 * size);
    std::vector<std::int32_t> iterations(size);
    std::vector<Status> status(size);
    FitJob job;
    job.spots = Stack::packed(pixels.data(), size, box);
    job.out = {values.data(), size, iterations.data(), status.data()};

    SUBCASE("on every instruction set, with the errors of the Fisher matrix") {
        for (const char* name : {"baseline", "avx2", "avx512"}) {
            cap_simd(name);
            fit(psf, job, {2, {}});
            for (int i = 0; i < size; ++i) {
                const double variance = Ldlt<double, 4>(Matrix<double, 4>(&fisher[16 * i]), 15).inverse()(kX, kX);
                CHECK(status[i] == Status::ok);
                CHECK(values[i] == doctest::Approx(truth[4 * i]).epsilon(1e-3));
                CHECK(values[size + i] / std::sqrt(variance) == doctest::Approx(1).epsilon(1e-3));
            }
        }
    }
    SUBCASE("unless the poll throws") {
        CHECK_THROWS_AS(fit(psf, job, {1, [] { throw std::runtime_error("stop"); }}), std::runtime_error);
    }
    SUBCASE("unless a map has another size") {
        job.camera.offset.pixels = Stack::packed(pixels.data(), size, {3, 3});
        CHECK_THROWS_AS(fit(psf, job), std::invalid_argument);
    }
    SUBCASE("unless the box is empty") {
        job.spots.box.rows = 0;
        CHECK_THROWS_AS(fit(psf, job), std::invalid_argument);
    }
}

TEST_CASE("an unknown instruction set is refused") { CHECK_THROWS_AS(cap_simd("sse9"), std::invalid_argument); }

TEST_CASE("two Airy patterns with no distance between them are one of twice the photons") {
    const SeriesTable series(16, 0, 1e-6);
    const FixedAiry airy{{series.view(), 2, 2, 0}};
    const double one[] = {3.2, 3.6, 200, 1}, two[] = {3.2, 3.6, 100, 0, 0.3, 1, 0, 0, 2, 1};
    Eigen::Vector<double, 49> single, paired;
    evaluate_images(airy, {{7, 7}, 1, one, {}, single.data()}, Precision::float64);
    evaluate_images(Pair{airy, false}, {{7, 7}, 1, two, {}, paired.data()}, Precision::float32);
    CHECK(paired.isApprox(single, 1e-5));
    CHECK_THROWS_AS(SeriesTable(16, 1e9, 1e-6), std::invalid_argument);
}
