"""FRET pairs on glass, seen in the two halves of a sensor, and the score of an analysis. Lengths are in nm."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.special import ndtr

import punctum as pt
from punctum.simulation.movies import record_movie
from punctum.support.types import Floats, Indices, Mask, Pixels

CAMERA = pt.Camera(pixel_size=110, offset=400, electrons_per_count=10, read_noise=60, em_gain=200)
FRAME_TIME = 0.1
"""From one efficiency to the next, in seconds."""
RATES = (1.0, 0.5)
"""Up and down, in 1/s, of the molecules that switch."""

_STATIC_LEVELS = (0.25, 0.55, 0.93)
_DYNAMIC_LEVELS = (0.3, 0.7)
_KINDS = {"static": 0.45, "dynamic": 0.3, "donor": 0.15, "acceptor": 0.1}
_LIFETIMES = (250, 150)  # frames, of the donor and of the acceptor
_SIGMAS = (125, 145)  # of the donor's channel and of the acceptor's
_MARGIN = 1000
_BEADS = 80
_SAME_PLACE = 150  # a row this near a molecule is that molecule
_ALONE = 400  # a molecule with no other this near should be selected...
_ENOUGH_FRAMES = 20  # ...if both of its dyes last this long


@dataclass(frozen=True)
class FretMovie:
    counts: Pixels
    """The donor's half is on the left."""
    molecules: pd.DataFrame
    """x and y in the donor's channel and first frame, kind, donor_end and acceptor_end."""
    efficiency: Floats
    """(molecules, frames), with NaN once either dye has bleached."""
    beads: tuple[pd.DataFrame, pd.DataFrame]
    """In the acceptor's channel and in the donor's, from before the map moved."""


def simulate_fret(
    seed: int,
    *,
    frames: int = 200,
    shape: tuple[int, int] = (192, 128),
    molecules: int = 130,
    photons: float = 400,
    background: float = 4,
    alternating: bool = False,
    gamma: float = 1,
    leakage: float = 0,
    direct: float = 0,
    drift: tuple[float, float] = (200, -130),
    stale: tuple[float, float] = (190, -60),
    blinking: float = 0,
) -> FretMovie:
    """Each half has `shape` pixels. With `alternating`, each frame becomes two, of which the donor's laser is first.

    The sample moves by `drift` in all, and the acceptor's channel has moved by `stale` since the beads were taken.
    Each dye is dark for the share `blinking` of the time, for five frames at a stretch.
    """
    rng = np.random.default_rng(seed)
    size = CAMERA.pixel_size * np.array(shape[::-1])
    turn, shift, bend = rng.uniform(0.005, 0.015), rng.uniform(-500, 500, 2), rng.uniform(30, 60, 2)

    def to_acceptor(points: Floats) -> Floats:
        centred = points - size / 2
        return size / 2 + 1.008 * centred @ [[1, turn], [-turn, 1]] + shift + bend * (2 * centred / size) ** 2

    places = rng.uniform(_MARGIN, size - _MARGIN, (molecules, 2))
    kind = rng.choice(list(_KINDS), molecules, p=list(_KINDS.values()))
    parts = 2 if alternating else 1
    switching = _two_states(rng, RATES, _DYNAMIC_LEVELS, (molecules, frames * parts), FRAME_TIME / parts)[:, ::parts]
    efficiency = np.where(kind[:, None] == "static", rng.choice(_STATIC_LEVELS, (molecules, 1)), switching)
    ends = rng.exponential(_LIFETIMES, (molecules, 2)).T * [kind != "acceptor", kind != "donor"]
    lit = np.clip(ends[:, :, None] - np.arange(frames), 0, 1)
    if blinking:
        lit *= _two_states(rng, (0.2, 0.2 * blinking), (0, 1), (2 * molecules, frames), 1).reshape(lit.shape)
    donor, acceptor = lit

    beam = np.exp(-0.3 * np.sum((2 * places / size - 1) ** 2, axis=1))
    brightness = (photons * beam * rng.lognormal(0, 0.15, molecules))[:, None]
    passed = efficiency * np.minimum(donor, acceptor)
    green = brightness * (donor - passed)
    own = 0.9 * brightness * rng.lognormal(0, 0.1, (molecules, 1)) * acceptor
    red = gamma * brightness * passed + leakage * green + direct * own
    glow = background * (0.6 + draw(shape, size[None] / 2, 0.6 * np.prod(shape), size.mean() / 3))
    counts = []
    for frame in range(frames):
        here = places + np.multiply(drift, frame / frames)
        for left, right in [(green, red), (0 * own, own)][:parts]:
            donors = glow + draw(shape, here, left[:, frame], _SIGMAS[0])
            acceptors = 1.5 * glow + draw(shape, to_acceptor(here), right[:, frame], _SIGMAS[1])
            counts.append(record_movie(np.hstack([donors, acceptors])[None], CAMERA, rng)[0])

    beads = rng.uniform(300, size - 300, (_BEADS, 2))
    truth = pd.DataFrame(places, columns=["x", "y"]).assign(kind=kind, donor_end=ends[0], acceptor_end=ends[1])
    tables = _bead_table(rng, to_acceptor(beads) - stale), _bead_table(rng, beads)
    return FretMovie(np.array(counts), truth, np.where(donor * acceptor > 1 - 1e-6, efficiency, np.nan), tables)


def draw(shape: tuple[int, int], points: Floats, photons: Any, sigma: float) -> Floats:
    """Gaussian spots, integrated over the pixels."""
    columns, rows = (
        np.diff(ndtr((CAMERA.pixel_size * np.arange(length + 1) - centres[:, None]) / sigma))
        for length, centres in zip(shape[::-1], points.T, strict=True)
    )
    return np.asarray((rows.T * photons) @ columns)


def _two_states(
    rng: np.random.Generator, rates: tuple[float, float], levels: Any, shape: tuple[int, int], frame_time: float
) -> Floats:
    seed = int(rng.integers(2**31))
    return pt.kinetics.simulate_traces([[0, rates[0]], [rates[1], 0]], levels, 0, shape, frame_time, seed=seed).clip(
        0, 1
    )


def _bead_table(rng: np.random.Generator, points: Floats) -> pd.DataFrame:
    table = pd.DataFrame(points + rng.normal(0, 3, points.shape), columns=["x", "y"])
    return table.assign(frame=0, x_error=3.0, y_error=3.0, photons=5e4)


@dataclass(frozen=True)
class FretScore:
    selected: float
    """The share of the pairs that are alone and last 20 frames."""
    selected_of_all: float
    """The same, however close their neighbours are."""
    junk: float
    """The share of the selected rows that are no molecule with both dyes."""
    error: float
    """The root mean square error of the mean efficiency, over the selected pairs that are alone and last 20 frames."""


def score_fret(result: Any, scene: Any) -> FretScore:
    truth = scene.molecules
    places = truth[["x", "y"]].to_numpy()
    rows, owners, is_sound = match_selected(result, scene)
    is_lasting = np.isfinite(scene.efficiency).sum(axis=1) >= _ENOUGH_FRAMES
    is_wanted = is_lasting & (KDTree(places).query(places, [2])[0][:, 0] > _ALONE)
    is_selected = np.isin(np.arange(len(truth)), owners[is_sound])

    is_judged = is_sound & is_wanted[owners]
    errors = np.nanmean(result.efficiency[rows[is_judged]] - scene.efficiency[owners[is_judged]], axis=1)
    return FretScore(
        selected=is_selected[is_wanted].mean(),
        selected_of_all=is_selected[is_lasting].mean(),
        junk=1 - is_sound.mean(),
        error=np.sqrt(np.mean(errors**2)),
    )


def match_selected(result: Any, scene: Any) -> tuple[Indices, Indices, Mask]:
    """The selected rows, the molecule that is nearest to each, and whether that is the row's own and has both dyes."""
    rows = np.flatnonzero(result.molecules["selected"])
    distances, owners = KDTree(scene.molecules[["x", "y"]]).query(result.molecules[["x", "y"]].iloc[rows])
    return rows, owners, (distances < _SAME_PLACE) & np.isfinite(scene.efficiency[owners]).any(axis=1)
