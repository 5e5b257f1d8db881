// Dwell times and hidden Markov chains.
#include "common.hpp"
#include "punctum/dwell.hpp"
#include "punctum/markov.hpp"

using namespace punctum;

TEST_CASE("one exponential's rate is the dwells that ended over the time observed") {
    dwell::Sample sample{{{1, 3, true}, {4, 2, true}, {9, 1, false}}, false};
    CHECK_NEAR(std::exp(dwell::fit(sample, 1)[0].parameters[1]), 5. / 20, 1e-6);
    sample.frames = true;
    CHECK_NEAR(std::exp(dwell::fit(sample, 1)[0].parameters[1]), std::log(1 + 5. / 20), 1e-6);
    sample.rows.resize(1);
    CHECK(std::isfinite(dwell::fit(sample, dwell::kMaxComponents).back().log_likelihood));
    CHECK_REFUSED(dwell::fit(sample, dwell::kMaxComponents + 1));
    sample.rows.clear();
    CHECK_REFUSED(dwell::fit(sample, 1));
}

TEST_CASE("two exponentials are recovered from their expected counts") {
    dwell::Sample sample{{}, true, 2, 60};
    for (int excess = 0; excess < 60; ++excess)
        sample.rows.push_back({double(excess), 900 * std::exp(-0.5 * excess) + 100 * std::exp(-0.05 * excess), true});
    const std::vector<dwell::Mixture> fits = dwell::fit(sample, 3);
    CHECK(fits[1].converged);
    CHECK_NEAR(std::exp(dwell::quantity(sample, fits[1].parameters, 2).value), 0.5, 1e-4);
    CHECK_NEAR(std::exp(dwell::quantity(sample, fits[1].parameters, 3).value), 0.05, 1e-4);
    CHECK_NEAR(fits[2].log_likelihood, fits[1].log_likelihood, 1e-3);
    CHECK(dwell::climb(sample, fits[1].parameters, {2, 0, 100}).log_likelihood < fits[1].log_likelihood);
}

TEST_CASE("a chain whose symbols show its states has the likelihood of its steps, and decodes to them") {
    for (int states = 2; states <= markov::kMaxStates; ++states) {
        INFO(states, " states");
        const std::vector<double> initial(states, 1.0 / states);
        std::vector<double> table(states * states * states, 1e-12), parts(table.size() * states);
        for (int i = 0; i < states * states; ++i) {
            const int symbol = i / states;
            const int cell = i * states + symbol;
            table[cell] = parts[(symbol * states + symbol) * states * states + cell % (states * states)] = 1.0 / states;
        }
        std::vector<std::uint16_t> symbols;
        for (int i = 0; i < 2000; ++i) symbols.push_back(std::uint16_t(states * scatter(i)));
        const std::vector<std::int64_t> starts{0, 1, 1, 1500, 2000};
        const markov::Chain chain{initial, table, symbols, starts};

        std::vector<double> gradient(states + table.size());
        CHECK_NEAR(markov::log_likelihood(chain, gradient, kTwoThreads), -2000 * std::log(states), 1e-6);
        CHECK_NEAR(std::inner_product(table.begin(), table.end(), gradient.begin() + states, 0.0), 2000, 1e-6);
        std::vector<std::int8_t> decoded(symbols.size());
        markov::decode(chain, parts, decoded, kTwoThreads);
        CHECK(std::ranges::equal(decoded, symbols));

        const std::int64_t none[] = {0};
        CHECK_REFUSED(markov::log_likelihood({initial, table, {}, none}, gradient));
        symbols[7] = std::uint16_t(states);
        CHECK_REFUSED(markov::log_likelihood(chain, gradient));
    }
}
