// Tells emitters that stay lit from the grain of the background, and takes them out of the average.
//
// The average is localized like a frame. A grain gives a fit too, but it is smoother than the PSF. So subtracting its
// fit leaves the image as rough as before or rougher, while subtracting a true emitter's leaves it smooth.
#include <algorithm>
#include <cmath>

#include "background/stages.hpp"
#include "punctum/draw.hpp"

namespace punctum {
namespace {

// The average is searched as if it were the sum of this many frames. That finds whatever is half as bright as the
// faintest spot that one frame shows.
constexpr float kSearchedFrames = 4;
// Subtracting an emitter lowers the roughness about it at least this many times. Among 1,400 grains of simulated cells,
// down to 1.5 times the PSF's width, one reached it.
constexpr float kEmitterSmoothing = 3;
// No grain of those cells was over 25 times as rough as the median pixel.
constexpr float kOutstandingRoughness = 50;
// If no spot fitted alone reaches this, none will with its neighbours, and the costly joint fits are spared.
constexpr float kPromisingSmoothing = 1.5f;
// Noise alone gives a roughness of up to this many times its mean, in a window of about a dozen independent values.
constexpr float kNoiseRoughness = 2;
constexpr float kBlurInWidths = 0.75f;  // before the fourth derivative; it keeps noise and fixed patterns from ruling
constexpr float kWindowInWidths = 1.5f;
// The background is not trusted where an emitter's light passes this many standard deviations of a frame.
constexpr float kHoleHeight = 1;
constexpr float kSaturatedShare = 0.9f;  // of the saturation level; an average above it was clipped in most frames
// Successive over-relaxation. These settle a hole of a dozen pixels across; a larger one keeps some of its start.
constexpr int kSweeps = 40;
constexpr float kOverRelaxation = 1.6f;

/// The parameters of emitters, with x and y from the image's corner.
struct Emitters {
    int count;  ///< of the parameters of one
    std::vector<double> parameters;

    std::ptrdiff_t size() const { return std::ssize(parameters) / count; }
    const double* operator[](std::ptrdiff_t index) const { return parameters.data() + index * count; }
};

/// The median of a few thousand of the pixels.
float typical(const Image& image) {
    constexpr int kMostPixels = 4096;
    std::vector<float> some;
    for (int i = 0; i < image.count(); i += image.count() / kMostPixels | 1) some.push_back(image[i]);
    const auto middle = some.begin() + some.size() / 2;
    std::ranges::nth_element(some, middle);
    return *middle;
}

Weights second_difference(Weights taps) {
    taps.insert(taps.begin(), 2, 0);
    taps.insert(taps.end(), 2, 0);
    Weights result(taps.size() - 2);
    for (std::size_t i = 0; i < result.size(); ++i) result[i] = taps[i] - 2 * taps[i + 1] + taps[i + 2];
    return result;
}

/// The local mean square of an image's detail, which is the Laplacian of its Laplacian and weighs the finest that the
/// optics pass.
class Roughness {
public:
    Roughness(float width, const Execution& execution)
        : execution_(execution),
          blur_(gaussian_taps(kBlurInWidths * width)),
          second_(second_difference(blur_)),
          fourth_(second_difference(second_)),
          window_(gaussian_taps(kWindowInWidths * width)) {}

    Image detail(const Image& image) const {
        Image sum = filtered(image, fourth_, blur_, execution_);
        const Image across = filtered(image, blur_, fourth_, execution_);
        const Image mixed = filtered(image, second_, execution_);
        for (int i = 0; i < image.count(); ++i) sum[i] += 2 * mixed[i] + across[i];
        return sum;
    }

    /// The local mean of the product of two details. That of a detail with itself is the roughness.
    Image product(Image a, const Image& b) const {
        for (int i = 0; i < a.count(); ++i) a[i] *= b[i];
        return filtered(a, window_, execution_);
    }

    /// The mean for white noise of variance 1.
    float of_noise() const {
        const auto square = [](float value) { return value * value; };
        return 2 * overlap_of(fourth_, fourth_) * overlap_of(blur_, blur_) + 2 * square(overlap_of(fourth_, blur_)) +
               4 * square(overlap_of(second_, second_)) + 8 * overlap_of(fourth_, second_) * overlap_of(second_, blur_);
    }

private:
    const Execution& execution_;
    const Weights blur_, second_, fourth_, window_;
};

class StillEmitters {
public:
    StillEmitters(const Emitter& psf, const LocalizeJob& job, const Average& average, const Execution& execution)
        : psf_(psf),
          job_(job),
          average_(average),
          roughness_(std::visit([](const auto& model) { return model.width(); }, psf), execution) {}

    /// The light of all the still emitters.
    Image light() const {
        Emitters found = fit(false);
        if (found.size() == 0) return Image(average_.photons.size);
        const Image detail = roughness_.detail(average_.photons);
        const Image before = roughness_.product(detail, detail);
        if (job_.overlap.modelled && those_that_smooth(found, detail, before, kPromisingSmoothing).size() > 0) {
            found = fit(true);
        }
        return draw(those_that_smooth(found, detail, before, kEmitterSmoothing));
    }

private:
    Emitters fit(bool together) const {
        const float frames = std::min(float(job_.frames.size), kSearchedFrames);
        LocalizeJob job = job_;
        job.frames = average_.photons.stack();
        job.camera = {.offset = {0},
                      .photons_per_count = {frames},
                      .read_variance = {frames * job_.camera.read_variance.typical},
                      .excess = job_.camera.excess};
        job.settings.solver.lowest_background *= frames;
        job.overlap = {.modelled = together};
        job.background = {};
        Emitters found{parameter_count(as_psf(psf_)), {}};
        for (const Localizations& part : localize(psf_, job)) {
            const std::size_t rows = part.status.size();
            for (std::size_t row = 0; row < rows; ++row) {
                if (part.status[row] != Status::ok && part.status[row] != Status::at_limit) continue;
                const auto theta = found.parameters.insert(found.parameters.end(), found.count, 0);
                for (int p = 0; p < found.count; ++p) theta[p] = part.values[2 * p * rows + row];
                theta[kX] += part.left[row];
                theta[kY] += part.top[row];
                theta[kPhotons] /= frames;
            }
        }
        return found;
    }

    Image draw(const Emitters& emitters) const {
        Image light(average_.photons.size);
        const std::vector<std::int32_t> frame(emitters.size(), 0);
        draw_emitters(as_psf(psf_), {.size = emitters.size(),
                                     .frame = frame.data(),
                                     .parameters = emitters.parameters.data(),
                                     .reach = 2 * job_.detection.reach,
                                     .frames = 1,
                                     .frame_size = light.size,
                                     .photons = light.pixels.data()});
        return light;
    }

    /// The emitters about which subtracting all of them lowers the roughness by `factor`, or to that of the noise.
    Emitters those_that_smooth(const Emitters& emitters, const Image& detail, const Image& before, float factor) const {
        const Image fitted = roughness_.detail(draw(emitters));
        const Image of_fits = roughness_.product(fitted, fitted);
        const Image shared = roughness_.product(fitted, detail);
        const float noise_gain = kNoiseRoughness * roughness_.of_noise();
        const float outstanding = kOutstandingRoughness * typical(before);
        const Box size = before.size;
        Emitters kept{emitters.count, {}};
        for (std::ptrdiff_t i = 0; i < emitters.size(); ++i) {
            const int row = int(std::clamp(emitters[i][kY], 0.0, size.rows - 1.0));
            const int pixel = row * size.columns + int(std::clamp(emitters[i][kX], 0.0, size.columns - 1.0));
            const float frames = std::max(average_.frames[pixel], 1.0f);
            const float noise = noise_gain * variance_at(job_.camera, average_.photons[pixel]) / frames;
            // An object that is wider than the PSF has less detail than its fit. So where the grain cannot explain the
            // roughness, only as much of the fit is subtracted as suits best.
            const float share = before[pixel] > outstanding ? std::max(shared[pixel] / of_fits[pixel], 0.0f) : 1;
            const float after = before[pixel] - 2 * share * shared[pixel] + share * share * of_fits[pixel];
            if (after < std::max(before[pixel] / factor, std::min(noise, before[pixel]))) {
                kept.parameters.insert(kept.parameters.end(), emitters[i], emitters[i] + emitters.count);
            }
        }
        return kept;
    }

    const Emitter& psf_;
    const LocalizeJob& job_;
    const Average& average_;
    const Roughness roughness_;
};

/// Replaces these pixels by the smoothest surface that meets their surroundings, which carries a slope across a hole.
void fill_holes(Image& image, const std::vector<int>& holes) {
    const Box size = image.size;
    for (int sweep = 0; sweep < kSweeps; ++sweep) {
        for (const int pixel : holes) {
            const int row = pixel / size.columns;
            const int column = pixel % size.columns;
            const float above = image[row > 0 ? pixel - size.columns : pixel];
            const float below = image[row + 1 < size.rows ? pixel + size.columns : pixel];
            const float left = image[column > 0 ? pixel - 1 : pixel];
            const float right = image[column + 1 < size.columns ? pixel + 1 : pixel];
            image[pixel] += kOverRelaxation * ((above + below + left + right) / 4 - image[pixel]);
        }
    }
}

/// Gives the pixels that no frame showed a value that makes no spot and no edge.
void fill_unknown(Average& average) {
    std::vector<int> unknown;
    double total = 0;
    for (int i = 0; i < average.photons.count(); ++i) {
        if (average.frames[i] > 0) {
            total += average.photons[i];
        } else {
            unknown.push_back(i);
        }
    }
    const float mean = float(total / std::max<std::ptrdiff_t>(average.photons.count() - std::ssize(unknown), 1));
    for (const int pixel : unknown) average.photons[pixel] = mean;
    fill_holes(average.photons, unknown);
}

/// Is above zero within a box's reach of the pixels that are saturated in the average.
Image near_saturation(const LocalizeJob& job, const Image& photons, const Execution& execution) {
    const Camera& camera = job.camera;
    const float ceiling = (camera.saturation - camera.offset.typical) * camera.photons_per_count.typical;
    Image saturated(photons.size);
    if (std::ranges::max(photons.pixels) < kSaturatedShare * ceiling) return saturated;
    for (int i = 0; i < photons.count(); ++i) saturated[i] = photons[i] >= kSaturatedShare * ceiling;
    return filtered(saturated, Weights(2 * job.detection.reach + 1, 1), execution);
}

}  // namespace

void remove_still_emitters(const Emitter& psf, const LocalizeJob& job, Average& average, const Execution& execution) {
    fill_unknown(average);
    const Image light = StillEmitters(psf, job, average, execution).light();
    const Image saturated = near_saturation(job, average.photons, execution);
    // The fits match no emitter exactly, so what they leave at its place must not be kept as background.
    std::vector<int> holes;
    for (int i = 0; i < light.count(); ++i) {
        average.photons[i] -= light[i];
        const float variance = variance_at(job.camera, average.photons[i]);
        if (light[i] * light[i] > kHoleHeight * kHoleHeight * variance || saturated[i] > 0) holes.push_back(i);
    }
    fill_holes(average.photons, holes);
}

}  // namespace punctum
