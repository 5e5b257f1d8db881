"""Ideal molecules in movies that have one awkward trait each, for the tests of `localize`."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

import punctum as pt
from punctum.simulation.movies import digitize, simulate_movie
from scenes.spots import scatter_emitters

CAMERA = pt.Camera(100, offset=100, electrons_per_count=0.5, read_noise=1.5, em_gain=1)
COARSE_CAMERA = replace(CAMERA, pixel_size=160)
COUNTS_PER_PHOTON = 2
SIGMA = 130
SIDE = 64
MARGIN = 4  # pixels at the edge, in which no molecule lies
AIRY = pt.Airy(wavelength=670, na=1.4)

BEAD_PLACES = [(1530, 1670), (4420, 4710)]
BEAD_SIGMA = 170


def molecules(frames, per_frame, photons=1500, background=10, sigma=SIGMA, seed=0):
    """The movie and its truth."""
    rng = np.random.default_rng(seed)
    shape = (frames, SIDE, SIDE)
    truth = scatter_emitters(shape, per_frame, photons, rng, MARGIN)
    return simulate_movie(truth, pt.Gaussian(sigma), CAMERA, shape, background, rng), truth


def dark_frames(frames):
    return molecules(frames, per_frame=0, background=0, seed=1)[0]


def sharp_crowd(per_frame):
    """Airy patterns on pixels too coarse for them, so that light reaches every spatial frequency."""
    rng = np.random.default_rng(0)
    shape = (100, SIDE, SIDE)
    truth = scatter_emitters(shape, per_frame, 3000, rng, MARGIN)
    truth[["x", "y"]] *= COARSE_CAMERA.pixel_size / CAMERA.pixel_size
    return simulate_movie(truth, AIRY, COARSE_CAMERA, shape, 10, rng, box=25), truth


def mottled():
    """A still background whose patches are not much wider than a spot."""
    patches = gaussian_filter(np.random.default_rng(1).standard_normal((SIDE, SIDE)), 3)
    return molecules(60, 5, background=5 + 50 * (1 + 0.5 * patches / patches.std()).clip(0))


def striped(kind):
    """Offsets of 2 electrons rms on 3 photons: those of "columns" are fixed, and "rows" take new ones in each frame."""
    movie, truth = molecules(400, 6, photons=800, background=3)
    shape = {"columns": SIDE, "rows": (len(movie), SIDE, 1)}[kind]
    return digitize(movie + np.random.default_rng(1).normal(0, 2 * COUNTS_PER_PHOTON, shape)), truth


def with_saturated_bead():
    bead = pt.expected_image(AIRY, CAMERA, (SIDE, SIDE), x=3130, y=3270, photons=1e6)
    return molecules(300, 4, background=10 + bead, sigma=100)


def with_wide_beads():
    """The movie, and the truth of two beads that drift by 100 nm in x."""
    frames = 600
    drift = 100 * np.arange(frames) / frames
    beads = pd.concat(pd.DataFrame({"frame": np.arange(frames), "x": x + drift, "y": y}) for x, y in BEAD_PLACES)
    light = sum(
        pt.expected_image(pt.Gaussian(BEAD_SIGMA), CAMERA, (SIDE, SIDE), x=x + drift, y=y, photons=5e4)
        for x, y in BEAD_PLACES
    )
    return molecules(frames, 4, background=10 + light)[0], beads, drift
