import numpy as np
import pytest

from bench.blurred import fusion_series, gaussian
from punctum import Airy, Gaussian
from punctum.deconvolution import best_exposure, exposure_snr, fuse, fused_snr, sample_psf
from punctum.deconvolution.fusion import fusion_weights

PSF = gaussian(2, 2)


@pytest.mark.parametrize(
    ("photons", "lifetimes", "snr", "fused"),
    [
        (1, 1.77603, 0.7581, 0.7862),
        (10, 0.54909, 1.5469, 1.6436),
        (100, 0.17325, 2.8801, 3.0842),
        (1e3, 0.05477, 5.1975, 5.5791),
        (1e4, 0.01732, 9.2859, 9.9750),
        (1e6, 0.00173, 29.4219, 31.6149),
    ],
)
def test_the_optimum_has_its_known_values(photons, lifetimes, snr, fused):
    best = best_exposure(photons)
    assert best.lifetimes == pytest.approx(lifetimes, abs=6e-6)
    assert (best.snr, fused_snr(photons)) == pytest.approx((snr, fused), abs=6e-5)


@pytest.mark.parametrize(("photons", "exposure"), [(10, 0.55), (100, 0.17), (100, 3)])
def test_simulated_emitters_have_that_snr(photons, exposure):
    rng = np.random.default_rng(0)
    counts = rng.poisson(photons * np.minimum(rng.exponential(size=10**6), exposure))
    assert counts.mean() / counts.std() == pytest.approx(exposure_snr(exposure, photons), rel=0.01)


def test_snr_grows_as_the_fourth_root_of_the_photons():
    assert np.log(best_exposure(1e6).snr / best_exposure(1e4).snr) / np.log(100) == pytest.approx(0.25, abs=0.002)


def test_bands_and_other_photophysics():
    assert best_exposure(1000, [0.5, 0.25]).lifetimes == pytest.approx(best_exposure(100).lifetimes)
    assert best_exposure(100, moments=lambda u: (u, u**3 / 4)).lifetimes == pytest.approx(0.2)
    assert fusion_weights(600, 0.005, np.array([100.0]))[1][0] ** -0.5 == pytest.approx(fused_snr(100), rel=1e-3)


@pytest.mark.parametrize("psf", [Airy(520, 1.4), Gaussian(80)])
def test_the_transfer_function_is_the_spectrum_of_the_psf(psf):
    profile = sample_psf(psf, 20).sum(0)
    contrast = profile @ np.cos(2 * np.pi * 20 / 400 * (np.arange(len(profile)) - len(profile) // 2))
    assert psf.transfer_at(400) == pytest.approx(contrast, rel=0.03)


def test_fusion_beats_every_single_exposure():
    frequency = np.hypot(*np.meshgrid(*[np.fft.fftfreq(128)] * 2))
    bands = [(low < frequency) & (frequency <= low + 0.04) for low in (0, 0.08, 0.18)]
    seen = 1000 * np.abs(np.fft.fft2(PSF, (128, 128))) ** 2
    shining = -np.expm1(-0.02 * np.arange(1, 201))[:, None, None]
    power = 0
    for seed in range(3):
        truth, counts = fusion_series(1000, seed)
        fused = [fuse(counts, PSF, 1000, dose=0.02, periodic=True, simple=simple) for simple in (False, True)]
        power += np.abs(np.fft.fft2(np.vstack([fused, counts.cumsum(0) / (1000 * shining)]) - truth)) ** 2 / 3
    for band in bands:
        variance = (power[:, band] / (5 * 128**2 * seen[band] / 1000)).mean(1)
        assert variance[0] < variance[2:].min()
        assert variance[0] == pytest.approx(fusion_weights(200, 0.02, seen[band])[1].mean(), rel=0.1)
    errors = power.sum((1, 2))
    assert errors[0] < errors[1] < 0.5 * errors[2:].min()


def test_fusion_measures_the_dose_and_has_no_bias_at_the_edges():
    truth, counts = fusion_series(1000, 0, 64)
    counts = counts + np.random.default_rng(0).poisson(20, counts.shape)
    residual = fuse(counts[:, :41, :50], PSF, 1000, background=20) - truth[:41, :50]
    assert abs(residual.mean()) < 0.05 * truth.mean()
    assert residual[[0, -1]].std() < 2 * residual.std() < 0.06 * truth.mean()
