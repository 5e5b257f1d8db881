// The mixture of dyes.
#include "punctum/colours.hpp"

#include <random>

#include "common.hpp"

using namespace punctum::colours;

TEST_CASE("two dyes are fitted from a rough start, and each row is given to its own") {
    constexpr int kRows = 2501;  // they end within a vector
    constexpr float kError = 0.02f;
    std::mt19937 random(1);
    std::normal_distribution<float> noise(0, kError);
    std::vector<float> ratios(kRows), variances(kRows, kError * kError);
    for (int row = 0; row < kRows; ++row) ratios[row] = (row % 4 == 0 ? 0.2f : 0.7f) + noise(random);
    const Rows rows{ratios, variances};
    Dye dyes[]{{0.25, 0, 1, 0.45, 0.05}, {0.65, 0, 1, 0.45, 0.05}};
    fit_mixture(rows, dyes, 1, false);
    CHECK_NEAR(dyes[0].ratio, 0.2, 4 * kError / std::sqrt(kRows / 4));
    CHECK_NEAR(dyes[1].share, 0.75, 0.01);

    std::vector<std::int8_t> verdicts(kRows);
    double confusion[2 * 3];
    judge_rows(rows, dyes, 1, 0.5, 4, verdicts, confusion);
    int right = 0;
    for (int row = 0; row < kRows; ++row) right += verdicts[row] == (row % 4 != 0);
    CHECK(right > 0.99 * kRows);
    CHECK_NEAR(confusion[0], kRows / 4.0, 0.01 * kRows);
}
