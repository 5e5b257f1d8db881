"""The steps from the user's tables or movies of beads to a map."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from punctum.errors import Argument, InputError
from punctum.imaging.camera import Camera
from punctum.registration.beads import find_beads
from punctum.registration.history import layout_of
from punctum.registration.models import DEGREES
from punctum.registration.pairing import pair_beads
from punctum.registration.result import Registration
from punctum.support import checks
from punctum.tables.points import Points
from punctum.tables.record import record_of


def register(
    moving: Any,
    reference: Any = None,
    *,
    model: str | None = None,
    channel: Any = None,
    to: Any = None,
    camera: Camera | None = None,
    split: Any = None,
    threads: int | None = None,
) -> Registration:
    """Find the map that takes one channel's positions to another's.

    It needs no guess: the channels may be shifted, turned, mirrored and magnified, and have beads of their own.

    Parameters
    ----------
    moving, reference : DataFrame, movie or path
        Beads, with a row a bead or a row a frame; several fields may be pooled. Movies are localized first.
        Without `reference`, `moving` holds both channels.
    model : {"shift", "affine", "quadratic", "cubic"}, optional
        By default the simplest that no other clearly beats on beads that are left out.
    channel, to : optional
        The moving and the reference channel, where there are several. By default the second of two moves to the first.
    camera, split, threads
        For movies, as in `localize`.

    Raises
    ------
    InputError
        If there are under six pairs, or the beads match no better than by chance, or in several ways.
    """
    if model is not None:
        checks.choice("model", model, DEGREES)

    def points_of(beads: Any) -> Points:
        return Points(_as_table(beads, camera=camera, split=split, threads=threads))

    moving_points = points_of(moving)
    if reference is None:
        reference_points = moving_points
        channel, to = _two_channels(moving_points, channel, to)
    else:
        reference_points = points_of(reference)
    moving_table, channel = _one_channel(moving_points, channel, "channel")
    reference_table, to = _one_channel(reference_points, to, "to")

    moving_beads = find_beads(moving_table, "moving")
    reference_beads = find_beads(reference_table, "reference")
    moving_rows, reference_rows = pair_beads(moving_beads[:, :2], reference_beads[:, :2])
    moving_beads = moving_beads[moving_rows]
    reference_beads = reference_beads[reference_rows]
    z_shift = 0.0
    if moving_beads.shape[1] == reference_beads.shape[1] == 3:
        z_shift = float(np.median(reference_beads[:, 2] - moving_beads[:, 2]))
    found = Registration.fit(
        moving_beads[:, :2], reference_beads[:, :2], model=model, z_shift=z_shift, channels=(channel, to)
    )
    layouts = layout_of(record_of(moving_table), channel), layout_of(record_of(reference_table), to)
    return replace(found, layouts=layouts)


def _two_channels(points: Points, channel: Any, to: Any) -> tuple[Any, Any]:
    """The moving and the reference channel of a table that holds both, with the defaults filled in."""
    _, names = points.channels
    if len(names) < 2:
        raise InputError(
            Argument("moving"), " has one channel; give the reference too, or split a movie with ", Argument("split")
        )
    if to is None:
        does_first_move = channel is not None and points.channel_index(channel) == 0
        to = names[1] if does_first_move else names[0]
    if channel is None and len(names) == 2:
        channel = names[1 - points.channel_index(to, "to")]
    if points.channel_index(channel) == points.channel_index(to, "to"):
        raise InputError(Argument("channel", channel), " and ", Argument("to", to), " must differ")
    return channel, to


def _as_table(beads: Any, *, camera: Camera | None, split: Any, threads: int | None) -> pd.DataFrame:
    from punctum.io.kinds import holds_table

    is_table_file = isinstance(beads, str | os.PathLike) and holds_table(Path(beads).expanduser())
    if split and (is_table_file or isinstance(beads, pd.DataFrame)):
        raise InputError(Argument("split"), " divides a movie, and these beads are a table")
    if isinstance(beads, pd.DataFrame):
        return beads
    if is_table_file:
        from punctum.io.tables import read

        return read(beads, pixel_size=camera.pixel_size if camera else None)
    from punctum.localization.whole_movie import localize

    return localize(beads, camera, threads=threads, split=split)


def _one_channel(points: Points, channel: Any, argument: str) -> tuple[pd.DataFrame, Any]:
    """The rows of one channel, and its name. `argument` is what the user chose it with."""
    codes, names = points.channels
    if channel is None and len(names) < 2:
        return points.table, next(iter(names), None)
    index = points.channel_index(channel, argument)
    return points.table[codes == index], names[index]
