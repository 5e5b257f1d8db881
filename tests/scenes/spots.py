"""Simulated movies for the tests of `localize`."""

import numpy as np
import pandas as pd
import yaml
from scipy.spatial import KDTree

import punctum as pt
from punctum.simulation.movies import score, simulate_movie

SCMOS = pt.Camera(100, offset=100, electrons_per_count=0.48, read_noise=1.6, em_gain=1)
EMCCD = pt.Camera(100, offset=200, electrons_per_count=12.5, read_noise=40, em_gain=100)
UNKNOWN = pt.Camera(100)


def scatter_emitters(shape, per_frame, photons, rng, margin=0):
    n = shape[0] * per_frame
    x, y = (100 * rng.uniform(margin, side - margin, n) for side in (shape[2], shape[1]))
    return pd.DataFrame({"frame": np.repeat(np.arange(shape[0]), per_frame), "x": x, "y": y, "photons": photons})


def record(camera=SCMOS, sigma=130, photons=1000, background=10, shape=(300, 56, 72), per_frame=3, margin=0, seed=0):
    rng = np.random.default_rng(seed)
    truth = scatter_emitters(shape, per_frame, photons, rng, margin)
    box = 2 * int(np.max(sigma) / 20) + 3
    return simulate_movie(truth, pt.Gaussian(sigma), camera, shape, background, rng, box=box), truth


def score_isolated(table, truth, distance=900, radius=150):
    points = np.column_stack([truth["x"], truth["y"], truth["frame"] * 1e6])
    return score(table, truth[KDTree(points).query(points, 2)[0][:, 1] > distance], radius)


def sampling_error(result):
    """Three standard errors of `result.scatter("x", "y")`."""
    return 3 / np.sqrt(4 * len(result.found))


def assert_same_table(table, expected):
    pd.testing.assert_frame_equal(table, expected, check_exact=True)
    assert table.attrs == expected.attrs
    assert len(table)


def origami_sites(folder):
    """Of the movie that Picasso simulated: each site's x and y in nm, and in how many frames it was lit."""
    header = yaml.safe_load((folder / "testdata.yaml").read_text())
    x, y, lit = (
        np.array(header[key].split(","), float)
        for key in ("Structure.HandleX", "Structure.HandleY", "Spotkinetics.Localizations")
    )
    return 160 * np.column_stack([x, 32 - y]), lit  # its simulator counts y from the bottom
