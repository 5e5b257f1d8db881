// Computes a bound, fits simulated spots and localizes simulated frames. It fails if a result is off.
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <punctum/punctum.hpp>
#include <random>
#include <vector>

namespace pt = punctum;

const pt::FixedGaussian psf{{1.3, 1.3}};  // the standard deviations along x and y, in pixels
const pt::Camera camera{.offset = {100}, .photons_per_count = {0.5f}};
const pt::Execution execution{.threads = 2, .poll = {}};

/// What the camera reads in `images` images of one emitter. Its parameters are x, y, photons and background.
std::vector<std::uint16_t> record(pt::Box box, const std::vector<double>& emitter, int images) {
    const std::vector<double> means = pt::expected_image(psf, box, emitter);
    std::mt19937 random(1);
    std::vector<std::uint16_t> counts;
    for (int image = 0; image < images; ++image) {
        for (const double mean : means) {
            counts.push_back(100 + 2 * std::poisson_distribution<std::uint16_t>(mean)(random));
        }
    }
    return counts;
}

/// Whether there is a good row for each image, and x scatters and is said to scatter as the bound allows.
bool reaches_bound(const char* name, const pt::Fits& fits, int images, double true_x, double bound) {
    double good = 0, squares = 0, errors = 0;
    for (int row = 0; row < fits.size(); ++row) {
        if (fits.status(row) != pt::Status::ok) continue;
        const auto [x, error] = fits.x(row);
        if (std::abs(x - true_x) > 10 * bound) continue;  // a search finds about one false emitter in a million pixels
        good += 1;
        squares += (x - true_x) * (x - true_x);
        errors += error;
    }
    const double scatter = std::sqrt(squares / good);
    const double reported = errors / good;
    std::printf("%s: %.0f in %d images, scatter %.4f px, reported error %.4f px\n", name, good, images, scatter,
                reported);
    const double chance = 1 / std::sqrt(2.0 * images);  // the relative error of a measured scatter
    return good > 0.99 * images && fits.size() < 1.01 * images && std::abs(scatter / bound - 1) < 4 * chance &&
           std::abs(reported / bound - 1) < 0.02;
}

int main() {
    const pt::Box box{7, 7};
    const std::vector<double> spot{3.3, 3.6, 1000, 10};
    const double bound = pt::crlb(psf, box, spot, camera)[pt::kX];
    std::printf("Cramer-Rao bound on x: %.4f px\n", bound);

    const std::vector<std::uint16_t> spots = record(box, spot, 10000);
    const pt::Fits fitted = pt::fit_spots(psf, pt::view_images(spots, box), camera, {}, execution);

    const pt::Box sensor{32, 48};
    const std::vector<std::uint16_t> movie = record(sensor, {40.3, 9.6, 1000, 10}, 1000);
    const pt::Detection detection{.reach = 3, .narrowest = 0.8f};  // about 2.5 and 0.6 times the PSF's width
    const pt::Fits found = pt::localize_frames(psf, pt::view_images(movie, sensor), camera, detection, execution);

    const bool fits_well = reaches_bound("Fitted", fitted, 10000, 3.3, bound);
    const bool finds_well = reaches_bound("Localized", found, 1000, 40.3, bound);
    return fits_well && finds_well ? 0 : 1;
}
