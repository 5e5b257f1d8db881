// The sums over a camera's dark and lit frames.
#include "punctum/sensor_frames.hpp"

#include "common.hpp"

using namespace punctum;

TEST_CASE("a cosmic ray stays out of a pixel's powers, and does not round them") {
    const float readings[]{101, 60000, 98}, base[]{100}, shifts[]{0, 0, 0};
    float highest[]{-std::numeric_limits<float>::infinity()};
    double powers[3]{};
    add_dark_powers(Stack::packed(readings, 3, {1, 1}), base, shifts, {}, powers, highest);
    CHECK(highest[0] == 59900);
    CHECK(powers[0] == 1 - 2);
    CHECK(powers[1] == 1 + 4);
    CHECK(powers[2] == 1 - 8);
}

TEST_CASE("light that fades evenly leaves no residual") {
    const float readings[]{130, 120, 110}, offset[]{100}, trend[]{-std::sqrt(0.5f), 0, std::sqrt(0.5f)};
    float residuals[3], moments[2];
    remove_trends(Stack::packed(readings, 3, {1, 1}), offset, trend, residuals, moments);
    CHECK_NEAR(moments[0], 20, 1e-5);
    CHECK_NEAR(moments[1], 0, 1e-5);
}
