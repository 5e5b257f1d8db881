"""Two channels fitted as one."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tifffile

import punctum as pt
from bench.realistic import channels
from bench.realistic.scores import match, score_table
from punctum._core import Status
from punctum.errors import InputError, PunctumWarning
from punctum.localization.inspection import spot_at
from punctum.localization.job import Job
from punctum.localization.joint.search import JointSearch
from punctum.localization.pooling import Pooling
from punctum.localization.search import Search
from punctum.simulation.haze import simulate_haze
from punctum.simulation.movies import record_movie
from punctum.simulation.optics import Aberration
from punctum.support.robust import robust_scatter
from scenes.splitters import CAMERA, SPLITTERS, TWO_DYES, calibrated, molecules
from scenes.spots import assert_same_table

BIPLANE = SPLITTERS["biplane"]


def localize(movie, name="biplane", camera=CAMERA, threads=1, **settings):
    return pt.localize(movie, camera, calibrated(name), threads=threads, **settings)


def assert_at_the_bound(score):
    tolerance = 0.05 + 3 / np.sqrt(2 * len(score.rows))  # the box and the calibration cost a few percent
    assert score.found > 0.98
    assert score.extra < 0.03
    assert score.wild < 0.02
    assert score.over_bound.to_numpy() == pytest.approx(1, abs=tolerance)
    assert score.over_error.to_numpy() == pytest.approx(1, abs=tolerance)


def test_biplane_with_one_dye_gives_a_row_a_molecule_at_the_bound():
    movie, truth = molecules("biplane", 200)
    table = localize(movie, one_dye=True)
    assert_at_the_bound(channels.score_jointly(table, truth, BIPLANE, holds_ratio=True))
    assert "channel" not in table
    assert table["ratio"].unique() == pytest.approx([BIPLANE.ratio], abs=0.015)
    assert table.attrs["measured"]["map_drift"] < 5


def test_a_dye_that_is_dark_in_a_mirrored_channel_is_found_and_named():
    movie, truth = molecules("mirrored", 200)
    table = pt.assign_colours(localize(movie, "mirrored", pt.Camera(100)), dyes=list(TWO_DYES))
    score = channels.score_jointly(table, truth, SPLITTERS["mirrored"])
    assert_at_the_bound(score)
    assigned, crosstalk = channels.score_colours(score.rows)
    assert assigned.min() > 0.95 and crosstalk < 0.01
    assert score.rows.groupby("dye")["ratio"].mean().to_dict() == pytest.approx(TWO_DYES, abs=0.008)
    assert table["ratio"].min() < 0


@pytest.mark.parametrize(("shift", "turn"), [(40, 0), (700, 0.4)])
def test_a_map_that_has_drifted_is_corrected_on_uneven_backgrounds(shift, turn):
    drifted = replace(BIPLANE, shift=(BIPLANE.shift[0] - shift, BIPLANE.shift[1]), turn=BIPLANE.turn + turn)
    movie, truth = channels.simulate_molecules(drifted, 2, frames=150, contrast=0.2)
    table = localize(movie)
    assert table.attrs["measured"]["map_drift"] == pytest.approx(shift, abs=8)
    assert_at_the_bound(channels.score_jointly(table, truth, drifted))
    assert table["ratio"].median() == pytest.approx(BIPLANE.ratio, abs=0.015)


@pytest.mark.parametrize(("name", "one_dye"), [("biplane", True), ("mirrored", False)])
def test_whole_blinks_are_fitted_in_both_channels(name, one_dye):
    movie, truth = molecules(name)
    table = localize(movie, name, blinks=True, one_dye=one_dye)
    assert_at_the_bound(channels.score_jointly(table, truth, SPLITTERS[name], holds_ratio=one_dye))
    assert len(table) == pytest.approx(truth["blink"].nunique(), rel=0.15)
    assert (table["ratio"].nunique() == 1) == one_dye
    assert table[["background", "second_background"]].median().to_numpy() == pytest.approx(20, abs=1.5)


def test_neighbouring_frames_resolve_a_crowd_of_two_dyes():
    splitter = SPLITTERS["mirrored"]
    movie, truth = channels.simulate_molecules(splitter, 0, TWO_DYES, frames=6, density=0.9)
    table = localize(movie, "mirrored")
    assert table.attrs["measured"]["crowded"]
    score = score_table(table, truth, splitter.size, dimmest_share=0)
    assert score.jaccard > 78  # each frame alone gives under 60
    # False rows come as whole blinks, and one that lasts all six frames is 1.7% of the rows. Seeds average 1%.
    assert score.false < 0.04
    found = match(table, truth)
    rows = table.iloc[found.found]
    pulls = (rows["ratio"] - truth["ratio"].to_numpy()[found.true]) / rows["ratio_error"]
    assert (score.z_scatter, robust_scatter(pulls.to_numpy())) == pytest.approx((1, 1), abs=0.25)


def test_the_residual_shows_a_dye_that_is_dark_in_either_channel_but_no_spike(simd):
    dyes = pd.DataFrame({"x": [3030.0, 6050.0, 9010.0], "y": 5020.0, "z": 100.0, "photons": 2000.0})
    dyes["ratio"] = [0, 0.5, 1]
    movie = record(SPLITTERS["mirrored"], pd.concat([dyes.assign(frame=frame) for frame in range(3)]))
    movie[1, 80, [40, 160]] += 3000
    psf = calibrated("mirrored")
    search = JointSearch.of(psf, *(Search(CAMERA, own.psf, own.shape) for own in psf.channels))
    pooling = Pooling(search=search, gives_blinks=True, is_crowded=False)
    whole = (0, 0, 128, 104)
    piece = pooling.piece(movie, 0, 1, None, whole)
    without_starts = replace(piece, spots=piece.spots.only(Status.spike))
    rows = pd.DataFrame(pooling.fit([without_starts], [pooling.windows.of(0)], whole, 1).to_columns(0)).sort_values("x")
    assert rows["detections"].tolist() == [3, 3, 3]
    assert rows[["x", "y"]].to_numpy() == pytest.approx(dyes[["x", "y"]].to_numpy(), abs=50)
    assert rows["ratio"].to_numpy() == pytest.approx(dyes["ratio"], abs=0.05)


def record(splitter, truth, background=20):
    light = np.dstack(splitter.light(truth, truth["frame"].max() + 1))
    return record_movie(light + background, CAMERA, np.random.default_rng(0))


def test_two_dyes_under_one_peak_get_a_row_each_with_honest_errors():
    rng = np.random.default_rng(0)
    pairs = 100
    angles = rng.uniform(0, 2 * np.pi, pairs)
    first = pd.DataFrame({"frame": np.arange(pairs) // 4, "photons": 4000.0, "z": rng.uniform(-300, 300, pairs)})
    first["y"] = rng.uniform(2500, 8000, pairs)
    first["x"] = 2000 + 2700 * (np.arange(pairs) % 4) + rng.uniform(0, 100, pairs)
    second = first.assign(x=first.x + 350 * np.cos(angles), y=first.y + 350 * np.sin(angles), z=rng.permuted(first.z))
    truth = pd.concat([first.assign(ratio=0.02), second.assign(ratio=0.25)], ignore_index=True)
    movie = record(SPLITTERS["mirrored"], truth)
    assert len(localize(movie, "mirrored", overlap=False)) < 1.3 * pairs

    table = localize(movie, "mirrored")
    found = match(table[["frame", "x", "y"]], truth)
    assert 0.95 * len(truth) < len(found.found) <= len(table) <= len(truth)
    rows = table.iloc[found.found]
    for name in ("x", "y", "ratio"):
        pulls = (rows[name] - truth[name].to_numpy()[found.true]) / rows[f"{name}_error"]
        assert robust_scatter((pulls - pulls.median()).to_numpy()) == pytest.approx(1, abs=0.25)


def test_bright_molecules_that_differ_from_the_beads_are_not_taken_for_two():
    added = Aberration(2, -2, 0.25), Aberration(3, 1, 0.2)
    left, right = (replace(own, aberrations=(*own.aberrations, *added)) for own in (BIPLANE.left, BIPLANE.right))
    flawed = replace(BIPLANE, left=left, right=right)
    movie, truth = channels.simulate_molecules(flawed, 0, frames=40, flux=10_000)
    table = localize(movie)
    assert len(match(table[["frame", "x", "y"]], truth).found) > 0.97 * len(table)


def test_a_bead_that_is_blurred_in_one_channel_does_not_become_its_background():
    beads = pd.DataFrame({"x": [3030.0, 9010.0], "y": 5020.0, "z": [-380, 380], "photons": 3000.0, "ratio": 0.47})
    truth = pd.concat([beads.assign(frame=frame) for frame in range(32)])
    haze = simulate_haze(np.random.default_rng(0), (32, 104, 256), level=20, contrast=0.2, grain=4)
    table = localize(record(BIPLANE, truth, haze.photons())).query("4800 < y < 5200")
    assert len(table) == len(truth)
    assert table.groupby(table["x"] > 6000)["ratio"].median().to_numpy() == pytest.approx(0.47, abs=0.1)


def test_halves_that_show_different_molecules_are_noticed():
    movie = molecules("biplane")[0].copy()
    movie[:, :, 128:] = movie[:, ::-1, :127:-1]
    with pytest.warns(PunctumWarning, match="make no pairs"):
        localize(movie)


def test_every_instruction_set_fits_an_image_without_noise_exactly(simd):
    psf = calibrated("biplane")
    x, y, z, ratio = 40.3, 50.8, -320, 0.3
    halves = [
        pt.expected_image(own.psf, CAMERA, own.shape, x=100 * u, y=100 * v, z=z - own.focus, photons=n, background=b)
        for own, (u, v), n, b in zip(
            psf.channels, [(x, y), *psf.map(np.array([[x, y]]))], (3500, 1500), (10, 30), strict=True
        )
    ]
    photons = pt.Camera(100, offset=0, electrons_per_count=1)
    (row,) = localize(np.hstack(halves)[None], camera=photons, check_camera=False).itertuples()
    assert (row.x, row.y, row.z) == pytest.approx((100 * x, 100 * y, z), abs=2)
    assert (row.photons, row.ratio, row.background, row.second_background) == pytest.approx((5000, ratio, 10, 30), 0.02)


def test_rows_depend_neither_on_threads_nor_on_the_route(tmp_path):
    movie, psf = molecules("biplane")[0], calibrated("biplane")
    table = localize(movie)
    assert_same_table(localize(movie, threads=2, split="left-right"), table)

    tifffile.imwrite(tmp_path / "movie.tif", movie)
    pt.localize_to_file(tmp_path / "movie.tif", tmp_path / "table.parquet", CAMERA, psf)
    pd.testing.assert_frame_equal(pt.read(tmp_path / "table.parquet"), table)

    live = pt.Live(CAMERA, psf, measure_on=20)
    fed = pd.concat([*map(live.feed, np.split(movie, 8)), live.finish()], ignore_index=True)
    pd.testing.assert_frame_equal(fed, localize(movie, measure_on=20))

    part = localize(movie, region=(20, 30, 50, 40), frames=(10, 30))
    inside = table.query("2000 <= x < 7000 and 3000 <= y < 7000 and 10 <= frame < 30")
    pd.testing.assert_frame_equal(part, inside.reset_index(drop=True))


def test_noise_spikes_and_missing_pixels_give_no_rows():
    rng = np.random.default_rng(0)
    movie = rng.poisson(20, (40, 104, 256)).astype(np.float32)
    movie[np.arange(40), rng.integers(0, 104, 40), rng.integers(0, 256, 40)] += 2000
    movie[:, 30:50, 150:170] = np.nan
    assert len(localize(movie, camera=pt.Camera(100, offset=0, electrons_per_count=1))) <= 3


def test_a_spot_is_inspected_in_its_brighter_channel():
    job = Job(molecules("mirrored")[0], CAMERA, calibrated("mirrored"), threads=1)
    row = pd.DataFrame(job.runs[0].rows_of(20)).nlargest(1, "photons").iloc[0]
    spot = spot_at(job, 20, row.x, row.y)
    assert spot.channel == "left"
    assert spot.row["photons"] == pytest.approx(row.photons * (1 - row.ratio))


def test_what_does_not_suit_the_calibration_is_refused():
    movie = molecules("biplane")[0]
    with pytest.raises(InputError, match="its map holds only for the same pixels"):
        localize(movie[:, :100])
    with pytest.raises(InputError, match="is not that of the joint PSF"):
        localize(movie, split="top-bottom")
    with pytest.raises(InputError, match="a joint one serves both channels"):
        pt.localize(movie, CAMERA, [calibrated("biplane")] * 2)
    with pytest.raises(InputError, match="needs a PSF of two channels"):
        pt.localize(movie, CAMERA, one_dye=True)
    with pytest.raises(InputError, match="several dyes"):
        localize(molecules("mirrored")[0], "mirrored", one_dye=True)
