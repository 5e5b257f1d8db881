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

Arrays = dict[str, NDArray[np.float64]]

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
    problem = Problem(spots, psf, camera, free, method, noise, initial, threads, tolerance, max_iterations, pair=True)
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
    first = {name: columns[name] for name in ("distance", "distance_error")}
    first["resolved"] = columns["distance"] > _RESOLVED * columns["distance_error"]
    return problem.table(first | positions | columns)


def _starts(problem: Problem, guess: Arrays) -> Iterator[Values]:
    guess["photons"] /= 2
    apart, angle = guess["distance"], guess["angle"]
    in_plane = [(apart, angle), (apart, angle + np.pi / 2), (2 * apart, angle)]
    unknown = set(problem.free) - set(problem.given)
    if not unknown & {"distance", "angle"}:
        in_plane = in_plane[:1]
    if not unknown & {"z", "tilt"}:
        yield from (guess | {"distance": across, "angle": turn} for across, turn in in_plane)
        return
    for (across, turn), z1, z2 in product(in_plane[:2], problem.model.z_starts, problem.model.z_starts):
        rise = (z2 - z1) * ("tilt" in problem.free)
        yield guess | {
            "z": (z1 + z2) / 2,
            "distance": np.hypot(across, rise),
            "angle": turn,
            "tilt": np.arctan2(across, rise),
        }


def _conventional(problem: Problem, found: Arrays) -> Arrays:
    """Of the parameters that give the same image, those whose angle is nearest to the given one, or to 0."""
    given = problem.given
    if problem.model.even_in_z and {"z", "tilt", "distance"} <= set(found) and not {"z", "tilt"} & set(given):
        across, rise = found["distance"] * np.sin(found["tilt"]), found["distance"] * np.cos(found["tilt"])
        z1, z2 = abs(found["z"] - rise / 2), abs(found["z"] + rise / 2)
        found |= {"z": (z1 + z2) / 2, "distance": np.hypot(across, z2 - z1), "tilt": np.arctan2(across, z2 - z1)}
    elif problem.model.even_in_z and "z" in found and "tilt" not in found and "tilt" not in given:
        found["z"] = abs(found["z"])
    if "angle" not in found:
        return found
    if "tilt" in found:
        found["angle"] = found["angle"] + np.pi * (np.sin(found["tilt"]) < 0)
        found["tilt"] = np.arccos(np.cos(found["tilt"]))
    # Half a turn swaps the emitters, which a fixed tilt or imbalance forbids.
    period = 2 * np.pi if ({"tilt", "imbalance"} & set(given)) - set(found) else np.pi
    turns = np.round((found["angle"] - given.get("angle", 0)) / period)
    found["angle"] = found["angle"] - turns * period
    for name, mirror in (("tilt", np.pi), ("imbalance", 0)):
        if name in found and period == np.pi:
            found[name] = np.where(turns % 2, mirror - found[name], found[name])
    return found


def _positions(problem: Problem, columns: dict[str, Any], fits: Fits) -> dict[str, NDArray[np.float32]]:
    """Each emitter's coordinates, with errors from the whole covariance matrix."""
    model, distance, angle = problem.model, columns["distance"], columns["angle"]
    tilt = columns.get("tilt", np.float32(np.pi / 2))
    direction = {  # each component, and its derivatives by the angle and by the tilt
        "x": (np.sin(tilt) * np.cos(angle), -np.sin(tilt) * np.sin(angle), np.cos(tilt) * np.cos(angle)),
        "y": (np.sin(tilt) * np.sin(angle), np.sin(tilt) * np.cos(angle), np.cos(tilt) * np.sin(angle)),
        "z": (np.cos(tilt), 0, -np.sin(tilt)),
    }
    positions = {}
    for (number, half), axis in product((("1", -0.5), ("2", 0.5)), [axis for axis in "xyz" if axis in columns]):
        along, by_angle, by_tilt = direction[axis]
        by = {axis: 1, "distance": half * along, "angle": half * distance * by_angle, "tilt": half * distance * by_tilt}
        slopes = {model.names.index(name): by[name] * model.unit(name) for name in by if name in problem.free}
        with np.errstate(invalid="ignore", over="ignore"):  # in singular rows
            variance = sum(slopes[i] * fits.covariance[i, j] * slopes[j] for i, j in product(slopes, slopes))
            error = np.sqrt(np.abs(variance + 0 * distance))
        positions[axis + number] = columns[axis] + half * distance * along
        positions[f"{axis}{number}_error"] = np.where(np.isinf(columns["distance_error"]), np.inf, error)
    if model.even_in_z:
        positions["mirror_distance"] = np.hypot(distance * np.sin(tilt), 2 * columns["z"])
    return positions


def _flag_each_emitter(problem: Problem, positions: dict[str, NDArray[np.float32]], status: pd.Categorical) -> None:
    """The core judges only the pair's centre."""
    height, width = np.multiply(problem.stack.shape[1:], problem.camera.pixel_size)
    for axis, (low, high) in {"x": (0, width), "y": (0, height), "z": problem.model.z_range}.items():
        for name in {f"{axis}1", f"{axis}2"} & set(positions):
            beyond = (positions[name] < low) | (positions[name] > high)
            status[beyond & (status == "ok")] = "at_limit" if axis == "z" else "outside"
