"""A simulated experiment whose answer is known: blinking dyes on a star of filaments and on rings, which drift."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from punctum.imaging.bounds import crlb
from punctum.imaging.camera import Camera
from punctum.psf import Gaussian
from punctum.simulation.movies import score, simulate_movie
from punctum.simulation.tables import frames_of_blinks

CAMERA = Camera(pixel_size=100, offset=100, electrons_per_count=0.48, read_noise=1.5)
PSF = Gaussian(130)
BACKGROUND = 12.0

_SIDE = 128  # pixels
_BLINKS_PER_FRAME = 5
_CHANCE_TO_GO_DARK = 0.5  # after each frame
_MEDIAN_PHOTONS = 1500  # in a frame
_PHOTON_SPREAD = 0.35  # the standard deviation of their logarithm

# The structure's lengths are in nm.
_SPOKES = 24
_SPOKE_ENDS = (600, 4600)  # from the centre
_SHARE_ON_SPOKES = 0.75
_RINGS = 48
_RING_DISTANCE = 5500  # from the centre
_RING_RADIUS = 100  # below the diffraction limit

_ISOLATED = 800  # nm to the nearest neighbour, at which the two spots no longer meet
_FRAME_SPACING = 1e4  # nm; so that emitters of different frames are never neighbours
_BOX = (7, 7)  # in which `localize` fits this PSF
_BOUND_LEVELS = 32  # the numbers of photons between which the bound is interpolated


@dataclass(frozen=True)
class Experiment:
    movie: NDArray[np.uint16]
    truth: pd.DataFrame
    """A row for each frame in which a dye was on, at the place to which it had drifted."""
    drift: NDArray[np.complex128]
    """The drift in each frame, as x + iy."""


def simulate_experiment(frames: int, seed: int) -> Experiment:
    rng = np.random.default_rng(seed)
    blinks = frames * _BLINKS_PER_FRAME
    sites = _structure(blinks, rng)
    lengths = rng.geometric(_CHANCE_TO_GO_DARK, blinks)
    place = np.repeat(sites, lengths)
    frame = frames_of_blinks(rng.integers(frames, size=blinks), lengths)
    photons = np.repeat(_MEDIAN_PHOTONS * rng.lognormal(0, _PHOTON_SPREAD, blinks), lengths)
    drift = _drift(frames)
    place += drift.take(frame, mode="clip")
    truth = pd.DataFrame({"frame": frame, "x": place.real, "y": place.imag, "photons": photons})
    truth = truth[truth["frame"] < frames].reset_index(drop=True)
    movie = simulate_movie(truth, PSF, CAMERA, (frames, _SIDE, _SIDE), background=BACKGROUND, seed=rng)
    return Experiment(movie=movie, truth=truth, drift=drift)


def _drift(frames: int) -> NDArray[np.complex128]:
    """An arbitrary smooth path of about two pixels, as x + iy in nm."""
    time = np.linspace(0, 1, frames)
    x = 180 * time + 25 * np.sin(7 * time)
    y = 70 * np.cos(4 * time) + 10 * np.sin(13 * time)
    return np.asarray(x + 1j * y)


def _structure(n: int, rng: np.random.Generator) -> NDArray[np.complex128]:
    """Random positions x + iy on the spokes, and on the rings around them."""
    on_spokes = rng.uniform(*_SPOKE_ENDS, n) * np.exp(2j * np.pi * rng.integers(_SPOKES, size=n) / _SPOKES)
    ring_centres = _RING_DISTANCE * np.exp(2j * np.pi * (rng.integers(_RINGS, size=n) + 0.5) / _RINGS)
    on_rings = ring_centres + _RING_RADIUS * np.exp(2j * np.pi * rng.random(n))
    centre = (1 + 1j) * _SIDE * CAMERA.pixel_size / 2
    return np.asarray(centre + np.where(rng.random(n) < _SHARE_ON_SPOKES, on_spokes, on_rings))


def describe_accuracy(table: pd.DataFrame, drift: pd.DataFrame | None, experiment: Experiment) -> str:
    """Sets the raw table and its measured drift against the truth and against the Cramér-Rao bound."""
    truth = experiment.truth
    overall = score(table, truth, CAMERA.pixel_size)
    alone = score(table, _isolated(truth), CAMERA.pixel_size)
    photons = alone.truth["photons"].to_numpy()
    error = alone.rmse / np.sqrt(2)
    bound = _rms_bound(photons)
    return (
        f"against the truth ({len(truth):,} emitters, {1 / float(CAMERA.photons_per_count):.3g} counts per photon, "
        f"sigma {PSF.sigma_x:g} nm)\n"
        f"  found    {len(overall.found) / len(truth):.1%}, with {overall.false:,} false: "
        f"Jaccard index {overall.jaccard:.3f}\n"
        f"  error    {error:.2f} nm per axis for isolated emitters; the Cramer-Rao bound is {bound:.2f} nm\n"
        f"  scatter  {alone.scatter('x', 'y'):.2f} times the reported errors\n"
        f"  photons  {alone.found['photons'].sum() / photons.sum():.2f} times the true count\n"
        f"  drift    {_describe_drift(drift, experiment)}"
    )


def _isolated(truth: pd.DataFrame) -> pd.DataFrame:
    from scipy.spatial import KDTree

    points = np.column_stack([truth["x"], truth["y"], truth["frame"] * _FRAME_SPACING])
    distances, _ = KDTree(points).query(points, 2)  # the nearest point is the emitter itself
    return truth[distances[:, 1] > _ISOLATED]


def _rms_bound(photons: np.ndarray) -> float:
    levels = np.geomspace(photons.min(), photons.max(), _BOUND_LEVELS)
    bounds = np.interp(photons, levels, crlb(PSF, CAMERA, _BOX, photons=levels, background=BACKGROUND)["x"])
    return float(np.sqrt(np.mean(bounds**2)))


def _describe_drift(drift: pd.DataFrame | None, experiment: Experiment) -> str:
    if drift is None:
        return "not measured"
    miss = (drift["x"] + 1j * drift["y"]).to_numpy() - experiment.drift[drift["frame"]]
    left = np.std(miss) / np.sqrt(2)
    before = np.std(experiment.drift) / np.sqrt(2)
    return f"{left:.2f} nm per axis is left of {before:.1f} nm rms"
