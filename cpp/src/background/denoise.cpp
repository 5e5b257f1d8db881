// A Wiener filter that adapts to the place. The average is split into bands of detail, each an octave coarser than the
// last, and each band is kept as far as its local power exceeds the noise's. A flat background thus comes out flat,
// and a grainy one keeps its grain.
#include <algorithm>

#include "background/stages.hpp"

namespace punctum {
namespace {

// The blurs that part the bands, in pixels. What passes the last has a hundredth of one frame's noise, and is all kept.
constexpr float kBlurs[] = {1, 2, 4};
constexpr float kWindowInBlurs = 2.5f;  // the local power then rests on a few dozen independent values
// So many values of noise have up to this many times their mean power. Subtracting less would keep patches of noise.
constexpr float kNoiseAllowance = 1.5f;

}  // namespace

State denoise(const Camera& camera, const Average& average, const Execution& execution) {
    const int pixels = average.photons.count();
    Image noise(average.photons.size);
    for (int i = 0; i < pixels; ++i) {
        noise[i] = variance_at(camera, average.photons[i]) / std::max(average.frames[i], 1.0f);
    }

    State state{Image(noise.size), 0, average.holes};
    double kept_noise = 0;
    Image fine = average.photons;
    Weights fine_taps = {1};
    for (const float blur : kBlurs) {
        const Weights coarse_taps = gaussian_taps(blur);
        Image coarse = filtered(average.photons, coarse_taps, execution);
        const auto square = [](float value) { return value * value; };
        const float noise_in_band = square(overlap_of(fine_taps, fine_taps)) -
                                    2 * square(overlap_of(fine_taps, coarse_taps)) +
                                    square(overlap_of(coarse_taps, coarse_taps));
        Image power(noise.size);  // over the noise's
        for (int i = 0; i < pixels; ++i) power[i] = square(fine[i] - coarse[i]) / (noise_in_band * noise[i]);
        power = filtered(power, gaussian_taps(kWindowInBlurs * blur), execution);
        for (int i = 0; i < pixels; ++i) {
            const float gain = 1 - kNoiseAllowance / std::max(power[i], kNoiseAllowance);
            state.photons[i] += gain * (fine[i] - coarse[i]);
            kept_noise += gain * gain / std::max(average.frames[i], 1.0f);
        }
        fine = std::move(coarse);
        fine_taps = coarse_taps;
    }
    for (int i = 0; i < pixels; ++i) state.photons[i] += fine[i];
    // A spot's fit draws about equally on the three bands.
    state.noise_share = float(kept_noise / pixels / std::size(kBlurs));
    return state;
}

}  // namespace punctum
