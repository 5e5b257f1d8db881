import numpy as np
import pytest
from scipy import ndimage

import punctum as pt
from punctum import _core
from punctum.artifacts import detector, measure_fwhm, squirrel
from reference import detector as reference
from scenes.artifacts import PIXEL, PSF, pair, scene


@pytest.mark.parametrize("radius, value_range", [(5, 5), (10, 10), (1.5, 30)])
def test_mean_shift_is_the_references(simd, radius, value_range):
    image = np.float32(255 * reference.stretch(scene().widefield)[40:57, 30:53])
    result = _core.artifacts.mean_shift(image, radius, value_range, 1)
    # A value on the very edge of the range may fall on either side of it in float32.
    assert np.isclose(result, reference.mean_shift(image.astype(float), radius, value_range), atol=1e-3).mean() > 0.99


@pytest.mark.parametrize("window", [3, 7])
def test_detectors_steps_are_the_references(window):
    result = detector(*pair(faulty=True), **PSF, window=window, spatial_radius=3, range_radius=8)
    wide, degraded = (255 * reference.stretch(image.astype(float)) for image in (result.widefield, result.degraded))
    mask = reference.stretch(reference.stretch(reference.edges(wide)) + reference.stretch(result.saliency))
    error = mask * (1 - reference.similarity(wide, degraded, window))
    assert np.isclose(result.saliency, _core.artifacts.mean_shift(np.float32(wide), 3, 8, 1), atol=1e-3).mean() > 0.99
    np.testing.assert_allclose(result.mask, mask, atol=1e-5)
    np.testing.assert_allclose(result.error_map, error, atol=1e-3)
    assert result.mask_ssim == pytest.approx(1 - error.mean(), abs=1e-5) and result.fwhm == pytest.approx(280)


def exact_pair():
    superres = scene().superres
    return 7 * ndimage.gaussian_filter(superres, 7.5).reshape(128, 5, 128, 5).sum(axis=(1, 3)) + 100, superres


def test_an_exact_pair_scores_one():
    assert detector(*exact_pair(), fwhm=353.2, pixel_size=100).score == pytest.approx(1, abs=1e-4)
    result = squirrel(*exact_pair())
    assert result.rsp == pytest.approx(1, abs=1e-5) and result.sigma == pytest.approx(1.5, abs=0.01)


def test_squirrel_is_the_least_squares_match():
    widefield, superres = pair(faulty=True)
    result = squirrel(widefield, superres, pixel_size=PIXEL)
    np.testing.assert_allclose(result.error_map, abs(widefield - result.degraded), atol=0.01)
    assert result.rse == pytest.approx(np.sqrt(np.mean((widefield - result.degraded) ** 2)), rel=1e-4)
    assert result.rsp == pytest.approx(np.corrcoef(widefield.ravel(), result.degraded.ravel())[0, 1], abs=1e-5)
    assert np.polyfit(result.degraded.ravel().astype(float), widefield.ravel(), 1) == pytest.approx([1, 0], abs=0.01)
    for factor in 0.95, 1.05:
        assert squirrel(widefield, superres, fwhm=factor * result.fwhm, pixel_size=PIXEL).rse > result.rse


def bead_stack(sigma, scatter=0.0, slices=1):
    """Sixteen beads, each in focus in a slice of its own, and a hot pixel. Returns their widths too, in nm."""
    rng, cell = np.random.default_rng(0), round(sigma / 7)
    widths, stack = rng.normal(sigma, scatter, 16), np.zeros((slices, 4 * cell, 4 * cell))
    for index, width in enumerate(widths):
        x, y = (np.array(divmod(index, 4)) + 0.5) * cell * PIXEL + rng.uniform(-50, 50, 2)
        for z, image in enumerate(stack):
            psf = pt.Gaussian(width * np.hypot(1, (z - index % slices) / 2))
            image += pt.expected_image(psf, pt.Camera(PIXEL), image.shape, x=x, y=y, photons=sigma**2 * 3, background=1)
    stack[:, cell, cell] = 20000
    return rng.poisson(stack) + 100, widths * 2.3548


@pytest.mark.parametrize("sigma, slices", [(120, 1), (120, 5), (350, 1)])
def test_beads_give_their_width_and_its_spread(sigma, slices):
    stack, widths = bead_stack(sigma, sigma / 20, slices)
    measured = measure_fwhm(stack.squeeze(), PIXEL)
    assert np.sort(measured.beads["fwhm"]) == pytest.approx(np.sort(widths), rel=0.025)
    assert measured.fwhm == pytest.approx(np.median(widths), rel=0.01)
    assert measured.spread == pytest.approx(1.4826 * np.median(abs(widths - np.median(widths))), rel=0.25)


def test_detector_takes_beads():
    result = detector(*pair(), pixel_size=PIXEL, beads=bead_stack(280 / 2.3548)[0])
    assert result.fwhm == pytest.approx(280, rel=0.01) and len(result.beads.beads) == 16
    assert result.score == pytest.approx(detector(*pair(), **PSF).score, abs=1e-4)


def test_a_real_bead_is_a_little_wider_than_the_diffraction_limit(data):
    measured = measure_fwhm(next(data.glob("beads/exp_widefield_psf/*.tif")), 130)
    assert list(measured.beads["slice"]) == [12] and 1 < measured.fwhm / (0.51 * 520 / 0.85) < 1.3


def test_noise_holds_no_beads():
    with pytest.raises(ValueError, match="no bead"):
        measure_fwhm(np.random.default_rng(0).poisson(100, (3, 64, 64)), PIXEL)
