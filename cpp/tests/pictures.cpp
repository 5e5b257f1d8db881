// What is done with pictures: filters, artifact maps, deconvolution and bleaching.
#include "common.hpp"
#include "punctum/artifacts.hpp"
#include "punctum/bleaching.hpp"
#include "punctum/deconvolution.hpp"
#include "punctum/filter.hpp"

using namespace punctum;

namespace {

constexpr Box kSizes[] = {{1, 1}, {1, 19}, {18, 1}, {5, 16}, {7, 67}, {259, 3}};

std::vector<float> pattern(int size, int seed = 0) {
    std::vector<float> values(size);
    for (int i = 0; i < size; ++i) values[i] = float(0.5 + scatter(i + seed));
    return values;
}

int mirror(int index, int size) {
    const int folded = (index + 20 * size) % (2 * size);
    return folded < size ? folded : 2 * size - 1 - folded;
}

/// Compares with the sum that filter.hpp states.
void check_filter(FilterJob job) {
    const Box in = job.images.box;
    const Box size = filtered_size(job);
    std::vector<float> out(size.pixels());
    job.out = out.data();
    filter(job, kTwoThreads);
    const auto source = [&](const Taps& taps, int result, int tap, int length) {
        if (taps.first) return taps.first[result] + tap;
        return mirror(job.step * result + tap - (job.mirror ? taps.size / 2 : 0), length);
    };
    const auto weight = [](const Taps& taps, int result, int tap) {
        return taps.data[(taps.first ? result * taps.size : 0) + tap];
    };
    int misses = 0;
    for (int at = 0; at < size.pixels(); ++at) {
        const int row = at / size.columns;
        const int column = at % size.columns;
        double sum = 0;
        for (int i = 0; i < job.down.size; ++i) {
            for (int j = 0; j < job.across.size; ++j) {
                const int from =
                    source(job.down, row, i, in.rows) * in.columns + source(job.across, column, j, in.columns);
                sum += weight(job.down, row, i) * weight(job.across, column, j) *
                       static_cast<const float*>(job.images.data)[from];
            }
        }
        misses += !(std::abs(out[at] / sum - 1) < 1e-5);
    }
    CHECK(misses == 0);
}

}  // namespace

TEST_CASE("filters equal their sums, up to the edges") {
    for (const Box box : kSizes) {
        INFO(box.rows, " x ", box.columns);
        const std::vector<float> image = pattern(box.pixels()), down = pattern(5, 1), across = pattern(8, 2);
        const Stack stack = Stack::packed(image.data(), 1, box);
        for (const int step : {1, 2, 3}) {
            check_filter({stack, {down.data(), 5}, {across.data(), 8}, step, true});
            const FilterJob within{stack, {down.data(), 5}, {across.data(), 8}, step};
            if (box.rows >= 5 && box.columns >= 8) check_filter(within);
        }
        const int rows[] = {0, 0, box.rows - 1}, columns[] = {0, box.columns / 2, box.columns - 1};
        check_filter({stack, {down.data(), 1, rows, 3}, {across.data(), 1, columns, 3}});
        CHECK_REFUSED(filtered_size({stack, {down.data(), 300}, {across.data(), 1}}));
    }
}

TEST_CASE("the mean shift keeps a step sharp") {
    for (const Box box : kSizes) {
        std::vector<float> image(box.pixels()), out(box.pixels());
        for (int i = 0; i < box.pixels(); ++i) image[i] = i % box.columns < 9 ? 10.f : 100.f;
        mean_shift({image.data(), box, 3, 5, out.data()}, kTwoThreads);
        for (int i = 0; i < box.pixels(); ++i) CHECK_NEAR(out[i], image[i], 1e-3);
    }
}

TEST_CASE("points are deposited whole, and factors stay within their limit") {
    for (const Box box : kSizes) {
        const std::vector<double> x{0, box.columns - 1e-9, -0.1, NAN}, y{0, box.rows - 1e-9, 0, 0};
        std::vector<float> image(box.pixels());
        CHECK(deposit(x.data(), y.data(), 4, 1, box, image.data()) == 2);
        CHECK_NEAR(total(image), 2, 1e-6);

        const int size = 4 * box.pixels();
        const std::vector<float> fine(size, 3), ones(size, 1), stiffness(box.pixels(), 1);
        std::vector<float> factor = ones, previous = ones, gradient(size, 100);
        reweight({.box = box,
                  .fine = fine.data(),
                  .curvature = ones.data(),
                  .stiffness = stiffness.data(),
                  .limit = 2,
                  .momentum = 0,
                  .factor = factor.data(),
                  .previous = previous.data(),
                  .gradient = gradient.data()});
        CHECK(gradient == std::vector<float>(size, 6));
    }
}

TEST_CASE("the steps of Richardson-Lucy follow their formulas at any length") {
    for (const int size : {0, 1, 15, 16, 17, 100}) {
        const std::vector<float> counts = pattern(size), signal = pattern(size, 3), backgrounds(size, 0.25f);
        for (const float* each : {backgrounds.data(), static_cast<const float*>(nullptr)}) {
            const Comparison job{size, counts.data(), signal.data(), each, 0.25f, 1e-6f};
            std::vector<float> residual(size), estimate = signal, ahead = signal;
            poisson_residual(job, residual.data());
            advance({size, estimate.data(), ahead.data(), residual.data(), backgrounds.data(), 0.5f, 1e-6f});
            double loss = 0;
            for (int i = 0; i < size; ++i) {
                const double mean = signal[i] + 0.25;
                const double ratio = 1 + 0.25 * residual[i];
                loss += mean - counts[i] + counts[i] * std::log(counts[i] / mean);
                CHECK_NEAR(residual[i], counts[i] / mean - 1, 1e-5);
                CHECK_NEAR(estimate[i], signal[i] * ratio, 1e-5);
                CHECK_NEAR(ahead[i], signal[i] * std::pow(ratio, 1.5), 1e-4);
            }
            CHECK_NEAR(poisson_loss(job, kTwoThreads), loss, 1e-4);
        }
    }
}

TEST_CASE("a series is made to fall by pooling where it rises") {
    std::vector<double> series{1, 3, 1, -1, 4, 3, 2, 1};
    project_falling(series.data(), 2, 4);
    project_falling(nullptr, 0, 4);
    CHECK(series == std::vector<double>{2, 2, 1, 0, 4, 3, 2, 1});
}

TEST_CASE("the sampler of a bleaching series agrees with the exact posterior") {
    constexpr int kMost = 7, kSamples = 1000;
    const std::vector<float> counts{21, 12, 13, 9, 3, 8}, background(6, 0.5f);
    const std::vector<float> each{0.8f, 0.2f, 0.2f, 0.8f}, sliding{0.2f, 0.8f, 0.2f};
    const std::vector<double> brightness(6, 9), survival(6, 0.7), prior(2, 1.5);
    std::vector<double> log_prior;
    for (int i = 0; i < 2 * (kMost + 1); ++i) {
        const int count = i % (kMost + 1);
        log_prior.push_back(count * std::log(1.5) - 1.5 - std::lgamma(count + 1));
    }
    BleachingSeries series{.frames = 3,
                           .grid = {1, 2},
                           .image = {1, 2},
                           .counts = counts.data(),
                           .background = background.data(),
                           .brightness = brightness.data(),
                           .survival = survival.data(),
                           .footprints = each.data(),
                           .footprint = {1, 2},
                           .sliding = false,
                           .overhang = {0, 0}};
    const ExactPosterior exact = exact_bleaching(series, kMost, log_prior.data(), kTwoThreads);
    CHECK_NEAR(total(exact.first), 1, 1e-9);
    for (const bool slides : {false, true}) {
        if (slides) {
            series.footprints = sliding.data();
            series.footprint = {1, 3};
            series.overhang = {0, 1};
        }
        series.sliding = slides;
        std::vector<std::uint16_t> drawn(2 * kSamples);
        std::vector<float> mean(6);
        sample_bleaching(series, {.moves = 100000,
                                  .samples = kSamples,
                                  .seed = 1,
                                  .prior = prior.data(),
                                  .drawn = drawn.data(),
                                  .mean = mean.data(),
                                  .progress = [](std::int64_t) {}});
        for (int i = 0; i < 6; ++i) CHECK_NEAR(mean[i], exact.mean[i], 4 * 0.7 / std::sqrt(kSamples));
    }
}
