// Links, and the likelihood of jumps.
#include "punctum/tracking.hpp"

#include <numbers>

#include "common.hpp"

using namespace punctum;

TEST_CASE("two rivals for one link share it by their odds, and the nearer gets it") {
    constexpr double kShare = 0.6, kVariance = 1e4, kDensity = 1e-5;
    const double x[]{0, 50, -150}, y[]{0, 0, 0}, error[]{0, 0, 0}, density[]{kDensity, kDensity, kDensity};
    const std::int64_t frames[]{0, 1, 1};
    const Points points{.size = 3, .position = {x, y}, .error = {error, error}, .layer = frames};
    TrackLinker linker(points, density, {.reaches = {500}, .most_strangers = 100},
                       {{.lag = 1, .share = kShare, .lateral = kVariance, .axial = 0}});
    linker.propagate(5);

    const auto odds = [&](double jump) {
        const double gaussian = std::exp(-jump * jump / (2 * kVariance)) / (2 * std::numbers::pi * kVariance);
        return kShare * gaussian / ((1 - kShare) * (1 - kShare) * kDensity);
    };
    const double total = 1 + odds(50) + odds(150);
    const Tracks tracks = linker.likeliest();
    CHECK(tracks.track[1] == tracks.track[0]);
    CHECK(tracks.track[2] != tracks.track[0]);
    CHECK_NEAR(tracks.probability[1], odds(50) / total, 1e-5);
    CHECK_NEAR(linker.log_total_odds(), std::log(total), 1e-5);
}

TEST_CASE("two jumps have the likelihood of a Gaussian whose covariance is the blur less the shared error") {
    constexpr double kSpread = 9000, kBlur = 1.0 / 6;
    const double x[]{0, 120, 70}, y[]{0, 0, 0}, error[]{10, 20, 30};
    const std::int64_t frames[]{0, 1, 3};
    const Points points{.size = 3, .position = {x, y}, .error = {error, error}, .layer = frames};

    const double first = kSpread * (1 - 2 * kBlur) + 10 * 10 + 20 * 20;
    const double second = kSpread * (2 - 2 * kBlur) + 20 * 20 + 30 * 30;
    const double covariance = kSpread * kBlur - 20 * 20;
    const double determinant = first * second - covariance * covariance;
    const double chi_square = (120 * 120 * second + 2 * 120 * 50 * covariance + 50 * 50 * first) / determinant;
    const double expected = -chi_square / 2 - std::log(4 * std::numbers::pi * std::numbers::pi * determinant);
    CHECK_NEAR(jump_likelihood(points, 0, 2, kSpread, {.blur = kBlur}).value, expected, 1e-9);
}

TEST_CASE("a crowded cell has its own share, and sparse cells pool theirs") {
    const std::vector<std::int64_t> columns{0, 0, 0, 0, 0, 0, 4, 7}, rows(8, 0);
    const std::vector<double> shares = local_shares(columns, rows, 2);
    CHECK_NEAR(shares.front(), 6.0 / 8, 1e-12);
    CHECK_NEAR(shares.back(), 2.0 / 8 / 4, 1e-12);
}
