"""Picking all particles of a size, or those like some examples."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.special import pdtrc, stdtrit

from punctum._core import particles as core
from punctum.errors import Argument, InputError, MissingArgument
from punctum.particles.members import MOST_PICKS, Members, blinks_of, means_by, placed_rows, rows_of_beads
from punctum.selection import record_selection
from punctum.support.checks import instance, number, thread_count
from punctum.support.types import Floats, Indices, Mask
from punctum.tables.blinks import may_be_one_blink
from punctum.tables.points import Points
from punctum.tables.record import ParticlesRecord, SelectionStep, record_of

_RADIUS = 8  # pixels in the radius of a pick, which places it to a sixteenth of its diameter
_RIM = 1.3  # radii, out to which a particle's surroundings must be empty
_WIDE_RIM = 2  # radii, out to which they must hold little but other particles
_SURROUNDINGS = 3  # radii, out to which the background is measured
_PATCHES = (3, 12)  # rings and sectors into which that area is cut, so that neighbours can be left out of it
_DOME = 0.25  # by which the filter falls from its centre to its edge, so that a small particle is centred
_CLOSEST = 0.75  # diameters between the centres of two picks; closer peaks are parts of one particle

_FEWEST_BLINKS = 4  # fewer can be a stuck imager whose blink was cut up
_FALSE_RATE = 1e-5  # that background fills a disc so; with the freedom of its place, 1 in 10,000 discs of the field
_SPILL = 0.1  # of a particle's blinks may lie in its rim. A filament puts 0.3 there, and its end 0.5 in the wide rim.
_RIM_CHANCE = 0.01  # that a true particle's rim is fuller than is allowed

_LIKENESS = 0.99  # the share of particles like the examples that each test lets through
_FEWEST_EXAMPLES = 3
_LEAST_SPREADS = (0.2, 0.05)  # of the logs of blinks and size, since a few examples can be alike by chance
_MOST_SPREADS = (1.5, 0.4)  # the widest that is allowed, in the same logs, however few the examples are
_HELD = 0.95  # of an example's blinks lie within its extent
_MARGIN = 1.25  # of a pick's diameter over that extent

_MOST_DIAMETERS = 2**26  # across a table; the pixels of a side then fit into 30 bits


def find_particles(
    table: pd.DataFrame,
    diameter: float | None = None,
    *,
    like: pd.DataFrame | None = None,
    threads: int | None = None,
) -> pd.DataFrame:
    """The rows in each particle that stands alone, with its number from 0 in a column ``pick``.

    A particle is a disc with far more blinks than the background around it, and an empty rim. So beads, stuck imagers,
    filaments and clumps are passed over. All channels count, and z is not looked at. Correct the drift first.

    Parameters
    ----------
    table : DataFrame
        Localizations or blinks, with x and y.
    diameter : float
        In nm, of a circle that holds a whole particle with some room: 150 for a nuclear pore.
    like : DataFrame, optional
        Three or more examples, as from `punctum.picks.pick`. Only particles with about as many blinks and as large a
        spread are kept. The diameter is then measured on them, unless it is given.
    """
    threads = thread_count(threads)
    points = Points(table)
    examples = None if like is None else _example_blinks(like)
    if diameter is not None:
        diameter = number("diameter", diameter, above=0)
    elif examples is not None:
        diameter = _diameter_of(examples)
    else:
        raise MissingArgument("give the particles' ", Argument("diameter"), " in nm, or examples as ", Argument("like"))

    is_placed = placed_rows(points)
    is_bead = rows_of_beads(points)
    places = np.column_stack(points.positions[:2])
    blinks = np.column_stack(blinks_of(points, is_placed & ~is_bead, reach=diameter / 2).positions[:2])
    centres = _centres(blinks, diameter, threads)
    centres = np.delete(centres, np.setdiff1d(_nearest(centres, places[is_bead], diameter), [-1]), axis=0)
    sizes = np.bincount(_nearest(centres, blinks, diameter) + 1, minlength=len(centres) + 1)[1:]
    centres = centres[~may_be_one_blink(points, sizes)]
    if examples is not None:
        centres = centres[_are_alike(blinks, centres, examples, diameter)]
    if len(centres) > MOST_PICKS:
        raise InputError(Argument("diameter", diameter), f" gives {len(centres):,} picks; the limit is {MOST_PICKS:,}")

    pick = _nearest(centres, places, diameter)
    rows = np.flatnonzero(is_placed & (pick >= 0))
    keys = pick[rows].astype(np.min_scalar_type(len(centres)))  # short keys are sorted by radix
    rows = rows[np.argsort(keys, kind="stable")]
    picked = table.take(rows)
    picked.index = pd.RangeIndex(len(rows))
    picked["pick"] = pick[rows].astype(np.int32)
    record_selection(picked, table, SelectionStep(condition="a place in a particle", removed=len(table) - len(rows)))
    record_of(picked)["particles"] = ParticlesRecord(diameter=diameter, found=len(centres))
    return picked


def describe_particles(picked: pd.DataFrame) -> str:
    """A phrase on the result of `find_particles`."""
    record = record_of(picked)["particles"]
    if record["found"]:
        return f"{record['found']:,} particles within {record['diameter']:.4g} nm"
    return f"no particle fits in {record['diameter']:.4g} nm and stands alone; check the diameter, and the drift"


@dataclass(frozen=True)
class _Image:
    """The blinks in each pixel that has any."""

    keys: NDArray[np.int64]
    counts: Floats
    corner: Floats
    pixel: float

    @classmethod
    def of(cls, blinks: Floats, diameter: float) -> "_Image":
        pixel = diameter / (2 * _RADIUS)
        corner = blinks.min(axis=0) - diameter
        span = float((blinks.max(axis=0) - corner).max())
        if not span < _MOST_DIAMETERS * diameter:
            raise InputError(Argument("diameter", diameter), f" is too small for a table that spans {span:.3g} nm")
        column, row = ((blinks - corner) / pixel).astype(np.int64).T
        keys, counts = np.unique(row * core.ROW + column, return_counts=True)
        return cls(keys, counts.astype(np.float64), corner, pixel)

    def places(self, keys: NDArray[np.int64]) -> Floats:
        return np.asarray(self.corner + (np.column_stack(np.divmod(keys, core.ROW)[::-1]) + 0.5) * self.pixel)


def _centres(blinks: Floats, diameter: float, threads: int) -> Floats:
    """The root of the counts is filtered, so that a bright site does not outweigh the others of its particle."""
    if not len(blinks):
        return np.empty((0, 2))
    image = _Image.of(blinks, diameter)
    keys, heights = core.filtered_peaks(image.keys, np.sqrt(image.counts), _disc_with_rim(), 1.0, threads)
    zones = _zones()
    areas = np.bincount(zones[zones >= 0])
    sums = core.sum_zones(image.keys, image.counts, keys, zones, len(areas), threads)
    inside, rim = sums.T[:2]
    background = _background(sums[:, 2:], areas[2:]) * areas[0]
    is_full = (inside >= _FEWEST_BLINKS) & (pdtrc(inside - 1, background) < _FALSE_RATE)
    kept = np.flatnonzero(is_full & ~_spills(rim, background * areas[1] / areas[0], _SPILL * (inside - background)))

    kept = kept[np.argsort(-heights[kept], kind="stable")]
    kept = kept[_first_apart(image.places(keys[kept]), _CLOSEST * diameter)]
    places = image.places(keys[kept])
    places = places[_stand_alone(places, blinks, background[kept], diameter)]
    return places[np.lexsort(places.T)]


def _polar_grid(radii: float) -> tuple[Floats, Floats]:
    """The distance in radii, and the angle in turns, of each pixel of a square that reaches so far."""
    reach = int(np.ceil(radii * _RADIUS))
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    return np.hypot(x, y) / _RADIUS, np.arctan2(y, x) / (2 * np.pi) % 1


def _disc_with_rim() -> Floats:
    distance, _ = _polar_grid(_RIM)
    inside = np.clip((1 - distance) * _RADIUS, 0, 1)
    return np.asarray(inside * (1 - _DOME * distance**2) - (1 - inside) * (distance <= _RIM))


def _zones() -> NDArray[np.int32]:
    """0 for the disc, 1 for its rim, and further numbers for patches of equal area around them."""
    distance, angle = _polar_grid(_SURROUNDINGS)
    rings, sectors = _PATCHES
    ring = np.floor(rings * (distance**2 - _RIM**2) / (_SURROUNDINGS**2 - _RIM**2))
    patch = 2 + ring * sectors + np.floor(angle * sectors)
    return np.select([distance <= 1, distance <= _RIM, ring < rings], [0, 1, patch], -1).astype(np.int32)


def _spills(counts: Floats, of_background: Floats, allowed: Floats) -> Mask:
    """Whether there are more blinks around each disc than chance explains, and more than are allowed."""
    return np.asarray((counts - of_background > allowed) & (pdtrc(counts - 1, of_background) < _RIM_CHANCE))


def _background(patches: Floats, areas: Indices) -> Floats:
    """Blinks per pixel in the patches that hold no other particle: those within 3 sds of the lower third.

    A place that seems emptier than most is so by chance, and would let its strays pass for a particle.
    """
    third = patches.shape[1] // 3
    low = np.sort(patches, axis=1)[:, third - 1 : third + 1] @ [1 / 3, 2 / 3] + 1  # as np.quantile, which is slower
    is_plain = patches <= (low + 3 * np.sqrt(low))[:, None]
    local = (np.einsum("ij,ij->i", patches, is_plain) + 1) / (is_plain @ areas)
    return np.asarray(np.maximum(local, np.median(local)) if len(local) else local)


def _first_apart(places: Floats, distance: float) -> Mask:
    """Keeps each place unless an earlier one that is kept lies within the distance."""
    is_kept = np.ones(len(places), bool)
    tree = KDTree(places, balanced_tree=False)
    pairs = tree.query_pairs(distance, output_type="ndarray")
    earlier, later = pairs.T
    while len(earlier):  # each round keeps the places that no earlier one can still remove
        is_in_doubt = np.zeros(len(places), bool)
        is_in_doubt[later] = True
        is_kept[later[~is_in_doubt[earlier]]] = False
        is_open = is_kept[earlier] & is_kept[later]
        earlier, later = earlier[is_open], later[is_open]
    return is_kept


def _stand_alone(centres: Floats, blinks: Floats, background: Floats, diameter: float) -> Mask:
    """Drops a disc that is filled by the edges of earlier ones, and one that is the end of something longer."""
    count = len(centres)
    discs = core.find_discs(centres, diameter / 2, blinks)
    first, second = np.sort(np.where(discs < 0, count, discs), axis=1).T  # `count` stands for none
    own, shared = (np.bincount(index, minlength=count + 1)[:count] for index in (first, second))
    in_no_disc = KDTree(blinks[first == count], balanced_tree=False, compact_nodes=False)
    around = in_no_disc.query_ball_point(centres, _WIDE_RIM * diameter / 2, return_length=True)
    goes_on = _spills(around, background * (_WIDE_RIM**2 - 1), np.asarray(2 * _SPILL * own))
    return np.asarray((shared < _SPILL * own) & ~goes_on)


def _nearest(centres: Floats, places: Floats, diameter: float) -> Indices:
    """The nearest centre within half the diameter of each place, or -1."""
    return core.find_discs(centres, diameter / 2, places)[:, 0].astype(np.intp)


@dataclass(frozen=True)
class _Examples:
    places: Floats
    owner: Indices


def _example_blinks(like: pd.DataFrame) -> _Examples:
    instance("like", like, pd.DataFrame, "the result of punctum.picks.pick")
    try:
        members = Members.of(like, None, None, "xy", fewest=_FEWEST_EXAMPLES, mix_channels=True)
    except InputError as error:
        raise error.about(Argument("like")) from None
    return _Examples(members.positions[:, :2], members.owner)


def _distances(places: Floats, owner: Indices) -> Floats:
    """From each blink to the mean of its particle."""
    return np.asarray(np.linalg.norm(places - means_by(owner, places, np.ones(len(owner)))[owner], axis=1))


def _diameter_of(examples: _Examples) -> float:
    extents = pd.Series(_distances(examples.places, examples.owner)).groupby(examples.owner).quantile(_HELD)
    if not extents.median() > 0:
        raise InputError(Argument("like"), ": most examples hold a single place; give a ", Argument("diameter"))
    return float(2 * _MARGIN * extents.median())


def _traits(places: Floats, owner: Indices) -> Floats:
    """For each particle, the logs of its number of blinks and of their median distance from its centre."""
    spreads = pd.Series(_distances(places, owner)).groupby(owner).median()
    return np.log(np.column_stack([np.bincount(owner), np.maximum(spreads, np.finfo(float).tiny)]))


def _are_alike(blinks: Floats, centres: Floats, examples: _Examples, diameter: float) -> Mask:
    """Whether each particle's traits lie within the interval that the examples predict for one more of their kind."""
    owner = _nearest(centres, blinks, diameter)
    present, owner_of_held = np.unique(owner[owner >= 0], return_inverse=True)
    known = _traits(examples.places, examples.owner)
    count = len(known)
    spreads = np.maximum(known.std(axis=0, ddof=1), _LEAST_SPREADS)
    reach = np.minimum(stdtrit(count - 1, (1 + _LIKENESS) / 2) * np.sqrt(1 + 1 / count) * spreads, _MOST_SPREADS)
    is_alike = np.zeros(len(centres), bool)
    if len(present):
        is_alike[present] = np.all(abs(_traits(blinks[owner >= 0], owner_of_held) - known.mean(axis=0)) < reach, axis=1)
    return is_alike
