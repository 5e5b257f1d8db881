"""Fitting two emitters to each image."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from punctum import _core
from punctum.fitting.moments import moments
from punctum.fitting.problem import Fits, Problem, Values
from punctum.imaging.camera import Camera
from punctum.psf import Psf
from punctum.psf.pair import FLAT
from punctum.support.types import Floats

Arrays = dict[str, Floats]

# Near zero it is the squared distance that scatters normally, and it stands at half as many of its own errors.
# A single emitter passes three of those, in any direction, in at most one fit of a hundred.
_RESOLVED = 6


def fit_pair(
    spots: ArrayLike,
    psf: Psf,
    camera: Camera,
    free: Iterable[str] | None = None,
    method: str = "mle",
    noise: str | None = None,
    initial: Values | None = None,
    threads: int | None = None,
    *,
    tolerance: float = _core.TOLERANCE,
    max_iterations: int = _core.MAX_ITERATIONS,
) -> pd.DataFrame:
    """Fit two emitters to each image of a stack. The arguments are those of `fit`.

    The emitters lie at (x, y, z) -/+ distance / 2, along the direction with `angle` from x towards y and `tilt` from
    the z axis, both in radians. They have ``photons * (1 -/+ imbalance)`` each.

    Parameters
    ----------
    free : sequence of str, optional
        By default x, y, distance, angle, photons and background, and z and tilt for a 3D PSF. Add "imbalance" if the
        two may differ in brightness.

    Returns
    -------
    DataFrame
        The columns of `fit` for these parameters, and each emitter's position with its error: ``x1``, ``y1``, ``x2``,
        ``y2``, and in 3D ``z1`` and ``z2``. ``resolved`` is false where one emitter may have made the image.
        A `BornWolf` image does not tell on which side of focus each emitter is:
        unless z or tilt is given they are put on one side, and ``mirror_distance`` is their distance if one
        is on the other.
    """
    problem = Problem(
        spots,
        psf,
        camera,
        free=free,
        method=method,
        noise=noise,
        initial=initial,
        threads=threads,
        tolerance=tolerance,
        max_iterations=max_iterations,
        pair=True,
    )
    everything = np.ones(len(problem.stack), bool)
    starts = _starts(problem, moments(problem, everything))
    best = problem.trial(next(starts))
    for start in starts:
        # In 3D, a wrong minimum often fits well enough to pass the p-value.
        problem.improve(best, start, everything if "z" in problem.free else best.doubtful())
    fits = problem.run(_conventional(problem, problem.found(best)), detailed=True)
    fits.iterations[:] += best.iterations
    columns = problem.columns(fits)
    positions = _positions(problem, columns, fits)
    _flag_each_emitter(problem, positions, columns["status"])
    separation = {
        "distance": columns["distance"],
        "distance_error": columns["distance_error"],
        "resolved": columns["distance"] > _RESOLVED * columns["distance_error"],
    }
    return problem.table(separation | positions | columns)


def _starts(problem: Problem, guess: Arrays) -> Iterator[Values]:
    """Yields the pair that the moments suggest, then one across it and a wider one; in 3D, at each two depths."""
    guess = guess | {"photons": guess["photons"] / 2}
    distance = guess["distance"]
    angle = guess["angle"]
    in_plane = [(distance, angle), (distance, angle + np.pi / 2), (2 * distance, angle)]
    unknown = set(problem.free) - set(problem.given)
    if not unknown & {"distance", "angle"}:
        in_plane = in_plane[:1]
    if not unknown & {"z", "tilt"}:
        for lateral, direction in in_plane:
            yield guess | {"distance": lateral, "angle": direction}
        return
    for (lateral, direction), z1, z2 in product(in_plane[:2], problem.model.z_starts, problem.model.z_starts):
        rise = z2 - z1 if "tilt" in problem.free else 0.0
        yield guess | {
            "z": (z1 + z2) / 2,
            "distance": np.hypot(lateral, rise),
            "angle": direction,
            "tilt": np.arctan2(lateral, rise),
        }


def _conventional(problem: Problem, found: Arrays) -> Arrays:
    """Chooses one among the sets of parameters that give the same image."""
    if problem.model.is_even_in_z:
        found = _above_focus(found, problem.given)
    if "angle" in found:
        found = _nearest_given_angle(found, problem.given)
    return found


def _above_focus(found: Arrays, given: Arrays) -> Arrays:
    """Mirrors the emitters to positive z, as far as the given values allow."""
    if {"z", "tilt", "distance"} <= set(found) and not {"z", "tilt"} & set(given):
        lateral = found["distance"] * np.sin(found["tilt"])
        rise = found["distance"] * np.cos(found["tilt"])
        z1 = abs(found["z"] - rise / 2)
        z2 = abs(found["z"] + rise / 2)
        mirrored = {"z": (z1 + z2) / 2, "distance": np.hypot(lateral, z2 - z1), "tilt": np.arctan2(lateral, z2 - z1)}
        return found | mirrored
    if "z" in found and "tilt" not in found and "tilt" not in given:
        return found | {"z": abs(found["z"])}
    return found


def _nearest_given_angle(found: Arrays, given: Arrays) -> Arrays:
    """Brings the tilt between 0 and pi, and the angle as near as it can be to the given one, or to 0."""
    found = dict(found)
    if "tilt" in found:
        found["angle"] = np.where(np.sin(found["tilt"]) < 0, found["angle"] + np.pi, found["angle"])
        found["tilt"] = np.arccos(np.cos(found["tilt"]))
    # Half a turn swaps the emitters, which a fixed tilt or imbalance forbids.
    may_swap = not any(name in given and name not in found for name in ("tilt", "imbalance"))
    period = np.pi if may_swap else 2 * np.pi
    turns = np.round((found["angle"] - given.get("angle", 0)) / period)
    found["angle"] = found["angle"] - turns * period
    if may_swap:
        is_swapped = turns % 2 != 0
        for name, mirror in (("tilt", np.pi), ("imbalance", 0)):
            if name in found:
                found[name] = np.where(is_swapped, mirror - found[name], found[name])
    return found


def _positions(problem: Problem, columns: dict[str, Any], fits: Fits) -> dict[str, NDArray[np.float32]]:
    """Each emitter's coordinates, with errors from the whole covariance matrix."""
    distance = columns["distance"]
    angle = columns["angle"]
    tilt = columns.get("tilt", np.float32(FLAT))
    direction = {  # each component, and its derivatives by the angle and by the tilt
        "x": (np.sin(tilt) * np.cos(angle), -np.sin(tilt) * np.sin(angle), np.cos(tilt) * np.cos(angle)),
        "y": (np.sin(tilt) * np.sin(angle), np.sin(tilt) * np.cos(angle), np.cos(tilt) * np.sin(angle)),
        "z": (np.cos(tilt), 0, -np.sin(tilt)),
    }
    axes = [axis for axis in "xyz" if axis in columns]
    positions = {}
    for emitter, half in (("1", -0.5), ("2", 0.5)):
        for axis in axes:
            along, by_angle, by_tilt = direction[axis]
            derivatives = {
                axis: 1,
                "distance": half * along,
                "angle": half * distance * by_angle,
                "tilt": half * distance * by_tilt,
            }
            positions[f"{axis}{emitter}"] = columns[axis] + half * distance * along
            positions[f"{axis}{emitter}_error"] = _propagated_error(problem, columns, fits, derivatives)
    if problem.model.is_even_in_z:
        positions["mirror_distance"] = np.hypot(distance * np.sin(tilt), 2 * columns["z"])
    return positions


def _propagated_error(
    problem: Problem, columns: dict[str, Any], fits: Fits, derivatives: dict[str, Any]
) -> NDArray[np.float32]:
    """The standard error of a quantity that has these derivatives by the parameters."""
    model = problem.model
    slopes = {
        model.names.index(name): derivative * model.unit(name)
        for name, derivative in derivatives.items()
        if name in problem.free
    }
    with np.errstate(invalid="ignore", over="ignore"):  # in singular rows
        variance = sum(slopes[i] * fits.covariance[i, j] * slopes[j] for i, j in product(slopes, slopes))
        # The last term gives a value for each spot even if nothing is free, and NaN where the fit failed.
        error = np.sqrt(np.abs(variance + 0 * columns["distance"]))
    return np.where(np.isinf(columns["distance_error"]), np.inf, error)


def _flag_each_emitter(problem: Problem, positions: dict[str, NDArray[np.float32]], status: pd.Categorical) -> None:
    """Changes the status where an emitter is out of bounds, since the core judges only the pair's centre."""
    height, width = np.multiply(problem.stack.shape[1:], problem.camera.pixel_size)
    for axis, (low, high) in {"x": (0, width), "y": (0, height), "z": problem.model.z_range}.items():
        for name in {f"{axis}1", f"{axis}2"} & set(positions):
            is_beyond = (positions[name] < low) | (positions[name] > high)
            status[is_beyond & (status == "ok")] = "at_limit" if axis == "z" else "outside"
