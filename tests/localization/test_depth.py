import numpy as np
import pandas as pd
import pytest

import punctum as pt
from punctum.simulation.movies import score, simulate_movie
from scenes.depth import astigmatic, double_helix, tabulate, tetrapod
from scenes.spots import EMCCD, SCMOS, UNKNOWN, sampling_error, scatter_emitters, score_isolated

ASTIGMATIC = pt.Astigmatic(130, 130, 300, 400, z_range=(-500, 500))


def record_in_depth(psf, camera, per_frame, shape=(150, 96, 96), depth=400):
    rng = np.random.default_rng(0)
    truth = scatter_emitters(shape, per_frame, 3000, rng, margin=6)
    truth["z"] = rng.uniform(-depth, depth, len(truth))
    return simulate_movie(truth, psf, camera, shape, 10, rng, box=31), truth


@pytest.mark.parametrize("camera", [SCMOS, EMCCD])
def test_astigmatic_movies_give_z_with_honest_errors(camera):
    movie, truth = record_in_depth(ASTIGMATIC, camera, 6)
    table = pt.localize(movie, UNKNOWN, ASTIGMATIC)
    result = score_isolated(table, truth, 800)
    assert score(table, truth, 150).jaccard > 0.96
    assert result.scatter("x", "y") == pytest.approx(1, abs=0.1)
    assert result.scatter("z") == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("camera", [SCMOS, EMCCD])
@pytest.mark.parametrize(("distance", "share"), [(450, 1), (900, 0.4)])
def test_pairs_of_a_measured_psf_are_parted_with_honest_errors(simd, camera, distance, share):
    psf, rng, shape = tabulate(astigmatic, 25, 600), np.random.default_rng(3), (300, 64, 64)
    first = scatter_emitters(shape, 1, 6000, rng, margin=12)
    angle = np.pi / 4 + np.pi / 2 * rng.integers(0, 4, len(first))  # along an axis, a pair can pass for one defocused
    second = first.assign(x=first["x"] + distance * np.cos(angle), y=first["y"] + distance * np.sin(angle))
    truth = pd.concat([first, second.assign(photons=share * 6000)], ignore_index=True)
    truth["z"] = rng.uniform(-300, 300, len(truth))
    result = score(pt.localize(simulate_movie(truth, psf, camera, shape, 10, rng, box=25), camera, psf), truth, 100)
    assert result.jaccard > 0.97
    assert result.scatter("x", "y") == pytest.approx(1, abs=sampling_error(result))
    assert result.scatter("z") == pytest.approx(1, abs=np.sqrt(2) * sampling_error(result))


def test_the_rows_of_a_crowded_movie_in_depth_do_not_depend_on_the_threads():
    psf = tabulate(astigmatic, 25, 600)
    movie, _ = record_in_depth(psf, SCMOS, 25, shape=(30, 70, 90))
    one, three = (pt.localize(movie, SCMOS, psf, threads=threads) for threads in (1, 3))
    assert len(one) > 30 * 25 / 2
    pd.testing.assert_frame_equal(one, three, check_exact=True)


def test_emitters_beyond_the_range_of_z_are_counted_and_not_piled_on_its_end():
    movie, truth = record_in_depth(ASTIGMATIC, SCMOS, 2, depth=750)
    table = pt.localize(movie, SCMOS, ASTIGMATIC)
    beyond = np.count_nonzero(truth["z"].abs() > 500)
    assert table.attrs["summary"]["dropped"]["at_limit"] == pytest.approx(beyond, rel=0.2)
    assert len(table) == pytest.approx(len(truth) - beyond, rel=0.1)
    assert table["z"].abs().max() < 499.9


def test_an_airy_psf_counts_the_photons_in_its_rings():
    psf, rng = pt.Airy(670, 1.45), np.random.default_rng(1)
    truth = scatter_emitters((100, 64, 64), 4, 2000, rng, margin=4)
    result = score_isolated(
        pt.localize(simulate_movie(truth, psf, SCMOS, (100, 64, 64), 10, rng, box=41), SCMOS, psf), truth
    )
    assert result.found["photons"].mean() == pytest.approx(2000, rel=0.02)
    assert result.scatter("x", "y") == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(("draw", "side", "depth", "per_frame"), [(double_helix, 25, 600, 4), (tetrapod, 41, 1200, 2)])
def test_lobed_psfs_are_found_by_their_own_shape(draw, side, depth, per_frame):
    psf = tabulate(draw, side, 1.25 * depth, 50)
    rng, shape = np.random.default_rng(2), (60, 128, 128)
    truth = scatter_emitters(shape, per_frame, 8000, rng, margin=12)
    truth["z"] = rng.uniform(-depth, depth, len(truth))
    table = pt.localize(simulate_movie(truth, psf, SCMOS, shape, 10, rng, box=side + 4), SCMOS, psf)
    result = score_isolated(table, truth, 60 * side)
    assert score(table, truth, 100).jaccard > 0.9
    assert result.scatter("x", "y", "z") == pytest.approx(1, abs=0.15)


def test_the_lobes_of_an_emitter_beyond_the_range_are_not_emitters_within_it():
    z = np.tile([750.0, -750.0], 20)
    movie = np.random.default_rng(0).poisson(3000 * double_helix((49, 49), 2450, 2450, z) + 10) + 100
    with pytest.warns(UserWarning, match="outside the depths"):
        table = pt.localize(movie, pt.Camera(100, 100, 1, 0, 1), tabulate(double_helix, 25, 500))
    assert len(table) <= 4
    assert table.attrs["summary"]["dropped"]["at_limit"] >= 40
