"""The map between two channels, from beads that show in both."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from punctum.errors import InputError
from punctum.imaging.camera import Camera
from punctum.registration.beads import find_beads
from punctum.registration.models import DEGREES
from punctum.registration.pairing import pair_beads
from punctum.registration.result import Registration, load_map
from punctum.support import checks
from punctum.tables.points import Points

__all__ = ["Registration", "load_map", "register"]

_TABLE_SUFFIXES = {".parquet", ".csv", ".tsv", ".txt", ".xls", ".hdf5", ".h5", ".mat", ".smlm", ".gz"}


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
    ValueError
        If there are under six pairs, or the beads match no better than by chance, or in several ways.
    """
    if model is not None:
        checks.choice("model", model, DEGREES)
    first = second = Points(_as_table(moving, camera, split, threads))
    if reference is not None:
        second = Points(_as_table(reference, camera, split, threads))
    else:
        names = first.channels[1]
        if len(names) < 2:
            raise InputError("moving has one channel; give the reference too, or split a movie with split (--split)")
        if to is None:
            to = names[channel is not None and first.channel_index(channel) == 0]
        if channel is None and len(names) == 2:
            channel = names[1 - first.channel_index(to)]
        if first.channel_index(channel) == first.channel_index(to):
            raise InputError(f"channel={channel!r} and to={to!r} must differ")
    (ours, channel), (theirs, to) = _one_channel(first, channel, "channel"), _one_channel(second, to, "to")
    here, there = find_beads(ours, "moving"), find_beads(theirs, "reference")
    rows = pair_beads(here[:, :2], there[:, :2])
    here, there = here[rows[0]], there[rows[1]]
    z_shift = float(np.median(there[:, 2] - here[:, 2])) if here.shape[1] == there.shape[1] == 3 else 0.0
    return Registration.fit(here[:, :2], there[:, :2], model, z_shift, (channel, to))


def _as_table(beads: Any, camera: Camera | None, split: Any, threads: int | None) -> pd.DataFrame:
    if isinstance(beads, pd.DataFrame):
        return beads
    if isinstance(beads, str | os.PathLike) and Path(beads).suffix.lower() in _TABLE_SUFFIXES:
        from punctum.io.tables import read

        return read(beads, pixel_size=camera.pixel_size if camera else None)
    from punctum.localization import localize

    return localize(beads, camera, threads=threads, split=split)


def _one_channel(points: Points, channel: Any, argument: str) -> tuple[pd.DataFrame, Any]:
    codes, names = points.channels
    if channel is None and len(names) < 2:
        return points.table, next(iter(names), None)
    index = points.channel_index(channel, argument)
    return points.table[codes == index], names[index]
