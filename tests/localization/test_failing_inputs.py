"""Movies that break an assumption of the simplest model. A warning beside a wrong value does not pass."""

import re
import warnings
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from scipy.ndimage import gaussian_filter, median_filter

import punctum as pt
from bench.realistic.scores import scatter_over_error
from punctum.errors import Argument, InputError, PunctumWarning
from punctum.localization.summary import describe_camera
from punctum.simulation.movies import digitize, score
from scenes import faults
from scenes.faults import CAMERA, COARSE_CAMERA, COUNTS_PER_PHOTON, SIGMA
from scenes.spots import UNKNOWN

pytestmark = pytest.mark.filterwarnings("ignore::punctum.errors.PunctumWarning")

REACH = 100  # nm within which a row belongs to an emitter
MOST_FALSE = 0.02  # of the emitters
MOST_FALSE_IN_CROWD = 0.05  # as on random microscopes; the rings of close spots add up to faint ones
GAIN_TOLERANCE = 0.12
PHOTON_TOLERANCE = 0.15


def assert_finds(table, truth, recall=0.95, false=MOST_FALSE):
    result = score(table, truth, REACH)
    assert len(result.found) / len(truth) >= recall
    assert result.false / len(truth) < false


def photons_over_truth(table, truth):
    result = score(table, truth, REACH)
    return np.median(result.found["photons"] / result.truth["photons"])


def assert_gain(table, true):
    gain = table.attrs["measured"].get("counts_per_photon")
    assert gain, "photons were withheld"
    assert gain["value"] == pytest.approx(true, rel=GAIN_TOLERANCE)
    assert gain["value"] == pytest.approx(true, abs=3 * gain["error"])


def localize_and_listen(*arguments, **settings):
    """The table, and the warnings."""
    with warnings.catch_warnings(record=True, action="always", category=PunctumWarning) as heard:
        table = pt.localize(*arguments, **settings)
    return table, [warning.message for warning in heard]


def names_in(messages):
    return {part.name for message in messages for part in message.parts if isinstance(part, Argument)}


@pytest.fixture(scope="module", params=[40, 60], ids=["0.5 a square micrometre", "0.75 a square micrometre"])
def crowd(request):
    return faults.sharp_crowd(request.param)


def test_a_crowd_of_sharp_spots_is_found_and_gives_the_gain(crowd):
    movie, truth = crowd
    table = pt.localize(movie, pt.Camera(COARSE_CAMERA.pixel_size))
    assert_finds(table, truth, recall=0.9, false=MOST_FALSE_IN_CROWD)
    assert_gain(table, COUNTS_PER_PHOTON)


def test_the_true_camera_is_taken_for_a_crowd_of_sharp_spots(crowd):
    movie, truth = crowd
    table, heard = localize_and_listen(movie, COARSE_CAMERA)
    assert_finds(table, truth, recall=0.9, false=MOST_FALSE_IN_CROWD)
    assert not names_in(heard) & {"electrons_per_count", "em_gain", "offset"}


def test_a_mottled_background_is_not_taken_for_the_psf():
    movie, truth = faults.mottled()
    table = pt.localize(movie, UNKNOWN)
    assert table.attrs["psf"]["sigma"] == pytest.approx(SIGMA, rel=0.03)
    assert_finds(table, truth)
    assert photons_over_truth(table, truth) == pytest.approx(1, abs=PHOTON_TOLERANCE)


@pytest.mark.parametrize("kind", ["columns", "rows"])
def test_stripes_are_not_localized(kind):
    movie, truth = faults.striped(kind)
    assert_finds(pt.localize(movie, UNKNOWN), truth)


def test_an_8_bit_copy_whose_step_hides_the_noise_gives_no_wrong_gain():
    step = 32
    movie, truth = faults.molecules(400, 6, background=15)
    table = pt.localize((movie // step).astype(np.uint8), UNKNOWN)
    assert_finds(table, truth)
    gain = table.attrs["measured"]["variance_per_count"]
    assert gain["value"] == pytest.approx(COUNTS_PER_PHOTON / step, abs=3 * gain["error"])
    assert table["photons"].isna().all()


def test_a_saturated_bead_leaves_the_gain_alone():
    movie, truth = faults.with_saturated_bead()
    table = pt.localize(movie, UNKNOWN)
    assert movie.max() == np.iinfo(movie.dtype).max
    assert_gain(table, COUNTS_PER_PHOTON)
    assert photons_over_truth(table, truth) == pytest.approx(1, abs=PHOTON_TOLERANCE)


@pytest.fixture(scope="module")
def wide_beads():
    movie, beads, drift = faults.with_wide_beads()
    return localize_and_listen(movie, UNKNOWN)[0], beads, drift


def test_a_bead_wider_than_the_molecules_stays_one_row(wide_beads):
    table, beads, _ = wide_beads
    in_place = score(table, beads, 30)
    offsets = table[["x", "y"]].to_numpy()[:, None] - faults.BEAD_PLACES
    rows_nearby = (np.linalg.norm(offsets, axis=-1) < 2 * faults.BEAD_SIGMA).sum()
    assert len(in_place.found) / len(beads) >= 0.98
    assert rows_nearby / len(beads) < 1.1  # in one frame of twenty, a molecule lights up that near


@pytest.mark.parametrize("fiducials", [True, [(1580, 1670), (4470, 4710)]], ids=["found", "named"])
def test_wide_beads_give_the_drift(wide_beads, fiducials):
    table, _, true = wide_beads
    _, drift = pt.undrift(table, fiducials=fiducials)
    assert drift.attrs["status"] == "corrected"
    assert np.std(drift["x"].to_numpy() - true[drift["frame"]]) < 5


FILTERS = {
    "gaussian": lambda movie: digitize(gaussian_filter(movie.astype(float), (0, 1, 1))),
    "median": lambda movie: median_filter(movie, (1, 3, 3)),
}


@pytest.mark.parametrize("name", FILTERS)
def test_a_filtered_movie_gives_honest_rows_or_is_refused_for_its_filter(name):
    movie, truth = faults.molecules(300, 6)
    try:
        table = pt.localize(FILTERS[name](movie), UNKNOWN)
    except InputError as refusal:
        assert re.search("smooth|filter", str(refusal))
        return
    assert_finds(table, truth, recall=0.9)
    result = score(table, truth, REACH)
    in_errors = [result.deviation(axis) / result.found[f"{axis}_error"] for axis in "xy"]
    assert scatter_over_error(np.array(in_errors)) == pytest.approx(1, abs=0.15)
    if table["photons"].notna().any():
        assert photons_over_truth(table, truth) == pytest.approx(1, abs=PHOTON_TOLERANCE)


def test_dark_frames_give_the_camera_and_the_movie_gives_the_psf(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    movie, truth = faults.molecules(400, 6)
    tifffile.imwrite("cell.tif", movie)
    tifffile.imwrite("dark.tif", faults.dark_frames(100))
    assert cli("localize", "cell.tif", "--pixel-size", 100, "--measure-on", "dark.tif").status == 0
    table = pt.read("cell_locs.parquet")
    assert table.attrs["psf"]["sigma"] == pytest.approx(SIGMA, rel=0.03)
    assert table.attrs["camera"]["offset"] == pytest.approx(CAMERA.offset, abs=0.5)
    assert_finds(table, truth)
    assert photons_over_truth(table, truth) == pytest.approx(1, abs=PHOTON_TOLERANCE)


def test_an_emccd_with_only_its_electrons_per_count_is_asked_for_what_is_missing(data):
    movie = data / "movies" / "exp_dstorm_5frames"
    table, heard = localize_and_listen(movie, pt.Camera(133.5, electrons_per_count=5))
    assert "counts per photon (given)" not in describe_camera(table.attrs)
    if table["photons"].isna().all():
        assert "em_gain" in names_in(heard)
    assert "electrons_per_count" not in names_in(heard)


@pytest.mark.parametrize("factor", [1.4, 1 / 1.4], ids=["too high", "too low"])
def test_a_given_gain_that_a_long_movie_contradicts_is_told(factor):
    movie, _ = faults.molecules(1000, 6)
    wrong = replace(CAMERA, electrons_per_count=factor * CAMERA.electrons_per_count)
    try:
        _, told = localize_and_listen(movie, wrong)
    except InputError as refusal:
        told = [refusal]
    assert "electrons_per_count" in names_in(told)


def test_a_run_that_drops_most_of_its_spots_says_why():
    movie, _ = faults.molecules(100, 6, photons=20_000, sigma=60)
    table, heard = localize_and_listen(movie, CAMERA, pt.Gaussian(250))
    assert len(table) < 150
    assert "spots were kept" in str(heard[0])
    assert "sigma" in names_in(heard)


def test_live_refuses_to_guess_the_psf_from_dark_frames():
    with pytest.raises(InputError, match="too few spots"):
        pt.Live(UNKNOWN, measure_on=faults.dark_frames(100))


@pytest.mark.parametrize("glow", [np.exp(-np.arange(200) / 60), np.arange(200) % 10 == 0], ids=["bleaches", "pulses"])
def test_a_cell_that_changes_fast_is_not_taken_for_the_wings_of_the_psf(glow):
    rows, columns = np.indices((faults.SIDE, faults.SIDE)) - faults.SIDE / 2
    grain = gaussian_filter(np.random.default_rng(1).standard_normal(rows.shape), 2.5)
    cell = 200 * gaussian_filter(1.0 * (np.hypot(rows, columns) < 26), 1.3) * np.exp(0.4 * grain / grain.std())
    movie, truth = faults.molecules(200, 6, photons=1000, background=10 + cell * glow[:, None, None])
    assert photons_over_truth(pt.localize(movie, CAMERA), truth) == pytest.approx(1, abs=0.1)
