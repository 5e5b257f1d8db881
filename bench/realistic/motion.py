"""Molecules that diffuse during the exposure, and their score. Lengths are in nm, times in s, and D in µm²/s."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.special import ndtr

import punctum as pt
from bench.realistic.scenes import localize_by_default
from bench.realistic.scores import WILD, match, scatter_over_error
from punctum.simulation.movies import record_movie
from punctum.support.types import Floats, Indices, Pixels

CAMERA = pt.Camera(pixel_size=110, offset=100, electrons_per_count=0.5, read_noise=1.5, em_gain=1)
EXPOSURE = 0.012

_SIDE = 128  # pixels
_MARGIN = 8 * CAMERA.pixel_size  # at which molecules are reflected
_MOLECULES = 6
_PHOTONS = 800
_BACKGROUND = 10
_SIGMA = 130
_MOMENTS = 16  # at which an exposure is sampled
_NM_PER_MICROMETRE = 1000
_FRAGMENT_REACH = 600  # a spare row this near a molecule is a part of its spot


def simulate_moving(
    seed: int, coefficient: float, *, exposure: float = EXPOSURE, frames: int = 200
) -> tuple[Pixels, pd.DataFrame]:
    """The movie, and each molecule's mean position in each frame. Molecules stay in focus, and do not bleach."""
    rng = np.random.default_rng(seed)
    step = _NM_PER_MICROMETRE * math.sqrt(2 * coefficient * exposure / _MOMENTS)
    steps = step * rng.normal(size=(_MOLECULES, frames * _MOMENTS, 2))
    room = _SIDE * CAMERA.pixel_size - 2 * _MARGIN
    free = rng.uniform(0, room, (_MOLECULES, 1, 2)) + steps.cumsum(axis=1)
    reflected = _MARGIN + room - np.abs(free % (2 * room) - room)
    paths = reflected.reshape(_MOLECULES, frames, _MOMENTS, 2).swapaxes(0, 1)

    light = np.array([_PHOTONS / _MOMENTS * _draw(points.reshape(-1, 2)) for points in paths])
    x, y = paths.mean(axis=2).reshape(-1, 2).T
    frame, molecule = np.indices((frames, _MOLECULES)).reshape(2, -1)
    truth = pd.DataFrame({"frame": frame, "x": x, "y": y, "photons": float(_PHOTONS), "molecule": molecule})
    return record_movie(light + _BACKGROUND, CAMERA, rng), truth


def _draw(points: Floats) -> Floats:
    """A Gaussian of one photon at each x and y, integrated over the pixels."""
    edges = CAMERA.pixel_size * np.arange(_SIDE + 1)
    columns, rows = np.diff(ndtr((edges - points.T[:, :, None]) / _SIGMA))
    return rows.T @ columns


@dataclass(frozen=True)
class MotionScore:
    found: float
    split_or_wild: float
    """The share of the molecules that gave a second row, or a row over four errors off along either axis."""
    scatter: float
    """The rms miss along one axis."""
    scatter_over_error: float


def score_moving(table: pd.DataFrame, truth: pd.DataFrame) -> MotionScore:
    pairs = match(table, truth)
    in_errors = pairs.miss / table[["x_error", "y_error"]].to_numpy()[pairs.found]
    wild = pairs.true[(np.abs(in_errors) > WILD).any(axis=1)]
    spare = table.iloc[np.setdiff1d(np.arange(len(table)), pairs.found)]
    return MotionScore(
        found=len(pairs.true) / len(truth),
        split_or_wild=len(np.union1d(wild, _owners(spare, truth))) / len(truth),
        scatter=math.sqrt(np.mean(pairs.miss**2)),
        scatter_over_error=scatter_over_error(in_errors),
    )


def _owners(rows: pd.DataFrame, truth: pd.DataFrame) -> Indices:
    """The row numbers of the molecules of which these rows are fragments."""

    def points(table: pd.DataFrame) -> Floats:
        return np.column_stack([table["x"], table["y"], 2.0 * _FRAGMENT_REACH * table["frame"]])

    distance, nearest = KDTree(points(truth)).query(points(rows))
    return nearest[distance < _FRAGMENT_REACH]


def try_moving(seed: int, coefficient: float) -> MotionScore:
    movie, truth = simulate_moving(seed, coefficient)
    return score_moving(localize_by_default(movie, CAMERA.pixel_size), truth)
