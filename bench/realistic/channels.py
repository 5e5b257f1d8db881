"""A sensor that is split left and right, for biplane and ratiometric imaging. Lengths are in nm.

The truth is in the left half's coordinates, and its z is 0 midway between the foci. Its photons are those of both
halves, and its ratio is the right half's share.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from bench.realistic.scores import by_frame, match
from punctum.imaging.camera import Camera
from punctum.simulation import molecules, spot_library
from punctum.simulation.haze import simulate_haze
from punctum.simulation.movies import record_movie
from punctum.simulation.optics import CYLINDRICAL_LENS, FLAWS, Aberration, Microscope
from punctum.simulation.samples import BEAD_Z_STEP, EMCCD, SCMOS
from punctum.simulation.spot_library import SpotLibrary
from punctum.support.types import Floats, Pixels

DYES = {"DY634": 0.28, "AF647": 0.18, "CF660C": 0.064, "CF680": 0.018}

_BEAD_REACH = 900
_BEAD_MARGIN = 17  # pixels
_BEAD_ROOM = 27  # pixels
_BEAD_PHOTONS = (30_000, 60_000)
_BEAD_BACKGROUND = 10
_ALONE = 1500  # from other molecules, and from any edge
_DIMMEST = 1000  # photons of a molecule that counts
WILD = 5  # bounds
_BOUND_SIDE = 21  # pixels
_BOUND_STEPS = {"x": 6.0, "y": 6.0, "z": 10.0, "photons": 1.0, "ratio": 0.01}  # of the central differences
_EMCCD_SHARE = 0.3


@dataclass(frozen=True, kw_only=True)
class Splitter:
    left: Microscope
    right: Microscope
    gap: float
    """How far the right half's focus lies above the left's."""
    ratio: float
    """Of the beads, and of the molecules if there is one dye."""
    turn: float = 1.2
    """In degrees."""
    zoom: tuple[float, float] = (1.006, 0.997)
    """A negative one mirrors."""
    shift: tuple[float, float] = (230, -140)
    shape: tuple[int, int] = (160, 160)
    """Of one half."""
    camera: Camera = field(default_factory=lambda: SCMOS)
    backgrounds: tuple[float, float] = (20, 20)

    @property
    def size(self) -> Floats:
        return self.camera.pixel_size * np.array(self.shape[::-1], float)

    def library(self, half: int) -> SpotLibrary:
        return _library((self.left, self.right)[half], self.camera.pixel_size, _BEAD_REACH + abs(self.gap) / 2)

    def view(self, truth: pd.DataFrame, half: int) -> pd.DataFrame:
        """The rows as one half sees them, from its own corner and its own focus."""
        if half == 0:
            return truth.assign(z=truth["z"] + self.gap / 2, photons=truth["photons"] * (1 - truth["ratio"]))
        cos, sin = np.cos(np.radians(self.turn)), np.sin(np.radians(self.turn))
        centred = truth[["x", "y"]].to_numpy() - self.size / 2
        x, y = (centred @ np.array([[cos, sin], [-sin, cos]]) * self.zoom + self.size / 2 + self.shift).T
        return truth.assign(x=x, y=y, z=truth["z"] - self.gap / 2, photons=truth["photons"] * truth["ratio"])

    def light(self, truth: pd.DataFrame, frames: int) -> list[Pixels]:
        """The mean photons in each half."""
        halves = []
        for half in range(2):
            rows = self.view(truth, half)
            is_seen = ((rows[["x", "y"]] >= 0) & (rows[["x", "y"]] < self.size)).all(axis=1)
            halves.append(self.library(half).draw(rows[is_seen], (frames, *self.shape)))
        return halves


_library = cache(spot_library.of_beads)  # the media match, so molecules look as beads do

BIPLANE = Splitter(
    left=Microscope(),
    right=Microscope((Aberration(2, 2, 0.06), Aberration(3, 1, -0.1), *FLAWS)),
    gap=450,
    ratio=0.47,
)
_LENS = Microscope((*FLAWS, CYLINDRICAL_LENS), wavelength=700)
RATIOMETRIC = Splitter(left=_LENS, right=replace(_LENS, wavelength=665), gap=60, ratio=0.35)


def random_splitter(usual: Splitter, seed: int) -> Splitter:
    """Other flaws, pixels, map, foci, backgrounds and camera. Half of them have a mirror."""
    rng = np.random.default_rng(seed)

    def flawed(optics: Microscope) -> Microscope:
        added = (Aberration(*mode, rng.normal(0, 0.05)) for mode in ((2, -2), (2, 2), (3, -1), (3, 1), (4, 0)))
        return replace(optics, aberrations=(*optics.aberrations, *added))

    zoom_x, zoom_y = rng.normal(1, 0.008, 2)
    return replace(
        usual,
        left=flawed(usual.left),
        right=flawed(usual.right),
        gap=usual.gap * rng.uniform(0.8, 1.2) * rng.choice([-1, 1]),
        ratio=usual.ratio + rng.uniform(-0.08, 0.08),
        turn=rng.uniform(-2, 2),
        zoom=(zoom_x * rng.choice([-1, 1]), zoom_y),
        shift=tuple(rng.uniform(-300, 300, 2)),
        camera=replace(EMCCD if rng.random() < _EMCCD_SHARE else SCMOS, pixel_size=rng.uniform(95, 125)),
        backgrounds=tuple(rng.uniform(10, 40, 2)),
    )


def simulate_beads(splitter: Splitter, seed: int, count: int = 14, z_step: float = BEAD_Z_STEP) -> Pixels:
    """A stack of scattered beads, each with room around it."""
    rng = np.random.default_rng(seed)
    pixel_size = splitter.camera.pixel_size
    margin = _BEAD_MARGIN * pixel_size
    places = np.empty((0, 2))
    for place in rng.uniform(margin, splitter.size - margin, (5000, 2)):
        if len(places) < count and (np.abs(places - place).max(axis=1) > _BEAD_ROOM * pixel_size).all():
            places = np.vstack([places, place])
    z = np.arange(-_BEAD_REACH, _BEAD_REACH + 1, z_step)
    slices = pd.DataFrame({"frame": np.arange(len(z)), "z": z, "ratio": splitter.ratio})
    truth = pd.concat([slices.assign(x=x, y=y, photons=rng.uniform(*_BEAD_PHOTONS)) for x, y in places])
    return record_movie(np.dstack(splitter.light(truth, len(z))) + _BEAD_BACKGROUND, splitter.camera, rng)


def simulate_molecules(
    splitter: Splitter,
    seed: int,
    dyes: Mapping[str, float] | None = None,
    *,
    frames: int = 300,
    density: float = 0.04,
    flux: float = 4000,
    z_reach: float = 500,
    contrast: float = 0,
) -> tuple[Pixels, pd.DataFrame]:
    """A movie and its truth, whose column `is_alone` marks the rows that are far from others and from any edge."""
    rng = np.random.default_rng(seed)
    sites = molecules.uniform_sites(rng, splitter.size, z_reach)
    lit_per_frame = density * splitter.size.prod() / 1e6
    truth = molecules.blinking(rng, sites, frames=frames, lit_per_frame=lit_per_frame, flux=flux)
    truth["ratio"] = splitter.ratio
    if dyes:
        truth["dye"] = rng.choice(list(dyes), truth["blink"].max() + 1)[truth["blink"]]
        truth["ratio"] = truth["dye"].map(dyes)
    places = truth[["x", "y"]].to_numpy()
    in_time = np.column_stack([places, 2 * _ALONE * truth["frame"]])
    is_inside = ((places > _ALONE) & (places < splitter.size - _ALONE)).all(axis=1)
    truth["is_alone"] = is_inside & (KDTree(in_time).query(in_time, 2)[0][:, 1] > _ALONE)

    halves = splitter.light(truth, frames)
    for light, level in zip(halves, splitter.backgrounds, strict=True):
        light += (
            simulate_haze(rng, light.shape, level=level, contrast=contrast, grain=4).photons() if contrast else level
        )
    return record_movie(np.dstack(halves), splitter.camera, rng), truth


def dyed(dyes: Mapping[str, float], rows: int, spread: float = 0) -> pd.DataFrame:
    """A table as joint fits give it, with the true `dye`. `spread` is that of a dye's odds between the channels."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"frame": np.arange(rows), "dye": rng.choice(list(dyes), rows)})
    table[["x", "y"]] = rng.uniform(0, 5000, (rows, 2))
    table["photons"] = rng.lognormal(8.3, 0.5, rows)
    true = table["dye"].map(dyes)
    table["ratio_error"] = np.sqrt(true * (1 - true) * table["photons"] + 1500) / table["photons"]
    table["ratio"] = rng.normal(true + spread * true * (1 - true) * rng.normal(size=rows), table["ratio_error"])
    table.attrs = {"camera": {"pixel_size": 100.0}}
    return table.assign(x_error=10.0, y_error=10.0)


def bounds(splitter: Splitter, truth: pd.DataFrame, *, holds_ratio: bool = False) -> pd.DataFrame:
    """Each row's Cramér-Rao bounds for a fit of x, y, z, photons, the ratio and each half's background."""
    steps = {name: step for name, step in _BOUND_STEPS.items() if name != "ratio" or not holds_ratio}
    truth = truth.assign(frame=np.arange(len(truth)))
    camera = splitter.camera
    information = np.zeros((len(truth), len(steps) + 2, len(steps) + 2))
    for half in range(2):
        corners = camera.pixel_size * (splitter.view(truth, half)[["x", "y"]] // camera.pixel_size - _BOUND_SIDE // 2)
        slopes = [
            (
                _images(splitter, truth.assign(**{name: truth[name] + step}), half, corners)
                - _images(splitter, truth.assign(**{name: truth[name] - step}), half, corners)
            )
            / (2 * step)
            for name, step in steps.items()
        ]
        gradients = np.stack([*slopes, *(np.full_like(slopes[0], half == other) for other in range(2))], axis=1)
        means = _images(splitter, truth, half, corners) + splitter.backgrounds[half]
        variances = camera.excess * means + camera.read_variance
        information += gradients / variances[:, None] @ gradients.transpose(0, 2, 1)
    diagonals = np.diagonal(np.linalg.inv(information), axis1=1, axis2=2)
    return pd.DataFrame(np.sqrt(diagonals[:, : len(steps)]), truth.index, list(steps))


def _images(splitter: Splitter, truth: pd.DataFrame, half: int, corners: pd.DataFrame) -> Floats:
    rows = splitter.view(truth, half)
    rows[["x", "y"]] -= corners
    return splitter.library(half).draw(rows, (len(rows), _BOUND_SIDE, _BOUND_SIDE)).reshape(len(rows), -1).astype(float)


@dataclass(frozen=True)
class JointScore:
    """Of the molecules that are alone and have 1000 photons. A shift that all share is no error."""

    found: float
    found_of_all: float
    """With those that are not alone."""
    extra: float
    """The share of all rows that match no molecule."""
    wild: float
    """The share that is five bounds off. The next two leave those out."""
    over_bound: pd.Series
    over_error: pd.Series
    """For x, y, z and a free ratio: the rms of the miss over the bound, and over the stated error."""
    photons: float
    """Over the true number."""
    rows: pd.DataFrame
    """The table's rows of these molecules, with the true `dye` and the `ratio_bound` if there are several."""


def is_counted(truth: pd.DataFrame) -> pd.Series:
    return truth["is_alone"] & (truth["photons"] >= _DIMMEST)


def score_jointly(
    table: pd.DataFrame, truth: pd.DataFrame, splitter: Splitter, *, holds_ratio: bool = False
) -> JointScore:
    """A row of a whole blink is judged once, in the molecule's brightest frame."""
    is_of_blinks = "last_frame" in table
    frames = by_frame(table) if is_of_blinks else table.assign(blink=np.arange(len(table)))
    pairs = match(frames[["frame", "x", "y"]], truth)  # without z, so that a wrong one is wild and not missed
    found = frames["blink"].to_numpy()[pairs.found]
    true_row = truth["blink"].to_numpy() if is_of_blinks else np.arange(len(truth))
    photons = truth["photons"].groupby(true_row)
    is_bright = ((truth["photons"] >= _DIMMEST) & (photons.rank(method="first", ascending=False) == 1)).to_numpy()
    is_judged = is_bright & truth["is_alone"].to_numpy()
    counts = is_judged[pairs.true]
    rows, true = table.iloc[found[counts]], truth.iloc[pairs.true[counts]]
    names = ["x", "y", "z"] if holds_ratio else ["x", "y", "z", "ratio"]
    miss = rows[names].reset_index(drop=True) - true[names].to_numpy()
    miss[["x", "y", "z"]] -= miss[["x", "y", "z"]].median()
    judged = true_row[pairs.true[counts]]
    is_part = np.isin(true_row, judged)
    information = bounds(splitter, truth[is_part], holds_ratio=holds_ratio) ** -2
    bound = information.groupby(true_row[is_part]).sum().loc[judged] ** -0.5
    in_bounds = miss / bound[names].to_numpy()
    if "dye" in true:
        rows = rows.assign(dye=true["dye"].to_numpy(), ratio_bound=bound["ratio"].to_numpy())
    in_errors = miss / rows.reindex(columns=[f"{name}_error" for name in names]).to_numpy()
    is_tame = (in_bounds.abs() < WILD).all(axis=1)
    return JointScore(
        found=len(rows) / is_judged.sum(),
        found_of_all=is_bright[pairs.true].sum() / is_bright.sum(),
        extra=1 - len(np.unique(found)) / len(table),
        wild=1 - is_tame.mean(),
        over_bound=(in_bounds[is_tame] ** 2).mean() ** 0.5,
        over_error=(in_errors[is_tame] ** 2).mean() ** 0.5,
        photons=float(np.median(rows["photons"].to_numpy() / photons.sum().loc[judged].to_numpy())),
        rows=rows,
    )


def score_colours(rows: pd.DataFrame) -> tuple[pd.Series, float]:
    """The share of each dye's rows that was assigned, and that of the assigned ones that got another's name."""
    is_assigned = rows["channel"].notna()
    is_wrong = rows["channel"].astype(object) != rows["dye"]
    return is_assigned.groupby(rows["dye"]).mean(), float(is_wrong[is_assigned].mean())
