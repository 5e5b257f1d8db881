import numpy as np
import pandas as pd
import pytest
from scipy import ndimage, stats

import punctum as pt
from punctum.imaging.noise import draw_counts
from punctum.simulation.movies import score, simulate_movie
from scenes.spots import EMCCD, SCMOS, UNKNOWN, record, sampling_error, scatter_emitters

PSF = pt.Gaussian(130)
IDEAL = pt.Camera(100, offset=100, electrons_per_count=0.5)


@pytest.mark.parametrize(("spots", "frames", "jaccard", "rmse"), [(50, 120, 0.995, 8.6), (200, 30, 0.985, 10.5)])
def test_crowded_frames(simd, spots, frames, jaccard, rmse):
    movie, truth = record(IDEAL, shape=(frames, 256, 256), per_frame=spots, margin=4, seed=5)
    result = score(pt.localize(movie, UNKNOWN), truth, 100)
    reported = np.sqrt(np.mean(result.found["x_error"] ** 2 + result.found["y_error"] ** 2))
    assert result.jaccard >= jaccard - 3 * np.sqrt((1 - jaccard) / len(truth))
    # The few close pairs hold much of the squared error, which about doubles its sampling error.
    assert result.rmse <= rmse * (1 + 2 * sampling_error(result))
    assert result.rmse == pytest.approx(reported, rel=0.1)


def test_an_option_fits_each_spot_alone_and_isolated_spots_do_not_notice():
    movie, truth = record(shape=(40, 128, 128), per_frame=30)
    together, alone = (pt.localize(movie, SCMOS, PSF, overlap=overlap) for overlap in (True, False))
    assert score(alone, truth, 100).jaccard < 0.92 < 0.97 < score(together, truth, 100).jaccard
    assert len(together.merge(alone)) > 0.6 * len(truth)


@pytest.mark.parametrize("camera", [SCMOS, EMCCD])
@pytest.mark.parametrize("distance", [260, 400])
def test_errors_come_from_the_joint_fisher_matrix(camera, distance):
    first = scatter_emitters((400, 24, 24), 1, 3000, np.random.default_rng(0), margin=9)
    truth = pd.concat([first, first.assign(x=first["x"] + distance)])
    result = score(pt.localize(simulate_movie(truth, PSF, camera, (400, 24, 24), 10, 1), camera, PSF), truth, 100)
    alone = pt.crlb(PSF, camera, (11, 11), photons=3000, background=10)["x"]
    assert result.jaccard > 0.97
    assert result.found["x_error"].median() > (1.8 if distance < 300 else 1.15) * alone
    assert result.scatter("x", "y") == pytest.approx(1, abs=0.03 + sampling_error(result))


def _turned(sigma_long, sigma_short, angle):
    def draw(u, v):
        along, across = u * np.cos(angle) + v * np.sin(angle), v * np.cos(angle) - u * np.sin(angle)
        return np.exp(-((along / sigma_long) ** 2) / 2 - (across / sigma_short) ** 2 / 2)

    return draw


MISSHAPEN = {
    "defocused": _turned(1.8, 1.8, 0),
    "far out of focus": _turned(2.5, 2.5, 0),
    "astigmatic": _turned(2.0, 1.2, 0),
    "astigmatic on the diagonal": _turned(1.9, 1.3, np.pi / 4),
    "coma": lambda u, v: ndimage.gaussian_filter(np.exp(-u / 1.0) * (u > 0) * (np.abs(v) <= 0.1 + 0.5 * u), 5 * 1.2),
}
SPLIT_RATES = {"coma": 0.07}  # a comet's tail looks much like a faint second molecule


@pytest.mark.parametrize("share", [0.1, 1])
@pytest.mark.parametrize("shape", MISSHAPEN)
def test_a_misshapen_molecule_is_not_split(shape, share):
    rng = np.random.default_rng(3)
    frames, odd = 1000 if share < 1 else 100, 100
    side = 40
    centres = rng.uniform(10, side - 10, (frames, 2))  # a wide glow that stays in one place would be background
    expected = pt.expected_image(PSF, UNKNOWN, (side, side), x=100 * centres[:, 0], y=100 * centres[:, 1], photons=1)
    v, u = (np.mgrid[: 5 * side, : 5 * side] + 0.5) / 5
    for frame in range(odd):
        fine = MISSHAPEN[shape](u - centres[frame, 0], v - centres[frame, 1])
        expected[frame] = fine.reshape(side, 5, side, 5).sum(axis=(1, 3)) / fine.sum()
    movie = draw_counts(3000 * rng.lognormal(0, 0.15, (frames, 1, 1)) * expected + 10, SCMOS, rng)
    rows = np.bincount(pt.localize(movie, SCMOS, PSF)["frame"], minlength=frames)[:odd]
    assert rows.min() == 1
    assert np.count_nonzero(rows > 1) <= stats.binom.isf(1e-3, odd, SPLIT_RATES.get(shape, 0.02))


@pytest.mark.parametrize("psf", [pt.Airy(670, 1.45), pt.BornWolf(670, 1.45, 1.515)], ids=["rings", "defocused rings"])
@pytest.mark.filterwarnings("ignore:the movie does not show the camera's gain")
def test_the_rings_of_a_bright_molecule_are_not_emitters(psf):
    rng = np.random.default_rng(4)
    truth = scatter_emitters((200, 32, 32), 1, 20000, rng, margin=14)
    if isinstance(psf, pt.BornWolf):
        truth["z"] = rng.uniform(0, 350, 200)
    table = pt.localize(simulate_movie(truth, psf, SCMOS, (200, 32, 32), 20, rng, box=37), pt.Camera(100, em_gain=1))
    assert score(table, truth, 50).jaccard > 0.97


def test_a_part_of_a_crowded_movie_has_the_rows_of_the_whole():
    movie, _ = record(shape=(20, 200, 200), per_frame=120)
    whole = pt.localize(movie, SCMOS, PSF, threads=1)
    part = pt.localize(movie, SCMOS, PSF, threads=2, frames=(3, 17), region=(70, 90, 50, 40))
    expected = whole.query("3 <= frame < 17 and 7000 <= x < 12000 and 9000 <= y < 13000")
    pd.testing.assert_frame_equal(part, expected.reset_index(drop=True), check_exact=True)


def test_free_widths_in_a_crowd():
    movie, truth = record(photons=3000, shape=(30, 128, 128), per_frame=30, margin=4)
    result = score(pt.localize(movie, SCMOS, free="sigma"), truth, 100)
    assert result.jaccard > 0.94
    assert result.found["sigma"].median() == pytest.approx(130, rel=0.02)
