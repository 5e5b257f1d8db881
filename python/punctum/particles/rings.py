"""The size and the labelling efficiency of ring-shaped particles, such as nuclear pores."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from punctum.errors import Argument, InputError, PunctumWarning
from punctum.particles.corners import Arcs, Labelling, sample_labelling
from punctum.particles.edges import radius_lost_at_edges
from punctum.particles.members import Members
from punctum.particles.ring_result import Rings
from punctum.particles.ring_shape import Fitted, RingFitter
from punctum.support.checks import thread_count, whole
from punctum.support.types import Floats, Mask
from punctum.tables.record import RingsRecord, inherit

_MOST_CORNERS = 64
_MOST_COPIES = 64

_WIDEST = 0.3  # of its radius, the sd of a ring that has a hole; a filled disc gives 0.35 and a Gaussian spot 0.5
_LEAST_ON_RINGS = 2 / 3  # of the blinks; a ring can be laid through over half of an origami's
# A radius over the blinks' median distance from their mean: 0.95 for a noisy ring, 1.3 for half a ring, and anything
# for a line. A ring that is laid through some sites of another shape is smaller.
_SIZES = (0.88, 2.0)
_MOST_STRAYS = 0.25  # of a pick's blinks, which it may have however few the other picks have
_MISFIT_SIGMAS = 5  # by which a pick's strays must exceed the others' for it to be left out
_ON_SHORT_ARC = 0.75  # radii from the centre to the mean of blinks that cover two fifths of a ring
_RESOLVED = 2.0  # sds between two rings, below which their blinks have a single peak
_PERIODIC = 3.0  # standard errors by which corners must show
_FEWEST_EMPTY = 3  # corners, below which the labelling is little more than a lower limit

_EDGE_DOUBT = 0.25  # of what is added for the picks' edges, which is how far that missed on simulated pores

_NO_RINGS = "the picks do not hold rings of one size: "


def fit_rings(
    picked: pd.DataFrame,
    corners: int = 8,
    *,
    copies: int = 4,
    by: str | None = None,
    channel: Any = None,
    axes: str | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Rings:
    """Fit a ring to each pick, or in 3D two on one axis, with one radius and one separation for all.

    Parameters
    ----------
    picked : DataFrame
        Localizations or blinks with a particle in each pick, as from `find_particles`. Correct the drift first.
    corners : int, default 8
        Evenly spaced around the ring. 0 is for a ring without corners, whose labelling is then not measured.
    copies : int, default 4
        Of the labelled protein in one corner, over both rings. Nup96 and Nup107 have 4.
    by : str, optional
        The column that names the picks. By default the first of "pick", "group", "cluster" and "site".
    channel : optional
        The channel to fit, if there are several.
    axes : {"xy", "xyz"}, optional
        By default rings may lean if z varies. "xy" ignores z.
    seed : int, default 0
        For the sampling of each blink's corner.
    """
    corners = whole("corners", corners, 0, _MOST_CORNERS)
    if corners in (1, 2):
        raise InputError(Argument("corners", corners), " do not fix a ring; give 3 or more, or 0 for none")
    copies = whole("copies", copies, 1, _MOST_COPIES)
    rng = np.random.default_rng(whole("seed", seed, 0, 2**64))
    threads = thread_count(threads)
    fitter, fitted = _fit_those_that_are_rings(Members.of(picked, by, channel, axes, fewest=1), threads)
    members, model = fitter.members, fitted.model
    radius_error, separation_error = fitter.errors(fitted)
    lost = radius_lost_at_edges(members, fitted)
    has_two = not members.is_flat and _are_resolved(fitter, fitted)
    labelling = _labelling(_arcs(fitter, fitted, corners), copies, rng) if corners else None

    result = Rings(
        radius=float(model.radius + lost),
        radius_error=float(np.hypot(radius_error, _EDGE_DOUBT * lost)),
        separation=float(model.separation) if has_two else np.nan,
        separation_error=float(separation_error) if has_two else np.nan,
        labelling=labelling.value if labelling else np.nan,
        labelling_error=labelling.error if labelling else np.nan,
        corners=corners,
        copies=copies,
        table=members.table_of(_columns(members, fitted, labelling, lost, has_two)),
        blinks=_placed_blinks(members, fitted, labelling, corners),
    )
    inherit(result.table, picked, rings=_record(result))
    return result


def _warn(*parts: object) -> None:
    warnings.warn(PunctumWarning(*parts), stacklevel=4)


def _fit_those_that_are_rings(members: Members, threads: int) -> tuple[RingFitter, Fitted]:
    fitter = RingFitter(members, threads)
    if not 0 < fitter.first_radius < np.inf:
        raise InputError(_NO_RINGS, "most hold a single place")
    fitted = fitter.fit()
    if fitted.shares.mean() < _LEAST_ON_RINGS:
        raise InputError(_NO_RINGS, f"only {fitted.shares.mean():.0%} of the blinks lie on the best ones")
    if not _SIZES[0] < fitted.model.radius / fitter.first_radius < _SIZES[1]:
        raise InputError(_NO_RINGS, f"the best, of radius {fitted.model.radius:.3g} nm, do not match their outline")
    is_misfit = _misfits(fitter, fitted)
    if is_misfit.any():
        _warn(f"{is_misfit.sum():,} of {members.count:,} picks are unlike the others' rings, and are left out")
        fitter = RingFitter(members.only(~is_misfit), threads)
        fitted = fitter.refit(fitted.model, fitted.poses[~is_misfit])
    radius = fitted.model.radius
    width = np.sqrt(fitted.model.radial_variance + np.median(fitter.variances[:, 0]))
    if not width < _WIDEST * radius:
        raise InputError(_NO_RINGS, f"the best have a radius of {radius:.3g} nm and a width of ±{width:.3g} nm")
    return fitter, fitted


def _misfits(fitter: RingFitter, fitted: Fitted) -> Mask:
    """The picks with far more strays than most, as with two pores; or with two rings' blinks on a short arc."""
    blinks = np.diff(fitter.members.starts)
    strays = np.bincount(fitter.members.owner, 1 - fitted.shares)
    usual = np.median(strays) + 1
    has_many_strays = strays > np.maximum(usual + _MISFIT_SIGMAS * np.sqrt(usual), _MOST_STRAYS * blinks)
    is_arc = np.linalg.norm(fitter.means - fitted.poses[:, :3], axis=1) > _ON_SHORT_ARC * fitted.model.radius
    return np.asarray(has_many_strays | (is_arc & (blinks > 2 * np.median(blinks))))


def _are_resolved(fitter: RingFitter, fitted: Fitted) -> bool:
    width = np.sqrt(fitted.model.axial_variance + np.median(fitter.variances[:, 1]))
    if fitted.model.separation > _RESOLVED * width:
        return True
    _warn("z shows one ring, or two that are too close to tell apart, so no separation is measured")
    return False


def _arcs(fitter: RingFitter, fitted: Fitted, corners: int) -> Arcs:
    radius = fitted.model.radius
    spacing = 2 * np.pi * radius / corners
    return Arcs(
        place=fitted.angle * corners / (2 * np.pi),
        variance=fitter.variances[:, 0] / spacing**2 * radius / np.maximum(fitted.distance, radius / 10),
        odds=fitted.odds * corners / fitted.model.ring_blinks,
        share=fitted.shares,
        owner=fitter.members.owner,
        rings=fitter.members.count,
        corners=corners,
    )


def _labelling(arcs: Arcs, copies: int, rng: np.random.Generator) -> Labelling | None:
    if not arcs.periodicity() > _PERIODIC:
        causes = "they have another number, are not resolved, or are too few"
        _warn("the rings do not show ", Argument("corners", arcs.corners), f": {causes}; no labelling is measured")
        return None
    labelling = sample_labelling(arcs, copies, rng)
    if np.sum(arcs.corners - labelling.occupied) < _FEWEST_EMPTY:
        _warn("hardly any corner is empty, so the labelling may be anything above the value that is given")
    return labelling


def _columns(
    members: Members, fitted: Fitted, labelling: Labelling | None, lost: float, has_two: bool
) -> dict[str, Floats]:
    """A pick's own radius and separation are one step from the shared ones, and missing if it does not fix them."""
    columns = dict(zip(members.axes, fitted.poses.T, strict=False))
    if not members.is_flat:
        columns["tilt"] = np.degrees(np.arccos(np.minimum(abs(fitted.poses[:, 5]), 1)))
    steps = fitted.scores / np.where(fitted.information > fitted.model.radius**-2, fitted.information, np.nan)
    columns["radius"] = fitted.model.radius + lost + steps[:, 0]
    if has_two:
        columns["separation"] = fitted.model.separation + steps[:, 1]
    if labelling:
        columns["corners"] = labelling.occupied
    return columns


def _placed_blinks(members: Members, fitted: Fitted, labelling: Labelling | None, corners: int) -> pd.DataFrame:
    angle = fitted.angle
    if labelling:
        angle = angle - 2 * np.pi / corners * labelling.phases[members.owner]
    places = fitted.distance * np.cos(angle), fitted.distance * np.sin(angle), fitted.height
    picks = members.picks[members.is_used][members.owner]
    return pd.DataFrame({members.by: picks, **dict(zip(members.axes, places, strict=False))})


def _record(rings: Rings) -> RingsRecord:
    record = RingsRecord(corners=rings.corners, copies=rings.copies, measured={})
    for name in ("radius", "separation", "labelling"):
        value, error = getattr(rings, name), getattr(rings, f"{name}_error")
        if np.isfinite(value + error):
            record["measured"][name] = {"value": value, "error": error}
    return record
