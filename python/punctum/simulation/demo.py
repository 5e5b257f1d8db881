"""A simulated experiment whose answer is known: blinking dyes on a star of filaments and on rings, which drift."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from punctum.imaging.bounds import crlb
from punctum.imaging.camera import Camera
from punctum.psf import Gaussian
from punctum.simulation.movies import score, simulate_movie

CAMERA = Camera(pixel_size=100, offset=100, electrons_per_count=0.48, read_noise=1.5)
PSF = Gaussian(130)
BACKGROUND = 12.0

_SIDE = 128
_BLINKS_PER_FRAME = 5


@dataclass(frozen=True)
class Experiment:
    movie: NDArray[np.uint16]
    truth: pd.DataFrame
    """A row for each frame in which a dye was on, at the place to which it had drifted."""
    drift: NDArray[np.complex128]
    """x + iy in each frame."""


def simulate_experiment(frames: int, seed: int) -> Experiment:
    rng = np.random.default_rng(seed)
    blinks = frames * _BLINKS_PER_FRAME
    place = np.repeat(_structure(blinks, rng), lengths := rng.geometric(0.5, blinks))
    frame = np.repeat(rng.integers(frames, size=blinks) - np.cumsum(lengths) + lengths, lengths) + np.arange(len(place))
    photons = np.repeat(1500 * rng.lognormal(0, 0.35, blinks), lengths)
    time = np.linspace(0, 1, frames)
    drift = 180 * time + 25 * np.sin(7 * time) + 1j * (70 * np.cos(4 * time) + 10 * np.sin(13 * time))
    place += drift.take(frame, mode="clip")
    truth = pd.DataFrame({"frame": frame, "x": place.real, "y": place.imag, "photons": photons})
    truth = truth[truth["frame"] < frames].reset_index(drop=True)
    return Experiment(simulate_movie(truth, PSF, CAMERA, (frames, _SIDE, _SIDE), BACKGROUND, rng), truth, drift)


def _structure(n: int, rng: np.random.Generator) -> NDArray[np.complex128]:
    """Positions x + iy: 24 spokes, and around them rings of 200 nm, which is below the diffraction limit."""
    spokes = rng.uniform(600, 4600, n) * np.exp(2j * np.pi * rng.integers(24, size=n) / 24)
    rings = 5500 * np.exp(2j * np.pi * (rng.integers(48, size=n) + 0.5) / 48) + 100 * np.exp(2j * np.pi * rng.random(n))
    return np.asarray((1 + 1j) * _SIDE * CAMERA.pixel_size / 2 + np.where(rng.random(n) < 0.75, spokes, rings))


def describe_accuracy(table: pd.DataFrame, drift: pd.DataFrame | None, experiment: Experiment) -> str:
    """The raw table and its measured drift against the truth and against the Cramér-Rao bound."""
    from scipy.spatial import KDTree

    truth, curve = experiment.truth, "not measured"
    if drift is not None:
        left = (drift["x"] + 1j * drift["y"]).to_numpy() - experiment.drift[drift["frame"]]
        curve = (
            f"{np.std(left) / np.sqrt(2):.2f} nm per axis is left of {np.std(experiment.drift) / np.sqrt(2):.1f} nm rms"
        )
    overall = score(table, truth, CAMERA.pixel_size)
    points = np.column_stack([truth["x"], truth["y"], truth["frame"] * 1e4])
    alone = score(table, truth[KDTree(points).query(points, 2)[0][:, 1] > 800], CAMERA.pixel_size)
    photons = alone.truth["photons"].to_numpy()
    levels = np.geomspace(photons.min(), photons.max(), 32)
    bounds = np.interp(photons, levels, crlb(PSF, CAMERA, (7, 7), photons=levels, background=BACKGROUND)["x"])
    error, bound = alone.rmse / np.sqrt(2), np.sqrt(np.mean(bounds**2))
    return (
        f"against the truth ({len(truth):,} emitters, {1 / float(CAMERA.photons_per_count):.3g} counts per photon, "
        f"sigma {PSF.sigma_x:g} nm)\n"
        f"  found    {len(overall.found) / len(truth):.1%}, with {overall.false:,} false: "
        f"Jaccard index {overall.jaccard:.3f}\n"
        f"  error    {error:.2f} nm per axis for isolated emitters; the Cramer-Rao bound is {bound:.2f} nm\n"
        f"  scatter  {alone.scatter('x', 'y'):.2f} times the reported errors\n"
        f"  photons  {alone.found['photons'].sum() / photons.sum():.2f} times the true count\n"
        f"  drift    {curve}"
    )
