// The generic solver on plain scalars, as a port to another device would use it.
#include "punctum/engine/solver.hpp"

#include <doctest/doctest.h>

#include <Eigen/Cholesky>
#include <vector>

#include "punctum/engine/start.hpp"
#include "punctum/noise/least_squares.hpp"
#include "punctum/noise/shifted_poisson.hpp"
#include "punctum/psf/gaussian.hpp"

using namespace punctum;

TEST_CASE_TEMPLATE("the factorization solves for the free parameters alone", T, float, double) {
    Matrix<T, 3> a;
    a << 4, 1, 2, 1, 3, 0, 2, 0, 5;
    const Vector<T, 3> b(1, 2, 3);
    const Ldlt<T, 3> all(a, 0b111);
    const Ldlt<T, 3> outer(a, 0b101);
    CHECK(all.solve(b).isApprox(a.ldlt().solve(b)));
    CHECK((all.inverse() * a).isIdentity());
    CHECK(outer.solve(b).isApprox(Vector<T, 3>(-1. / 16, 0, 10. / 16)));
    CHECK_FALSE(all.singular());
    CHECK(Ldlt<T, 3>(b * b.transpose(), 0b111).singular());
}

TEST_CASE("the separable sum equals the sum over pixels") {
    const EllipticalGaussian model{{1.1, 1.4}};
    const Box box{6, 9};
    std::vector<double> scratch(model.scratch_size(box));
    const auto image = model.at(Vector<double, 6>(4.2, 2.7, 500, 1.2, 1.5, 3), box, scratch.data());
    Normal<double, 6> plain;
    image.for_each([&](int pixel, double mean, const Vector<double, 6>& gradient) {
        plain.score += gradient * pixel / mean;
        add_outer(plain.fisher, 1 / mean, gradient);
    });
    const auto fast = accumulate(image, [](int pixel, double mean) { return Term<double>{1 / mean, double(pixel)}; });
    CHECK(fast.score.isApprox(plain.score));
    CHECK(fast.fisher.isApprox(plain.fisher));
}

TEST_CASE_TEMPLATE("the solver recovers a noise-free spot", Law, ShiftedPoisson<float>, ShiftedPoisson<double>,
                   LeastSquares<float>, LeastSquares<double>) {
    using T = decltype(Law::dispersion);
    using First = Start<RoundGaussian, T>;
    const RoundGaussian model{{1.3, 1.3}};
    const Box box{9, 11};
    const Vector<T, 5> truth(6.2, 3.9, 2000, 1.6, 7);
    std::vector<T> scratch(model.scratch_size(box) + First::scratch_size(box));
    std::vector<T> photons(box.pixels());
    std::vector<T> shift(box.pixels(), kLeastShift);
    model.at(truth, box, scratch.data()).for_each([&](int pixel, T mean, const auto&) { photons[pixel] = mean; });
    const Law law(Readings<T>{box, photons.data(), shift.data(), 1, kLeastShift, 27, T(box.pixels())});

    SolverSettings settings;
    settings.tolerance = 0.01f;
    Progress<T, 5> fit;
    fit.theta = First(model, box, false, scratch.data())(law.data, truth, 0, settings.free, scratch.data());
    SUBCASE("with everything free") {
        solve(model, law, settings, 0, fit, scratch.data());
        CHECK(fit.converged == 1);
        for (int p = 0; p < 5; ++p) CHECK(fit.theta[p] == doctest::Approx(truth[p]).epsilon(1e-4));
    }
    SUBCASE("and leaves a fixed parameter alone") {
        settings.free = ~(1u << kShape);
        solve(model, law, settings, 0, fit, scratch.data());
        CHECK(fit.theta[kShape] == T(1.3f));
        CHECK(fit.theta[kX] == doctest::Approx(truth[kX]).epsilon(1e-2));
    }
    SUBCASE("and stops at the iteration limit") {
        settings.max_iterations = 1;
        solve(model, law, settings, 0, fit, scratch.data());
        CHECK(fit.iterations == 1);
        CHECK(fit.converged == 0);
    }
}
