"""The learnt background on what upsets it, in a batch and as a camera delivers the frames."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

import punctum as pt
from punctum.localization.job import Job
from punctum.options.localizing import LocalizeSettings
from punctum.simulation.movies import score, simulate_movie
from scenes import upsets
from scenes.spots import SCMOS
from scenes.upsets import PSF

LIVE = 8  # frames that are measured on; all later ones have only their past

FOLLOWED = [
    upsets.fading,
    upsets.laser_jumps,
    upsets.offset_wanders,
    upsets.camera_maps,
    upsets.missing_pixels,
    upsets.padded_edge,
    upsets.laser_pauses,
    upsets.lasers_alternate,
]
"""In these, the learnt background is as good as the true one."""

FOLLOWED_IN_BATCH = [upsets.drifting_sample, upsets.shutter_opens_late, upsets.cell_bleaches]
"""In these it is as good if it is learnt from its own stretch, and not from the past."""

LAGGING = [
    upsets.drifting_sample,
    upsets.shutter_opens_late,
    upsets.stage_jumps,
    upsets.one_frame,
    upsets.three_frames,
    upsets.still_molecules_bleach,
    upsets.long_binding_events,
    upsets.beads_drift,
]


def job_for(scene, measure_on):
    return Job(scene.movie, scene.camera, PSF, LocalizeSettings(measure_on=measure_on, check_camera=False), 1)


def score_of(job, scene):
    return score(pd.concat(map(pd.DataFrame, job.chunks())), scene.truth, 150)


def learnt_score(scene, measure_on=None):
    return score_of(job_for(scene, measure_on), scene)


def flat_score(job, scene, frames=None):
    """With the job's camera and PSF, on a background that is taken for flat."""
    (run,) = job.runs
    frames = frames or len(scene.movie)
    flat = pd.DataFrame(run.localizer(run.source.read(0, frames), 0, 1, None).columns)
    return score(flat, scene.truth[scene.truth["frame"] < frames], 150)


def scores(scene, measure_on):
    job = job_for(scene, measure_on)
    return score_of(job, scene), flat_score(job, scene)


@cache
def drawn(make, **look):
    return make(np.random.default_rng(2), **look)


@pytest.mark.parametrize("measure_on", [None, LIVE])
@pytest.mark.parametrize("make", [*FOLLOWED, *LAGGING])
def test_on_a_flat_background_learning_it_costs_next_to_nothing(make, measure_on):
    learnt, flat = scores(drawn(make, contrast=0), measure_on)
    assert learnt.jaccard >= flat.jaccard - 0.01 - 1 / len(flat.found)
    assert learnt.rmse < 1.1 * flat.rmse
    assert np.median(learnt.found["photons"]) == pytest.approx(np.median(flat.found["photons"]), rel=0.01)


@pytest.mark.parametrize("measure_on", [None, LIVE])
@pytest.mark.parametrize("make", FOLLOWED)
def test_a_cell_is_localized_as_its_flat_twin_is(make, measure_on):
    twin = learnt_score(drawn(make, contrast=0), measure_on)
    job = job_for(drawn(make), measure_on)
    cell = score_of(job, drawn(make))
    assert flat_score(job, drawn(make), frames=20).jaccard < 0.5
    assert cell.jaccard > twin.jaccard - 0.05
    assert cell.rmse < 1.25 * twin.rmse


@pytest.mark.parametrize(
    ("make", "measure_on"),
    [*((make, LIVE) for make in LAGGING), *((make, None) for make in LAGGING if make not in FOLLOWED_IN_BATCH)],
)
def test_a_background_that_is_learnt_in_part_is_better_than_none(make, measure_on):
    learnt, flat = scores(drawn(make), measure_on)
    assert learnt.jaccard > flat.jaccard
    # No frame shows the glow under a bead, so its slope there pulls on the fit either way.
    assert learnt.rmse < flat.rmse or make is upsets.beads_drift


@pytest.mark.parametrize("make", FOLLOWED_IN_BATCH)
def test_a_cell_that_changes_within_a_stretch_is_followed_if_its_frames_are_at_hand(make):
    assert learnt_score(drawn(make)).jaccard > 0.98


@pytest.mark.parametrize("seed", [3, 4, 6])
def test_lasers_that_alternate_are_told_apart_in_any_cell(seed):
    assert learnt_score(upsets.lasers_alternate(np.random.default_rng(seed))).jaccard > 0.97


def test_a_movie_that_is_mostly_dark_has_its_psf_measured_on_the_lit_frames():
    scene = upsets.shutter_opens_late(np.random.default_rng(2))
    table = pt.localize(scene.movie[:220], pt.Camera(100))
    assert table.attrs["psf"]["sigma"] == pytest.approx(PSF.sigma, abs=4 * table.attrs["measured"]["sigma"]["error"])


def test_the_noise_that_one_frame_teaches_its_background_does_not_lower_the_threshold():
    scene = upsets.one_frame(np.random.default_rng(2))
    assert pt.localize(scene.movie, SCMOS, PSF, check_camera=False).attrs["measured"]["noise_factor"] >= 1


@pytest.mark.parametrize("extra_counts", [1000, 30_000])
def test_a_flash_in_the_first_frame_does_not_teach_the_background(extra_counts):
    scene = upsets.fading(np.random.default_rng(2))
    flashed = scene.movie.copy()
    flashed[0] += extra_counts
    clean = learnt_score(scene)
    with_flash = learnt_score(replace(scene, movie=flashed))
    assert with_flash.jaccard > clean.jaccard - 0.02


def test_lasers_that_alternate_have_a_background_each_once_they_are_split():
    scene = upsets.lasers_alternate(np.random.default_rng(2))
    table = pt.localize(scene.movie, SCMOS, PSF, split="alternating", check_camera=False)
    table["frame"] = 2 * table["frame"] + table["channel"].astype(int)
    assert score(table, scene.truth, 150).jaccard > 0.97


@pytest.mark.parametrize("photons", [1500, 20_000, 100_000])
@pytest.mark.parametrize("pixels_per_frame", [0.003, 0.01])
def test_a_bead_that_drifts_leaves_no_trace_in_the_background(photons, pixels_per_frame):
    scene = upsets.beads_drift(np.random.default_rng(3), pixels_per_frame, photons, contrast=0)
    learnt, flat = scores(scene, None)
    assert learnt.missed == 0
    assert learnt.rmse < 1.1 * flat.rmse


@pytest.mark.parametrize("photons", [2000, 50_000])
def test_a_still_bead_that_is_wider_than_the_psf_is_no_background(photons):
    beads = pd.DataFrame({"frame": np.repeat(range(40), 2), "x": 40 * [1530, 4420], "y": 1670, "photons": photons})
    movie = simulate_movie(beads, pt.Gaussian(175), SCMOS, (40, 40, 64), 20, seed=0, box=21)
    learnt, flat = scores(upsets.Scene(movie, beads, SCMOS), None)
    assert learnt.missed == flat.missed
    assert learnt.found["photons"].median() == pytest.approx(flat.found["photons"].median(), rel=0.1)


def test_the_tables_column_is_the_true_background_under_each_spot():
    rng = np.random.default_rng(4)
    scene = upsets.fading(rng)
    truth = upsets.fading_glow(np.random.default_rng(5), upsets.SHAPE)
    scene = replace(scene, movie=simulate_movie(scene.truth, PSF, SCMOS, upsets.SHAPE, truth, rng))
    rows = learnt_score(scene).found
    miss = rows["background"] - truth[rows["frame"], (rows["y"] // 100).astype(int), (rows["x"] // 100).astype(int)]
    assert abs(miss.median()) < rows["background_error"].median() / 2
    assert np.median(abs(miss)) < 1.5 * rows["background_error"].median()
