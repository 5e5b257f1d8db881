"""Diffusion coefficients, and their shares of the molecules, from tracks."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from punctum.errors import Argument, InputError
from punctum.support.checks import number, whole
from punctum.support.types import Floats
from punctum.tables.points import Points
from punctum.tables.record import record_of
from punctum.tracking.doubts import warn_if_lit_for_long, warn_if_not_free, warn_if_not_in_nm, warn_if_unblurred
from punctum.tracking.estimates import estimate, values_of
from punctum.tracking.inputs import SQUARE_NM_PER_SQUARE_MICROMETRE, axes_of, frame_time_of, refuse_blinks
from punctum.tracking.jumps import Jumps, track_column
from punctum.tracking.mixture import Fit, fit_mixture
from punctum.tracking.pieces import Pieces
from punctum.tracking.result import Diffusion
from punctum.tracking.states import MOST_STATES, choose_mixture

# The bias that remains, as simulations at many densities show it. It counts as an error.
_UNCORRECTED = 0.25  # of the change from the likeliest to the drawn links
_SPREAD_BIAS = 0.3  # times the share of wrong links, or that of the pieces that switch if it is larger
_FRACTION_BIAS = 0.5  # times that share, since the jump between two states belongs to neither
_DRAWN_SCATTER = 5  # times the share of wrong links: the relative variance that one draw of the links adds

_AGREEING = 2 / math.sqrt(3)  # standard errors of two axes, which are two of the change that a third brings
_THINNEST = 10  # nm; a thinner slab was given in µm
_ROUNDING = 1.01  # an exposure may exceed the frame time by this factor, as when both are given to three digits


def diffusion(
    tracks: pd.DataFrame,
    frame_time: float | None = None,
    exposure: float | None = None,
    states: int | None = None,
    depth: float | None = None,
    *,
    by: str | None = None,
    axes: str | None = None,
) -> Diffusion:
    """The diffusing states in tracks, by the exact likelihood of the jumps, with each row's error and the motion blur.

    Parameters
    ----------
    tracks : DataFrame
        One channel of the result of `track`, or another program's tracks with frame, x and y in nm. Without errors,
        one error for all rows is fitted. Stated errors are rescaled if bound molecules show them to be wrong.
    frame_time : float, optional
        Seconds from one frame to the next; by default as the table records it.
    exposure : float, optional
        Seconds for which a molecule is lit in each frame; by default all of the frame. With a strobe, give the length
        of its pulse, or the coefficients will be too high. A warning says if the jumps look strobed.
    states : int, optional
        By default as many as the tracks show.
    depth : float, optional
        The whole thickness, in nm, of the slab in which molecules are seen. Fast molecules leave it sooner, and so make
        fewer jumps than is their share. Without it, that loss is measured from how soon each state's tracks end.
    by : str, optional
        The column that names each row's track; by default ``track``, ``particle`` or ``trajectory``. Rows with a
        missing or negative name are in no track.
    axes : "xy" or "xyz", optional
        By default z counts if it gives the same coefficients as x and y. It does not for molecules in a flat membrane,
        nor for fast ones in a thin slab, whose longer jumps in z are never seen.
    """
    points = Points(tracks)
    by = track_column(tracks, by)
    if frame_time is None and "track" in record_of(tracks):
        frame_time = record_of(tracks)["track"]["frame_time"]
    frame_time = frame_time_of(points, frame_time)
    is_exposure_assumed = exposure is None
    exposure = frame_time if exposure is None else _checked_exposure(exposure, frame_time)
    states = None if states is None else whole("states", states, 1, MOST_STATES)
    depth = None if depth is None else _checked_depth(depth)
    axes = None if axes is None else axes_of(points, axes)
    points.need_one_channel("the fit of diffusion")
    refuse_blinks(points)

    blur = exposure / (6 * frame_time)
    jumps = Jumps.of(points, by, axes or "xy", blur)
    if not jumps.is_linked.any():
        raise InputError(f"no {by} has more than one row, so there are no jumps to fit")
    warn_if_not_in_nm(jumps)
    warn_if_not_free(jumps)
    fit = choose_mixture(jumps, states)
    if axes is None and points.axes == "xyz":
        fit = _with_z_if_it_agrees(fit, Jumps.of(points, by, "xyz", blur))
        jumps = fit.pieces.jumps
    axes = "xyz"[: len(jumps.positions)]

    fit = _fitted_to_all(jumps, fit)
    by_likeliest = values_of(fit, depth)
    if by == "track" and (drawn := _drawn_jumps(points, jumps)):
        fit = _fitted_to_all(drawn, fit)
    if is_exposure_assumed:
        warn_if_lit_for_long(frame_time)
        warn_if_unblurred(fit)
    values, errors = estimate(fit, depth)
    bias = np.maximum(_UNCORRECTED * np.abs(values - by_likeliest), _bias_of_mixed_pieces(fit, values))
    errors = np.hypot(errors * math.sqrt(1 + _DRAWN_SCATTER * fit.pieces.jumps.wrong_share), bias)

    per_spread = 1 / (2 * frame_time * SQUARE_NM_PER_SQUARE_MICROMETRE)
    (spreads, fractions), (spread_errors, fraction_errors) = np.split(values, 2), np.split(errors, 2)
    return Diffusion(
        coefficients=per_spread * spreads,
        coefficient_errors=per_spread * spread_errors,
        fractions=fractions,
        fraction_errors=fraction_errors,
        frame_time=frame_time,
        exposure=exposure,
        depth=depth,
        axes=axes,
        _names=tracks[by].iloc[jumps.rows],
        _first_frame=points.first_frame,
        _last_frame=points.frame_span - 1,
        _jumps=jumps,
        _fit=fit,
    )


def _fitted_to_all(jumps: Jumps, start: Fit) -> Fit:
    return fit_mixture(Pieces.of(jumps, may_switch=start.mixture.may_switch), start.mixture)


def _bias_of_mixed_pieces(fit: Fit, values: Floats) -> Floats:
    """By about how much wrong links, or changes of state, may have moved the spreads and the fractions."""
    switching = fit.components[-1].mean() if fit.mixture.may_switch else 0
    spreads, fractions = np.split(values, 2)
    if_all_mixed = np.concatenate([_SPREAD_BIAS * spreads, _FRACTION_BIAS * fractions * (1 - fractions)])
    return np.asarray(max(fit.pieces.jumps.wrong_share, switching) * if_all_mixed)


def _with_z_if_it_agrees(lateral: Fit, spatial: Jumps) -> Fit:
    if not spatial.is_linked.any():
        return lateral
    states = lateral.mixture.states
    fit = choose_mixture(spatial, states)
    allowed = _AGREEING * estimate(lateral, None).errors[:states]
    return fit if (np.abs(fit.mixture.spreads - lateral.mixture.spreads) <= allowed).all() else lateral


def _checked_exposure(exposure: float, frame_time: float) -> float:
    exposure = number("exposure", exposure, least=0)
    if exposure > _ROUNDING * frame_time:
        raise InputError(Argument("exposure", exposure), f" is longer than the frame time of {frame_time:g} s")
    return min(exposure, frame_time)


def _checked_depth(depth: float) -> float:
    depth = number("depth", depth, above=0)
    if depth < _THINNEST:
        raise InputError(Argument("depth", depth), " must be in nm, such as 700")
    return depth


def _drawn_jumps(points: Points, jumps: Jumps) -> Jumps | None:
    """The drawn tracks through the rows of these tracks, unless the table has none that go with them.

    Tracks that have replaced those of `track` have links that it did not make.
    """
    if not {"drawn_track", "link_probability"} <= set(points.table.columns):
        return None
    names = points.column("drawn_track")[jumps.rows]
    if np.isnan(names).any() or np.isnan(points.column("link_probability")[jumps.rows[1:]][jumps.is_linked]).any():
        return None
    is_wrong = np.diff(names)[jumps.is_direct] != 0
    drawn = jumps.relinked(names)
    if (np.diff(drawn.frames)[drawn.is_linked] == 0).any():
        raise InputError("a drawn_track has two rows in one frame; to pool movies, renumber it as well as track")
    return replace(drawn, wrong_share=is_wrong.mean()) if drawn.is_linked.any() else None
