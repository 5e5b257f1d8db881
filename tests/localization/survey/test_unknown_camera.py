from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage, stats

import punctum as pt
from punctum.localization.job import Job
from punctum.simulation.movies import simulate_movie
from scenes.spots import EMCCD, SCMOS, UNKNOWN, record, scatter_emitters, score_isolated


@pytest.mark.parametrize("camera", [SCMOS, EMCCD], ids=["scmos", "emccd"])
@pytest.mark.parametrize(
    ("sigma", "photons", "background"),
    [(130, 1000, 10), (130, 400, 0.5), (80, 10000, 10), (60, 3000, 10), (250, 3000, 5)],
)
def test_errors_and_photons_are_right_with_only_the_pixel_size(camera, sigma, photons, background):
    movie, truth = record(camera, sigma, photons, background, shape=(500, 56, 72))
    table = pt.localize(movie, UNKNOWN)
    result = score_isolated(table, truth, 7 * max(sigma, 100))
    assert len(result.found) > 0.98 * len(result.truth)
    assert result.scatter("x", "y") == pytest.approx(1, abs=0.1)
    assert result.found["photons"].mean() == pytest.approx(photons, rel=0.1)
    assert table.attrs["psf"]["sigma"] == pytest.approx(sigma, rel=0.03)
    assert table.attrs["measured"]["kind"] == ("emccd" if camera is EMCCD else "scmos_or_ccd")
    measured = table.attrs["measured"]["counts_per_photon"]
    assert abs(measured["value"] - 1 / camera.photons_per_count) < 4 * measured["error"]
    # Positions locked to the pixel grid would err by an amount that follows their place in the pixel.
    phase = 2 * np.pi * result.truth["x"] / 100
    assert stats.pearsonr(np.sin(phase), result.deviation("x")).pvalue > 1e-4


def test_an_elliptical_psf_is_measured_as_one():
    movie, _ = record(sigma=(110, 160))
    assert pt.localize(movie, UNKNOWN).attrs["psf"]["sigma"] == pytest.approx([110, 160], rel=0.03)


def test_a_gain_that_the_movie_cannot_show_gives_counts_and_no_photons():
    movie, truth = record(photons=1500, background=800, shape=(60, 56, 72), per_frame=2, margin=4)
    with pytest.warns(UserWarning, match="does not show the camera's gain"):
        table = pt.localize(movie, UNKNOWN)
    result = score_isolated(table, truth)
    assert table[["photons", "photons_error", "background"]].isna().all(axis=None)
    assert table.attrs["sources"]["electrons_per_count"] == "assumed"
    assert result.found["counts"].mean() == pytest.approx(1500 / 0.48, rel=0.1)
    assert result.scatter("x", "y") == pytest.approx(1, abs=0.2)


def test_a_kind_that_the_movie_cannot_show_gives_no_photons_until_it_is_stated():
    camera = pt.Camera(100, offset=100, electrons_per_count=0.2)
    slope = np.broadcast_to(np.linspace(2000, 6000, 72), (56, 72))  # it shows the gain, and is too bright to be skewed
    movie, truth = record(camera, photons=30_000, background=slope, shape=(60, 56, 72))
    with pytest.warns(UserWarning, match="whether the camera is an EMCCD"):
        assert pt.localize(movie, UNKNOWN)["photons"].isna().all()
    stated = pt.localize(movie, replace(UNKNOWN, em_gain=1))
    assert score_isolated(stated, truth).found["photons"].mean() == pytest.approx(30_000, rel=0.15)


def test_noise_smoothed_by_the_readout_does_not_shrink_the_errors():
    movie, truth = record(EMCCD, shape=(400, 56, 72), margin=3)
    trailing = ndimage.correlate1d(movie.astype(np.float32), [0.07, 0.86, 0.07], axis=2)
    result = score_isolated(pt.localize(trailing, UNKNOWN), truth)
    assert result.scatter("x", "y") == pytest.approx(1, abs=0.1)
    assert result.found["photons"].mean() == pytest.approx(1000, rel=0.15)


def test_pixels_below_the_offset_do_no_harm():
    camera = pt.Camera(100, offset=100, electrons_per_count=0.5, read_noise=1.5)
    movie, truth = record(camera, photons=500, background=0.3, margin=4)
    assert (movie < 100).mean() > 0.3
    for given in (camera, replace(camera, read_noise=None)):
        found = score_isolated(pt.localize(movie, given), truth).found
        assert found["photons"].mean() == pytest.approx(500, rel=0.02)
        assert np.isfinite(found.filter(like="_error")).all(axis=None)
    with pytest.raises(ValueError, match=r"offset=400 is above .* 10[01]\.\d counts"):
        pt.localize(movie, replace(camera, offset=400))


def test_a_wrong_gain_is_refused_with_the_measured_one():
    camera = pt.Camera(100, offset=200, electrons_per_count=12.5, read_noise=20, em_gain=30)
    movie, _ = record(camera)
    with pytest.raises(ValueError, match=r"contradicts the given gain.*electrons_per_count=1[123]\.?\d? "):
        pt.localize(movie, replace(camera, electrons_per_count=0.08))
    table = pt.localize(movie, pt.Camera(100, em_gain=30))
    assert table.attrs["camera"]["electrons_per_count"] == pytest.approx(12.5, rel=0.1)
    assert table.attrs["sources"]["electrons_per_count"] == "measured"


def test_an_em_gain_that_was_left_out_is_measured():
    table = pt.localize(record(EMCCD)[0], replace(EMCCD, em_gain=None))
    assert table.attrs["camera"]["em_gain"] == pytest.approx(100, rel=0.1)


def test_an_offset_far_too_low_is_refused_unless_the_check_is_off():
    movie, _ = record()
    with pytest.raises(ValueError, match="contradicts offset=0"):
        pt.localize(movie, replace(SCMOS, offset=0))
    assert len(pt.localize(movie, replace(SCMOS, offset=0), check_camera=False)) > 800


def test_a_movie_without_noise_needs_its_camera():
    movie = np.full((3, 32, 48), 120.0)
    movie[1] = 100 + 2 * pt.expected_image(
        pt.Gaussian(130), UNKNOWN, (32, 48), x=3080, y=1010, photons=5000, background=10
    )
    table = pt.localize(movie, pt.Camera(100, offset=100, electrons_per_count=0.5))
    assert table[["frame", "x", "y", "photons"]].to_numpy() == pytest.approx(
        np.array([[1, 3080, 1010, 5000]]), rel=1e-3
    )
    with pytest.raises(ValueError, match="no noise"):
        pt.localize(movie, UNKNOWN)


@pytest.mark.parametrize("camera", [SCMOS, EMCCD], ids=["scmos", "emccd"])
@pytest.mark.parametrize(("wavelength", "photons"), [(520, 5000), (670, 20000)])
@pytest.mark.filterwarnings("ignore:the movie does not show the camera's gain")
def test_the_rings_of_a_narrow_bright_psf_are_not_noise(camera, wavelength, photons):
    rng, shape = np.random.default_rng(1), (200, 96, 96)
    truth = scatter_emitters(shape, 4, photons, rng)
    table = pt.localize(simulate_movie(truth, pt.Airy(wavelength, 1.45), camera, shape, 20, rng, box=37), UNKNOWN)
    measured = table.attrs["measured"]["variance_per_count"]
    true_gain = camera.excess / camera.photons_per_count
    assert measured["value"] == pytest.approx(true_gain, abs=min(3 * measured["error"], 0.2 * true_gain))
    assert score_isolated(table, truth).scatter("x", "y") == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("camera", [pt.Camera(100, 100, 0.5), SCMOS, EMCCD], ids=["ideal", "sCMOS", "EMCCD"])
def test_defocused_spots_do_not_make_a_camera_an_emccd(camera):
    rng, shape, psf = np.random.default_rng(3), (100, 128, 128), pt.Astigmatic(130, 130, 250, 400)
    truth = scatter_emitters(shape, 5, 2000, rng).assign(z=rng.uniform(-400, 400, 500))
    attrs = Job(simulate_movie(truth, psf, camera, shape, 10, rng, box=25), UNKNOWN, psf).record()["measured"]
    assert attrs["kind"] == ("emccd" if camera is EMCCD else "scmos_or_ccd")
    gain = attrs["counts_per_photon"]
    assert gain["value"] == pytest.approx(1 / camera.photons_per_count, abs=4 * gain["error"])


@pytest.mark.parametrize("counts_per_photon", [1.0, 1.013, 1.08])
def test_rounding_does_not_make_a_camera_an_emccd(counts_per_photon):
    camera = pt.Camera(100, 100, 1 / counts_per_photon)
    movie, _ = record(camera, photons=3000, background=39 if counts_per_photon < 1.05 else 5, shape=(200, 96, 96))
    assert Job(movie, UNKNOWN).record()["measured"]["kind"] != "emccd"
