"""Binding to targets whose places are known from another channel, as in colocalization spectroscopy (CoSMoS)."""

import math
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from punctum._core.particles import find_discs
from punctum.errors import Argument, InputError, MissingArgument
from punctum.kinetics.dwells import seen_share
from punctum.kinetics.uncertainty import standard_errors
from punctum.support import checks
from punctum.support.types import Floats, Indices
from punctum.tables.points import Points
from punctum.tables.record import movie_in, record_of

_CONTROLS = 8  # places around each target, which share its background
_CONTROL_DISTANCE = 3  # radii
_NEXT_GAPS = 5  # lengths, from which the chance of a true return is taken
_FLICKER = 1.5  # times that chance; a slope from unequal targets is gentler
_SURE = 3  # standard errors
_STEP = 1e-3  # of the differences that give the curvature


@dataclass(frozen=True, eq=False, kw_only=True)
class BindingFit:
    """The result of `fit_binding`. Rates are in 1/s, and errors are standard errors."""

    on_rate: float
    """At a free target that can bind, beyond chance and with the visits that were too short to see."""
    on_rate_error: float
    off_rate: float
    """It includes the bleaching of the binders."""
    off_rate_error: float
    active: float
    """The share of the targets that can bind, whether or not they did in this movie."""
    active_error: float
    colocalized: float
    """The share of the targets that were visited, beyond `chance`."""
    chance: float
    """The share of the places beside the targets that were visited."""
    radius: float
    """A binder within this many nm is at a target."""
    offset: float
    """The largest offset of the binders from the targets, drift included, in nm; NaN if it was not measured."""
    max_gap: int
    """So many frames without a localization did not end a visit."""
    table: pd.DataFrame = field(repr=False)
    """A row a target: x, y, its ``visits``, and its ``first_wait`` (NaN without a visit) and ``bound_time`` in s."""

    def __str__(self) -> str:
        offset = "too few visits to measure" if math.isnan(self.offset) else f"up to {self.offset:.0f} nm, corrected"
        return "\n".join(
            [
                f"{len(self.table):,} targets, with binders counted within {self.radius:.0f} nm",
                f"Offset and drift: {offset}",
                f"Frames in a row that a visit may miss: {self.max_gap}",
                f"Colocalized beyond chance: {self.colocalized:.1%} (chance: {self.chance:.1%})",
                f"Targets that can bind: {self.active:.1%} ± {self.active_error:.1%}",
                f"On rate: {self.on_rate:.4g} ± {self.on_rate_error:.2g} /s",
                f"Off rate, with bleaching: {self.off_rate:.4g} ± {self.off_rate_error:.2g} /s",
            ]
        )


def fit_binding(
    targets: pd.DataFrame,
    binders: pd.DataFrame,
    frame_time: float | None = None,
    *,
    radius: float | None = None,
    max_gap: int | None = None,
) -> BindingFit:
    """The rates at which binders come to targets and leave them, and the share of the targets that bind.

    The wait for the first visit counts, as does a target that is never visited. Places beside the targets measure
    what happens by chance.

    Parameters
    ----------
    targets : DataFrame
        A row a target, with ``x`` and ``y`` in nm, such as the sites of `find_sites`.
    binders : DataFrame
        Localizations that are not merged, registered to the targets' channel. An offset that is left, and drift, are
        measured on the targets, up to 2 µm.
    frame_time : float, optional
        In seconds. By default the movie's, if `binders` records it.
    radius : float, optional
        In nm. By default 3.5 standard deviations of the binders' scatter about the targets.
    max_gap : int, optional
        This many frames without a localization do not end a visit. By default 1, or more if longer gaps are
        commoner than new binders explain.
    """
    from punctum.kinetics.on_targets import offsets_from_targets, radius_of_targets, refuse_repeated_targets

    places = _positions("targets", targets)
    refuse_repeated_targets(places)
    positions = _positions("binders", binders)
    if "detections" in binders and (binders["detections"] > 1).any():
        raise InputError(Argument("binders"), " is merged into blinks, but needs a row for each frame")
    points = Points(binders)
    points.need_one_channel("binding")
    if frame_time is None:
        frame_time = movie_in(record_of(binders))["frame_time"]
    if frame_time is None:
        raise MissingArgument("the table does not record its frame time; give ", Argument("frame_time"), ", in seconds")
    frame_time = checks.number("frame_time", frame_time, above=0)
    if max_gap is not None:
        max_gap = checks.whole("max_gap", max_gap, 0)
    if radius is not None:
        radius = checks.number("radius", radius, above=0)

    frames = np.asarray(points.frames - points.first_frame, np.int64)
    offsets = offsets_from_targets(places, positions, frames)
    if offsets is not None:
        positions = positions - offsets
    radius = radius or radius_of_targets(places, positions)

    beside = _control_places(places, radius)
    at_targets = _rows_at(places, positions, frames, radius)
    max_gap = _longest_flicker(at_targets) if max_gap is None else max_gap
    visits = _visits(at_targets, len(places), points.frame_span, max_gap)
    controls = _visits(_rows_at(beside, positions, frames, radius), len(beside), points.frame_span, max_gap)
    off_rate, off_error = _off_rate(visits, controls)
    rate, rate_error, active, active_error = _on_rate(visits, controls, off_rate)
    seen_ends = math.exp(-rate * (max_gap + 0.5))  # a new binder that comes sooner seems to prolong the visit
    off_rate, off_error = off_rate / seen_ends, off_error / seen_ends
    per_second = 1 / (frame_time * seen_share(np.array([off_rate]), np.ones(1)))
    visited, chance = (float(np.mean(each["visits"] > 0)) for each in (visits, controls))
    table = pd.DataFrame(places, columns=["x", "y"]).assign(
        visits=visits["visits"], first_wait=visits["first"] * frame_time, bound_time=visits["bound"] * frame_time
    )
    return BindingFit(
        on_rate=rate * per_second,
        on_rate_error=rate_error * per_second,
        off_rate=off_rate / frame_time,
        off_rate_error=off_error / frame_time,
        active=active,
        active_error=active_error,
        colocalized=max(visited - chance, 0) / (1 - chance) if chance < 1 else math.nan,
        chance=chance,
        radius=radius,
        offset=math.nan if offsets is None else float(np.hypot(*offsets.T).max()),
        max_gap=max_gap,
        table=table.rename_axis("target").reset_index(),
    )


def _positions(name: str, table: pd.DataFrame) -> Floats:
    checks.instance(name, table, pd.DataFrame, "localize() returns")
    if table.empty or not {"x", "y"} <= set(table):
        raise InputError(Argument(name), " needs rows with 'x' and 'y'")
    return checks.numbers(name, table[["x", "y"]].to_numpy())


def _control_places(places: Floats, radius: float) -> Floats:
    """One that overlapped another, or lay beyond the outermost targets and maybe the field, would see too little."""
    from scipy.spatial import KDTree

    angles = 2 * np.pi * np.arange(_CONTROLS) / _CONTROLS
    around = places[:, None] + _CONTROL_DISTANCE * radius * np.column_stack([np.cos(angles), np.sin(angles)])
    controls = around.reshape(-1, 2)
    controls = controls[KDTree(places).query(controls)[0] > 2 * radius]
    is_inside = np.all((controls >= places.min(axis=0)) & (controls <= places.max(axis=0)), axis=1)
    if is_inside.sum() >= len(places):
        controls = controls[is_inside]
    controls = np.delete(controls, KDTree(controls).query_pairs(2 * radius, output_type="ndarray")[:, 1], axis=0)
    if not len(controls):
        raise InputError(
            "the targets leave no free place at which to measure chance; give a smaller ", Argument("radius")
        )
    return np.asarray(controls)


def _rows_at(places: Floats, positions: Floats, frames: Indices, radius: float) -> pd.DataFrame:
    """The nearest place and the frame of each binder that is at a place, in that order."""
    nearest = find_discs(places, radius, positions)[:, 0].astype(np.intp)
    is_near = nearest >= 0
    return pd.DataFrame({"place": nearest[is_near], "frame": frames[is_near]}).sort_values(["place", "frame"])


def _longest_flicker(rows: pd.DataFrame) -> int:
    """The longest gap that is mostly a missed binder. A new binder is as likely after one wait as after another."""
    gaps = (rows["frame"].diff() - 1)[rows["place"].diff() == 0].to_numpy()
    gaps = gaps[gaps > 0]
    longest = 1
    while True:
        lengths = longest + 1 + np.arange(1 + _NEXT_GAPS)
        ended = np.sum(gaps[:, None] == lengths, axis=0)
        waiting = np.sum(gaps[:, None] >= lengths, axis=0)
        expected = waiting[0] * (ended[1:].sum() + 1) / (waiting[1:].sum() + 1)
        if ended[0] <= max(_FLICKER * expected, expected + _SURE * math.sqrt(expected)):
            return longest
        longest += 1


def _visits(rows: pd.DataFrame, places: int, span: int, max_gap: int) -> pd.DataFrame:
    """A row a place, with its counts of visits and of frames."""
    begins = (rows["place"].diff() != 0) | (rows["frame"].diff() > max_gap + 1)
    runs = rows.groupby(begins.cumsum()).agg(place=("place", "first"), on=("frame", "min"), last=("frame", "max"))
    runs["bound"] = runs["last"] - runs["on"] + 1
    runs["arrivals"] = runs["on"] > 0
    runs["ends"] = runs["last"] + max_gap + 1 < span
    runs["busy"] = np.minimum(runs["last"] + max_gap + 2, span) - runs["on"]  # frames in which no new visit can begin
    by_place = runs.groupby("place")
    sums = by_place[["bound", "arrivals", "ends", "busy"]].sum().assign(visits=by_place.size())
    sums = sums.reindex(range(places), fill_value=0).astype(np.int64)
    return sums.assign(first=by_place["on"].min(), waited=span - sums["busy"] + sums["arrivals"] / 2)


def _off_rate(visits: pd.DataFrame, controls: pd.DataFrame) -> tuple[float, float]:
    """The rate a frame and its error, from the visits beyond those that chance brings to the free targets."""
    by_chance = visits["waited"].sum() / max(controls["waited"].sum(), 1)
    beyond = visits[["ends", "bound", "visits"]].sum() - by_chance * controls[["ends", "bound", "visits"]].sum()
    stays = beyond["bound"] - beyond["visits"]
    variance_by_chance = by_chance * (1 + by_chance) * controls["ends"].sum()
    if beyond["ends"] <= _SURE * math.sqrt(variance_by_chance) or stays <= 0:
        raise InputError(
            "the targets have no more visits that last and end than places beside them, so they give no rates; "
            "either nothing binds, or the channels are not registered"
        )
    rate = math.log1p(beyond["ends"] / stays)
    return rate, rate * math.sqrt(visits["ends"].sum()) / beyond["ends"]


def _on_rate(visits: pd.DataFrame, controls: pd.DataFrame, off_rate: float) -> tuple[float, float, float, float]:
    """The rate a frame and the share of the targets that have it, each with its error. The others have chance's."""
    from scipy.optimize import approx_fprime, minimize

    chance = (controls["arrivals"].sum() + 0.5) / max(controls["waited"].sum(), 1)
    arrivals = visits["arrivals"].to_numpy()
    waited = visits["waited"].to_numpy()
    began_bound = visits["visits"].to_numpy() - arrivals

    def log_likelihoods(rate: float) -> Floats:
        bound = rate / (rate + off_rate)
        at_start = np.where(began_bound, math.log(bound), math.log1p(-bound))
        return np.asarray(arrivals * math.log(rate) - rate * waited + at_start)

    def cost(parameters: Floats) -> float:
        log_rate, angle = parameters  # the share is the square of a sine, so that it may reach 0 and 1
        binding = log_likelihoods(math.exp(log_rate) + chance) + math.log(math.sin(angle) ** 2)
        return -float(np.logaddexp(binding, log_likelihoods(chance) + math.log(math.cos(angle) ** 2)).sum())

    start = [math.log((arrivals.sum() + 1) / (waited.sum() + 1)), math.pi / 4]
    best = minimize(cost, start, method="Nelder-Mead").x
    curvature = approx_fprime(best, lambda at: approx_fprime(at, cost, _STEP), _STEP)
    rate = math.exp(best[0])
    errors = standard_errors((curvature + curvature.T) / 2, np.diag([rate, math.sin(2 * best[1])]))
    return rate, float(errors[0]), math.sin(best[1]) ** 2, float(errors[1])
