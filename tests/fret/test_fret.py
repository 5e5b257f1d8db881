"""From movies of FRET pairs to efficiencies, corrections and rates."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tifffile

import punctum as pt
from bench.realistic.fret import CAMERA, FRAME_TIME, RATES, match_selected, score_fret, simulate_fret
from punctum.errors import InputError, PunctumWarning
from punctum.fret.one_laser import refuse_swapped_channels, without_acceptors_laser
from punctum.fret.signals import Signals
from punctum.fret.switching import fit_switching
from punctum.io.traces import read_kinetics

SMALL = {"shape": (96, 96), "molecules": 45}
FACTORS = {"gamma": 0.7, "leakage": 0.1, "direct": 0.07}


@pytest.fixture(scope="module")
def plain():
    return simulate_fret(0, frames=80, **SMALL)


@pytest.fixture(scope="module")
def alternating():
    return simulate_fret(1, frames=80, alternating=True, blinking=0.02, **SMALL | FACTORS)


@pytest.fixture(scope="module")
def brief():
    return simulate_fret(2, frames=20, drift=(0, 0), **SMALL)


def assert_on_target(result, scene):
    score = score_fret(result, scene)
    assert score.selected >= 0.93
    assert score.junk <= 0.05
    assert score.error < 0.015


def test_a_stale_map_is_refined_and_drift_and_bleaching_are_followed(plain):
    result = pt.fret.analyze(plain.counts, pt.Camera(110), channel_map=pt.register(*plain.beads))
    assert_on_target(result, plain)
    assert result.overlay.moved == pytest.approx(np.hypot(190, 60), abs=15)
    np.testing.assert_allclose(result.drift[-1], [200, -130], atol=15)
    rows, owners, _ = match_selected(result, plain)
    is_known, is_true = np.isfinite(result.efficiency[rows]), np.isfinite(plain.efficiency[owners])
    assert np.sum(is_known & ~is_true) < 0.01 * is_true.sum()
    assert np.sum(~is_known & is_true) < 0.05 * is_true.sum()
    assert (result.gamma, result.leakage, result.stoichiometry) == (1, 0, None)


def test_alternating_lasers_give_the_corrections_even_if_the_acceptors_is_first(alternating):
    counts = alternating.counts.reshape(-1, 2, *alternating.counts.shape[1:])[:, ::-1]
    result = pt.fret.analyze(np.concatenate(counts), CAMERA, alternating=True, frame_time=FRAME_TIME / 2)
    assert_on_target(result, alternating)
    assert result.gamma == pytest.approx(FACTORS["gamma"], rel=0.06)
    for name in ("leakage", "direct"):
        assert abs(getattr(result, name) - FACTORS[name]) < 3 * result.measured[name].error < 0.025
    assert result.frame_time == FRAME_TIME
    by_reason = result.molecules.groupby("reason")["stoichiometry"].median()
    np.testing.assert_allclose(by_reason[["", "no acceptor", "no donor"]], [0.7 / 1.6, 1, 0], atol=0.05)


def test_a_wrong_word_on_the_lasers_is_refused(brief, alternating):
    with pytest.raises(InputError, match="lit in every other frame"):
        pt.fret.analyze(alternating.counts, CAMERA)
    with pytest.raises(InputError, match="as bright in even frames"):
        pt.fret.analyze(brief.counts, CAMERA, alternating=True)
    with pytest.raises(InputError, match="needs the acceptor's own laser"):
        pt.fret.analyze(brief.counts, CAMERA, direct=0.1)


def test_swapped_channels_are_refused_unless_they_are_named(brief):
    rng = np.random.default_rng(0)
    efficiency = np.repeat([[0.5, 0]] * 8 + [[0.9, 0.9]] * 40 + [[0, 0]] * 40, 30, axis=1)
    donor, acceptor = rng.normal([400 * (1 - efficiency), 400 * efficiency], 20)
    refuse_swapped_channels(Signals(donor[:50], acceptor[:50], None))  # a high efficiency is no reason
    with pytest.raises(InputError, match="seems to be the second"):
        refuse_swapped_channels(Signals(acceptor, donor, None))
    swapped = np.roll(brief.counts, 96, axis=2)
    result = pt.fret.analyze(swapped, CAMERA, ["acceptor:region=0,0,96,96", "donor:region=96,0,96,96"])
    assert score_fret(result, brief).error < 0.03


def test_frames_under_the_acceptors_laser_are_left_out():
    rng = np.random.default_rng(0)
    efficiency = np.tile(rng.choice([0, 0.5, 0.95], (30, 1)), 60)
    efficiency[:, :10] = efficiency[:, 50:] = 1
    signals = without_acceptors_laser(Signals(*rng.normal([400 * (1 - efficiency), 400 * efficiency], 30), None))
    assert np.flatnonzero(np.isfinite(signals.donor).all(axis=0)).tolist() == list(range(11, 49))


def test_mirrored_halves_with_a_map_of_offsets_read_as_plain_ones(brief):
    expected = pt.fret.analyze(brief.counts, CAMERA)
    left, right = np.split(brief.counts, 2, axis=2)
    offsets = np.random.default_rng(0).integers(0, 50, (192, 96), np.uint16)
    movie = np.concatenate([left, right[:, ::-1]], axis=1) + offsets
    result = pt.fret.analyze(movie, replace(CAMERA, offset=CAMERA.offset + offsets), "top-bottom-mirrored")
    np.testing.assert_allclose(result.efficiency, expected.efficiency, atol=0.005)
    x, y = expected.places_in_movie(0)[1].T
    np.testing.assert_allclose(result.places_in_movie(0)[1].T, [x - 96 * 110, 192 * 110 - y], atol=1)


def test_channels_that_share_no_molecules_are_refused_or_trust_the_beads(brief):
    other = simulate_fret(3, frames=20, **SMALL).counts
    movie = np.concatenate([brief.counts[..., :96], other[..., 96:]], axis=2)
    with pytest.raises(InputError, match="no better than by chance"):
        pt.fret.analyze(movie, CAMERA)
    with pytest.warns(PunctumWarning, match="so it was trusted"):
        pt.fret.analyze(movie, CAMERA, channel_map=pt.register(*brief.beads))
    with pytest.raises(InputError, match="no spot"):
        pt.fret.analyze(np.random.default_rng(0).poisson(500, (10, 32, 64)), pt.Camera(110))


def test_two_molecules_in_one_spot_are_rejected():
    """The movie is laid over a later part of itself, so that each spot has two donors that bleach apart."""
    still = simulate_fret(0, frames=160, drift=(0, 0), **SMALL).counts
    doubled = still[:120] + still[40:] - 400
    reasons = pt.fret.analyze(doubled, CAMERA).molecules.query("40 < donor_end < 110 and frames > 5")["reason"]
    assert len(reasons) >= 5
    assert np.mean(reasons == "two donors") >= 0.8


def test_static_molecules_and_one_odd_one_stay_out_of_the_rates():
    rng = np.random.default_rng(0)
    rates = [[0, RATES[0]], [RATES[1], 0]]
    switching = pt.kinetics.simulate_traces(rates, [0.3, 0.7], 0.06, (60, 150), FRAME_TIME, seed=0)
    switching[0, 75:] = rng.normal(1, 0.06, 75)
    efficiency = np.vstack([switching, rng.normal(0.3, 0.06, (40, 150))])
    found = fit_switching(efficiency, np.ones(100, bool), FRAME_TIME, None, None)
    assert found.molecules.max() < 60
    assert np.all(np.abs(found.fit.lifetimes - np.reciprocal(RATES)) < 3.5 * found.fit.lifetime_errors)


def test_the_command_writes_a_page_and_tables_and_refuses_another_movies_selection(brief, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("a&b.tif", brief.counts)
    words = "fret", "a&b.tif", "--pixel-size", 110, "--frame-time", FRAME_TIME
    assert cli(*words).status == 0
    assert "<h1>a&amp;b.tif</h1>" in (tmp_path / "a&b_fret.html").read_text()
    molecules = pd.read_csv("a&b_fret_molecules.csv")
    assert len(read_kinetics("a&b_fret_traces.csv").traces) == molecules["selected"].sum()
    assert "exists" in cli(*words).err

    molecules[1:].to_csv("other.csv", index=False)
    assert "not the table of molecules" in cli(*words, "--selection", "other.csv", "--overwrite").err


def test_a_real_filtered_movie_has_pairs_between_its_lone_dyes(data):
    split = ["donor:region=0,0,84,256", "acceptor:region=85,0,84,256"]
    with pytest.warns(PunctumWarning, match="to measure gamma"):
        result = pt.fret.analyze(data / "movies/exp_smfret_alex_GPL/2020.tif", pt.Camera(160), split, alternating=True)
    assert result.selected.sum() >= 10
    assert result.overlay.miss < 80
    assert 0.3 < result.molecules["stoichiometry"][result.selected].median() < 0.7
