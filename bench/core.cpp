// The C++ core alone, on one thread: fits for each model and law, and whole frames.
//
//   cmake -S . -B build/bench -DPUNCTUM_BENCH=ON && cmake --build build/bench && build/bench/punctum_bench
#include <algorithm>
#include <cstdio>
#include <ctime>
#include <random>
#include <vector>

#include "punctum/images.hpp"
#include "punctum/localize.hpp"
#include "punctum/simd.hpp"

namespace {

using namespace punctum;

constexpr double kSigma = 1.3;
const FixedGaussian kTruth{{kSigma, kSigma}};

template <class Call>
double best_seconds(Call&& call) {
    double best = 1e9;
    for (int repeat = 0; repeat < 7; ++repeat) {
        const std::clock_t start = std::clock();
        call();
        best = std::min(best, double(std::clock() - start) / CLOCKS_PER_SEC);
    }
    return best;
}

/// Poisson counts of `images` images, each with `emitters` emitters within `spread` pixels of its centre.
std::vector<std::uint16_t> simulate(int side, int images, int emitters, double spread, double photons,
                                    double background) {
    std::mt19937 random(1);
    std::uniform_real_distribution<double> place(side / 2.0 - spread, side / 2.0 + spread);
    std::vector<std::uint16_t> counts;
    std::vector<double> mean(side * side), one(side * side);
    for (int image = 0; image < images; ++image) {
        std::ranges::fill(mean, background);
        for (int i = 0; i < emitters; ++i) {
            const double theta[] = {place(random), place(random), photons, 0};
            evaluate_images(kTruth,
                            {.box = {side, side}, .size = 1, .parameters = theta, .camera = {}, .mean = one.data()},
                            Precision::float64);
            std::ranges::transform(mean, one, mean.begin(), std::plus());
        }
        for (const double value : mean) counts.push_back(std::uint16_t(std::poisson_distribution<int>(value)(random)));
    }
    return counts;
}

Stack stack_of(const std::vector<std::uint16_t>& counts, int side) {
    return {counts.data(), PixelType::uint16, std::ssize(counts) / (side * side), {side, side}, side * side, side, 1};
}

void time_fits(const char* name, const Psf& psf, Estimator estimator, const Stack& spots) {
    std::vector<float> values((2 * parameter_count(psf) + 1) * spots.size);
    std::vector<std::int32_t> iterations(spots.size);
    std::vector<Status> status(spots.size);
    FitJob job{spots, {}, {}, {}, {values.data(), spots.size, iterations.data(), status.data()}};
    job.settings.estimator = estimator;
    const double seconds = best_seconds([&] { fit(psf, job); });
    std::printf("  %-28s %12.0f fits/s, %5.1f%% ok\n", name, spots.size / seconds,
                100.0 * std::ranges::count(status, Status::ok) / spots.size);
}

}  // namespace

int main() {
    std::printf("Instruction set: %s\n", simd_name(active_simd()).data());
    for (const auto& [side, photons, background] : {std::tuple{7, 1000, 10}, {7, 200, 2}, {13, 1000, 10}}) {
        std::printf("%d x %d, %d on %d photons\n", side, side, photons, background);
        const std::vector<std::uint16_t> counts = simulate(side, 1 << 15, 1, 0.5, photons, background);
        const Stack spots = stack_of(counts, side);
        time_fits("fixed width", kTruth, Estimator::shifted_poisson, spots);
        time_fits("one width", RoundGaussian{{1.15 * kSigma, 1.15 * kSigma}}, Estimator::shifted_poisson, spots);
        time_fits("two widths", EllipticalGaussian{{1.15 * kSigma, 1.15 * kSigma}}, Estimator::shifted_poisson, spots);
        time_fits("fixed width, least squares", kTruth, Estimator::least_squares, spots);
    }
    for (const int emitters : {1, 50, 200}) {
        const std::vector<std::uint16_t> counts = simulate(256, 64, emitters, 124, 1000, 10);
        const LocalizeJob job{stack_of(counts, 256), {}, {}, {}, {}};
        std::printf("256 x 256, %3d spots a frame   %12.0f frames/s\n", emitters,
                    64 / best_seconds([&] { localize(kTruth, job); }));
    }
}
