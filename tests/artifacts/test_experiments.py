"""The experiments of Gao et al. (2021), and the real pair of Culley et al. (2018)."""

import numpy as np
import pytest
import tifffile

from bench import scenes
from punctum.artifacts import detector, find, rank, squirrel
from scenes.artifacts import PSF, pair, scene


def test_autofluorescence_breaks_only_squirrel():
    plain, hazy = pair("plain"), pair("haze")
    assert squirrel(*plain).rsp > 0.98 and squirrel(*hazy).rsp < 0.6
    assert detector(*plain, **PSF).score > 0.98 and detector(*hazy, **PSF).score > 0.92
    assert find(*hazy).regions.empty and find(*hazy).score > 0.95


def test_lines_that_fade_in_the_wide_field_image_are_no_artifact():
    images = pair("grid")
    assert squirrel(*images).rsp < 0.96 < detector(*images, fwhm=210, pixel_size=100).score
    assert find(*images).regions.empty


@pytest.mark.parametrize("kind", ["missing", "invented"])
def test_removed_and_added_filaments_are_found(kind):
    made = scene(faulty=True, artifacts=(kind,) * 4)
    images = made.widefield, made.superres
    for result in find(*images), squirrel(*images), detector(*images, **PSF, mask=False):
        assert scenes.pixel_scores(result.error_map, made)[0] > 0.85
    assert scenes.pixel_scores(detector(*images, **PSF).error_map, made)[0] > 0.75


def test_the_error_grows_with_rotation():
    peaks, flagged = [], []
    for angle in (0, 5, 10, 15, 20):
        made = [scene(seed=seed, faulty=True, angle=angle, artifacts=("rotated",) * 6) for seed in range(2)]
        peaks.append(
            np.mean([scenes.artifact_peaks(detector(m.widefield, m.superres, **PSF).error_map, m) for m in made])
        )
        flagged.append(np.mean([scenes.artifact_peaks(find(m.widefield, m.superres).labels, m) > 0 for m in made]))
    assert np.all(np.diff(peaks) > 0) and peaks[1] > 1.3 * peaks[0]
    assert flagged[0] == 0 and flagged[1] >= 0.5 and min(flagged[2:]) >= 11 / 12


def test_the_score_rises_with_the_blinks_and_levels_off():
    for method, settings in (detector, PSF), (find, {}):
        gains = np.diff([method(*pair(blinks=blinks), **settings).score for blinks in (0.01, 0.1, 1, 10)])
        assert gains[0] > gains[1] > abs(gains[2]) and abs(gains[2]) < gains[0] / 10


@pytest.mark.parametrize("method", ["find", "detector", "squirrel"])
@pytest.mark.parametrize("psf", [{}, PSF])
def test_less_precise_reconstructions_rank_lower(method, psf):
    images = {precision: scene(precision=precision).superres for precision in (0.8, 1.2, 0.12)}
    ranking = rank(scene().widefield, images, method=method, **psf)
    assert list(ranking.index) == [0.12, 0.8, 1.2] and list(ranking["rank"]) == [1, 2, 3]


@pytest.fixture(scope="module")
def real(data):
    return data / "images/exp_squirrel_pair_GPL/widefield.tif", data / "images/exp_squirrel_pair_GPL/superres.tif"


@pytest.mark.parametrize("method", ["find", "detector", "squirrel"])
def test_the_real_reconstructions_rank_alike_by_every_method(real, method):
    assert list(rank(*real, method=method).index) == [1, 0, 2]


def test_squirrel_on_the_real_pair(real):
    scores = [squirrel(real[0], image).rsp for image in tifffile.imread(real[1])]
    assert scores == pytest.approx([0.87, 0.91, 0.77], abs=0.01)


@pytest.mark.parametrize(("which", "kinds"), [(1, []), (2, ["missing"])])
def test_nothing_is_invented_where_a_real_reconstruction_is_black(real, which, kinds):
    assert find(real[0], tifffile.imread(real[1])[which]).regions["kind"].tolist() == kinds


def test_a_disc_cut_from_a_real_reconstruction_is_missing(real):
    image = tifffile.imread(real[1])[0]
    assert find(real[0], image).regions.empty
    rows, columns = np.indices(image.shape) / 5
    image[np.hypot(rows - 23, columns - 48) < 3] = 0
    first = find(real[0], image).regions.iloc[0]
    assert first["kind"] == "missing" and np.hypot(first["row"] - 23, first["column"] - 48) < 3
