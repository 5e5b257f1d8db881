"""Traces from a movie."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from punctum.errors import Argument, InputError, Message
from punctum.imaging.camera import Camera
from punctum.psf import Gaussian
from punctum.support import checks
from punctum.support.types import Floats

if TYPE_CHECKING:
    from punctum.kinetics.still.channel import StillChannel

_LEAST_DETECTIONS = 5  # frames with a spot at one place; noise hardly ever repeats that often
_CLOSEST_SITES = 2  # PSF widths; closer clouds of localizations are one molecule
_CLOSEST_POSITIONS = 0.5  # PSF widths; the light of closer ones cannot be told apart
_JUDGED_MOMENTS = 50  # of the drift, at which given positions are compared with the molecules


@dataclass(frozen=True, eq=False)
class MovieTraces:
    photons: Floats
    """(molecules, frames), above the background. NaN where a pixel of the spot is saturated or missing, or where the
    molecule has drifted out of the frame."""
    positions: pd.DataFrame
    """x and y in nm, a row a molecule."""
    frame_time: float | None
    """If the file records it."""
    drift: Floats
    """(frames, 2): what is added to x and y in each frame."""

    def table(self) -> pd.DataFrame:
        """A row a molecule and frame, as ``punctum dwell`` reads it."""
        return long_table({"intensity": self.photons}, self.frame_time)


def long_table(traces: dict[str, Floats], frame_time: float | None) -> pd.DataFrame:
    """Arrays of (molecules, frames) as columns, after the molecule and the time in seconds, or else the frame."""
    molecule, frame = np.indices(next(iter(traces.values())).shape).reshape(2, -1)
    when = {"time_s": frame * frame_time} if frame_time else {"frame": frame}
    return pd.DataFrame({"molecule": molecule} | when | {name: values.ravel() for name, values in traces.items()})


def extract_traces(
    movie: Any,
    positions: ArrayLike | pd.DataFrame | None = None,
    camera: Camera | None = None,
    psf: Gaussian | None = None,
    threads: int | None = None,
    *,
    sensor: Any = None,
    drift: bool | ArrayLike = True,
) -> MovieTraces:
    """Each molecule's photons in each frame.

    The photons of all molecules, of the other spots and of a smooth background are fitted together by least squares,
    with weights that do not depend on the frame. That is linear: a dark frame scatters about 0, and a frame that was
    lit for half of its time reads half, as `fit_hmm` expects. If the movie cannot tell the camera's gain, the scale is
    arbitrary.

    Parameters
    ----------
    movie, camera, psf, threads
        As for `localize`. An iterable can be read only once, so its drift and its other spots are not looked for.
    positions : DataFrame with x and y, or array_like of shape (n, 2), optional
        In nm from the movie's corner, at any one moment of the drift. By default, wherever a spot was localized in at
        least five frames; those are then given for the first frame.
    sensor : movie, optional
        The whole recording, if `movie` is one channel of it. The camera is measured on that, so that all channels
        count photons alike. The channels that `split_movie` makes of a file know theirs.
    drift : bool or array_like of shape (frames, 2)
        Whether to follow the drift that the movie's spots show, or what to add to the positions in each frame, in nm.
    """
    from punctum.kinetics.still.drift import follow_drift, without_drift
    from punctum.kinetics.still.photometry import measure_photons
    from punctum.kinetics.still.spots import find_spots

    threads = checks.thread_count(threads)
    channel = _measured_channel(movie, camera, psf, sensor, threads)
    frames = channel.source.length
    if frames is None and (positions is None or np.ndim(drift)):
        cure = Message("give ", Argument("positions"), " and no ", Argument("drift"), ", or pass an array")
        raise InputError(Argument("movie"), " is an iterable, which can be read only once; ", cure)
    points = None if positions is None else _points(positions, channel)

    spots = shifts = None
    if frames is not None:
        spots = find_spots(channel, threads)
        if np.ndim(drift):
            shifts = _given_drift(drift, frames)
        elif drift:
            shifts = follow_drift(spots, frames, channel.sigma)
            if points is not None:
                shifts -= _drift_at(points, without_drift(spots, shifts), shifts, channel.sigma)
    places = _sites(channel, shifts, threads) if points is None else points
    photons = measure_photons(channel, shifts, lambda shift: places + shift, spots, threads)
    return MovieTraces(
        photons=photons,
        positions=pd.DataFrame(places, columns=["x", "y"]),
        frame_time=channel.source.info.frame_time,
        drift=np.zeros((photons.shape[1], 2)) if shifts is None else shifts,
    )


def _measured_channel(
    movie: Any, camera: Camera | None, psf: Gaussian | None, sensor: Any, threads: int
) -> "StillChannel":
    from punctum.io.movies.views import whole_of
    from punctum.kinetics.still.channel import still_channel
    from punctum.localization.known_camera import known_camera
    from punctum.localization.source import Source
    from punctum.localization.survey.first_look import first_look

    source = Source(movie)
    given, origins = known_camera(camera, source)
    if psf is not None:
        checks.instance("psf", psf, Gaussian, "Gaussian(130)")
    look = first_look(source, given, origins, psf, threads)
    sensor = whole_of(source.stored) if sensor is None else sensor
    sensor_look = look
    if sensor is not None and not given.maps:  # maps are cut to the channel
        sensor_look = first_look(Source(sensor), given, origins, psf, threads)
    return still_channel(source, look, [sensor_look], threads)


def _given_drift(drift: ArrayLike, frames: int) -> Floats:
    shifts = checks.numbers("drift", drift)
    if shifts.shape != (frames, 2):
        raise InputError(Argument("drift"), f" has shape {shifts.shape}, but must be ({frames}, 2): x and y a frame")
    return shifts


def _drift_at(points: Floats, molecules: Floats, drift: Floats, sigma: float) -> Floats:
    """The drift at the moment when the molecules, which are given for the first frame, lay nearest to the points."""
    from scipy.spatial import KDTree

    tree = KDTree(molecules)
    moments = drift[:: len(drift) // _JUDGED_MOMENTS + 1]
    misses = [np.sum(np.minimum(tree.query(points - shift)[0], sigma) ** 2) for shift in moments]
    return np.array(moments[np.argmin(misses)])


def _sites(channel: "StillChannel", drift: Floats | None, threads: int) -> Floats:
    """The centres of the clouds of localizations."""
    from punctum.kinetics.still.spots import gather, places_of
    from punctum.localization.whole_movie import localize

    found = localize(channel.source.stored, channel.camera, channel.psf, threads, check_camera=False)
    points = places_of(found) - (0 if drift is None else drift[found["frame"].to_numpy()])
    centres, counts = gather(points, np.ones(len(points)), channel.sigma, _CLOSEST_SITES * channel.sigma)
    if not np.any(counts >= _LEAST_DETECTIONS):
        raise InputError(f"no spot was found in {_LEAST_DETECTIONS} frames at one place; give ", Argument("positions"))
    return np.asarray(centres[counts >= _LEAST_DETECTIONS])


def _points(positions: Any, channel: "StillChannel") -> Floats:
    from scipy.spatial import KDTree

    argument = Argument("positions")
    if isinstance(positions, pd.DataFrame):
        if not {"x", "y"} <= set(positions):
            raise InputError(argument, f" has the columns {list(positions)[:12]}, but needs 'x' and 'y'")
        positions = positions[["x", "y"]].to_numpy()
    points = np.atleast_2d(checks.numbers("positions", positions))
    if points.ndim != 2 or points.shape[1] != 2 or not len(points):
        raise InputError(argument, f" has shape {points.shape}, but must be (n, 2): x and y of at least one molecule")
    size = channel.size
    outside = points[((points < 0) | (points >= size)).any(axis=1)]
    if len(outside):
        raise InputError(argument, f" holds {outside[0].tolist()}, outside the movie of {size[0]:g} x {size[1]:g} nm")
    closest = _CLOSEST_POSITIONS * channel.sigma
    twins = KDTree(points).query_pairs(closest, output_type="ndarray")
    if len(twins):
        raise InputError(argument, f" {twins[0, 0]} and {twins[0, 1]} are under {closest:g} nm apart; give each once")
    return points
