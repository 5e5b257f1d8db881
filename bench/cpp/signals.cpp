// Dwell times, and the inner loops of the HMM, deconvolution and the artifact maps.
#include <cmath>
#include <map>

#include "measure.hpp"
#include "punctum/artifacts.hpp"
#include "punctum/deconvolution.hpp"
#include "punctum/dwell.hpp"
#include "punctum/filter.hpp"
#include "punctum/markov.hpp"

namespace punctum::bench {
namespace {

/// Draws from a mixture of three lifetimes, in frames.
double draw_lifetime() {
    const double draw = uniform(0, 1);
    if (draw < 0.5) return 2;
    if (draw < 0.8) return 15;
    return 120;
}

void time_dwells(int n) {
    vector<int> lengths;
    while (std::ssize(lengths) < n) {
        const double lifetime = draw_lifetime();
        const int frames = int(std::exponential_distribution(1 / lifetime)(engine) + uniform(0, 1));
        if (frames >= 2) lengths.push_back(frames);
    }
    vector<dwell::Mixture> fits;
    const auto call = [&] {
        std::map<std::pair<int, bool>, int> counts;
        for (int i = 0; i < n; ++i) {
            const int until_end = 2 + i % 400;  // the end of the trace censors a longer dwell
            ++counts[{std::min(lengths[i], until_end), lengths[i] < until_end}];
        }
        dwell::Sample sample;
        for (const auto& [key, count] : counts) sample.rows.push_back({key.first - 2.0, double(count), key.second});
        fits = dwell::fit(sample, dwell::kMaxComponents);
    };
    time_task("Dwell times", n, "dwells", call,
              [&] { return "slowest lifetime " + counted(std::lround(std::exp(-fits[2].parameters[5])), "of 120"); });
}

void time_chain(int frames) {
    vector<double> table(512 * 4);
    vector<double> gradient(2 + table.size());
    for (double& entry : table) entry = uniform(0.1, 0.5);
    vector<std::uint16_t> symbols(frames);
    for (auto& symbol : symbols) symbol = std::uint16_t(uniform(0, 512));
    const vector<double> initial{0.5, 0.5};
    const vector<std::int64_t> starts{0, frames};
    time_task("One pass of an HMM of two states", frames, "",
              [&] { markov::log_likelihood({initial, table, symbols, starts}, gradient); });
}

void time_images(int side) {
    const int pixels = side * side;
    vector<float> counts(pixels);
    vector<float> estimate(pixels, 100);
    vector<float> ahead = estimate;
    vector<float> signal(pixels);
    vector<float> gradient(pixels);
    const vector<float> gain(pixels, 1);
    for (float& count : counts) count = float(100 + normal(10));
    vector<float> taps;
    for (int i = -8; i <= 8; ++i) taps.push_back(0.1995f * std::exp(float(-i * i) / 8));
    const auto blur = [&](const vector<float>& image, vector<float>& out) {
        filter(
            {Stack::packed(image.data(), 1, {side, side}), {taps.data(), 17}, {taps.data(), 17}, 1, true, out.data()});
    };
    time_task("One separable step of deconvolution", pixels, "", [&] {
        blur(ahead, signal);
        poisson_residual({pixels, counts.data(), signal.data(), nullptr, 0, 1e-6f}, signal.data());
        blur(signal, gradient);
        advance({pixels, estimate.data(), ahead.data(), gradient.data(), gain.data(), 0.5f, 1e-6f});
    });
    time_task("DETECTOR's mean shift", pixels, "",
              [&] { mean_shift({counts.data(), {side, side}, 5, 5, signal.data()}); });
}

}  // namespace

void time_signals() {
    for (const int n : {1000, 300'000}) time_dwells(n);
    for (const int frames : {10'000, 200'000}) time_chain(frames);
    for (const int side : {256, 1024}) time_images(side);
}

}  // namespace punctum::bench
