"""Default settings on realistic samples, given only the pixel size and, in 3D, beads."""

import pytest
from scipy.stats import binom

from bench.realistic.microscopes import try_microscope
from bench.realistic.motion import try_moving
from bench.realistic.scenes import SCENES, TWINS, outcome

SEED = 2  # the benchmark shows another
MICROSCOPES = range(8)

RELEASED_EFFICIENCY = {
    "plain": 80,
    "dim plain": 69,
    "short plain": 77,
    "still on plain": 94,
    "thick": 36,
    "3D plain": 74,
}
"""What version 0.1.0 reaches on the same movies, in whole points."""


def score(name):
    return outcome(name, SEED).score


@pytest.mark.parametrize("name", TWINS)
def test_a_cell_scores_like_its_plain_twin(name):
    cell, twin = score(name), score(TWINS[name])
    allowed = 5 if name in ("dim cell", "short cell") else 3
    assert cell.efficiency >= twin.efficiency - allowed
    assert cell.false <= twin.false + 0.02


@pytest.mark.parametrize("name", RELEASED_EFFICIENCY)
def test_a_plain_scene_loses_nothing_to_the_model_of_cells(name):
    assert score(name).efficiency >= RELEASED_EFFICIENCY[name]


def test_molecules_that_stay_lit_are_not_taken_for_background():
    assert score("still on cell").jaccard > 98


def test_stripes_give_few_false_rows():
    assert score("stripes").false < 0.02


@pytest.mark.parametrize("name", SCENES)
def test_the_scatter_is_the_stated_error(name):
    most = 1.3 if name == "thick" else 1.15
    assert 0.85 <= score(name).x_scatter <= most
    if SCENES[name].optics.tells_depth:
        assert 0.85 <= score(name).z_scatter <= most


def test_the_photons_in_a_real_spots_wings_are_counted():
    assert 0.85 <= score("plain").photons <= 1.15


@pytest.mark.parametrize("coefficient", [0, 1, 3])
def test_a_moving_molecule_stays_one_row_with_an_honest_error(coefficient):
    result = try_moving(SEED, coefficient)
    assert result.found >= 0.98
    assert result.split_or_wild <= 0.02
    assert result.scatter < 20
    assert result.scatter_over_error == pytest.approx(1, abs=0.2)


def test_molecules_that_often_meet_are_still_seen_to_move():
    """With this seed, two of them stay close together for many frames."""
    assert try_moving(15, 1).scatter_over_error == pytest.approx(1, abs=0.2)


def test_fast_molecules_are_found_and_seldom_split():
    """Those whose paths cross in one exposure are misplaced, so the bounds of slower ones are not met."""
    result = try_moving(SEED, 7)
    assert result.found >= 0.98
    assert result.split_or_wild <= 0.03
    assert result.scatter < 27
    assert result.scatter_over_error == pytest.approx(1, abs=0.2)


@pytest.fixture(scope="module")
def trials():
    return [try_microscope(seed) for seed in MICROSCOPES]


@pytest.mark.parametrize(
    ("fault", "share"),
    [("is_beyond_its_error", 0.02), ("is_far_off", 0), ("withholds_photons", 0.1), ("detects_badly", 0.02)],
)
def test_random_microscopes_seldom_have_a_fault(trials, fault, share):
    failed = [trial for trial in trials if getattr(trial, fault)]
    assert len(failed) <= binom.ppf(0.95, len(trials), share), failed


def test_bright_spots_that_are_sharper_than_the_pixels_do_not_raise_the_gain():
    """This microscope has a PSF of 0.64 pixels, 10,000 photons a spot, and a nearly even background."""
    trial = try_microscope(3110)
    assert not (trial.withholds_photons or trial.is_far_off or trial.is_beyond_its_error)
