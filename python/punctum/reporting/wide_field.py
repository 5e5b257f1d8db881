"""The artifact test of a table against the mean of the frames and pixels that it came from."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from punctum.errors import InputError
from punctum.io.movies import Movie
from punctum.io.movies.channels import Channel
from punctum.io.tables.programs.source import recorded_pixel_size
from punctum.support import checks
from punctum.tables.points import Points
from punctum.tables.record import channel_records

if TYPE_CHECKING:
    from punctum.artifacts.residual_test import FindResult

_CHUNK_PIXELS = 1 << 22


def as_movie(movie: Any) -> Any:
    """With three axes, and still lazy if it was."""
    if movie is None or (getattr(movie, "ndim", 0) == 3 and not isinstance(movie, np.ndarray)):
        return movie
    frames = checks.pixels("movie", movie)
    if frames.ndim not in (2, 3) or not frames.size:
        raise InputError(f"movie has shape {frames.shape}, but must be (frames, rows, columns) or one image")
    return frames if frames.ndim == 3 else frames[None]


def compare_with_mean(
    movie: Any, points: Points, placed: NDArray[np.bool_], threads: int
) -> "tuple[FindResult, tuple[float, float]]":
    """The result, and the x and y in nm of the corner of the part that was compared."""
    points.need_one_channel("the artifact map")
    if movie is None:
        raise InputError("the artifact map needs the movie (--movie)")
    from punctum.artifacts import find

    attrs = points.table.attrs
    if any(done["channel"] in points.channels[1] for done in attrs.get("registration", ())):
        raise InputError("the table was moved into another channel's frame; use it as it was before punctum register")
    for record in channel_records(attrs, points.channels[1]).values():
        attrs = dict(record)
        if list(movie.shape) != record["movie"]["shape"]:  # else it is the channel's own view already
            movie = Channel.from_record(record["channel"]).view(movie)
    length, rows, columns = movie.shape
    pixel = recorded_pixel_size(attrs) or (movie.pixel_size if isinstance(movie, Movie) else None)
    if pixel is None:
        raise InputError("neither the table nor the movie states the camera's pixel size (--pixel-size)")
    recorded = tuple((attrs.get("movie") or {}).get("shape") or movie.shape)[-2:]
    if "settings" in attrs and recorded != (rows, columns):
        raise InputError(
            f"the movie has {rows} x {columns} pixels, and the table came from one of {recorded[0]} x {recorded[1]}"
        )
    left, top, width, height = attrs.get("settings", {}).get("region") or (0, 0, columns, rows)
    start, stop = 0, length
    if (
        "frame" in points.table
        and 0 <= points.first_frame <= (last := points.first_frame + points.frames.max()) < length
    ):
        start, stop = points.first_frame, int(last) + 1
    step, total = max(_CHUNK_PIXELS // (rows * columns), 1), np.zeros((height, width))
    for first in range(start, stop, step):
        block = np.asarray(movie[first : min(first + step, stop)])
        total += block[:, top : top + height, left : left + width].sum(axis=0, dtype=np.float64)
    corner = left * pixel, top * pixel
    table = pd.DataFrame({axis: points.column(axis)[placed] - at for axis, at in zip("xy", corner, strict=True)})
    if "settings" in attrs and len(table) and np.ptp(table.to_numpy(), axis=0).max() < pixel * min(height, width) / 20:
        raise InputError("the localizations cover too little of the movie for an artifact map")
    try:
        return find(total / (stop - start), table, pixel_size=pixel, threads=threads), corner
    except ValueError as error:
        reason = str(error).replace("widefield", "the movie's mean").replace("superres", "the picture")
        raise InputError(reason) from None
