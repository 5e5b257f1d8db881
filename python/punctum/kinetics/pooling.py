"""Reading several files of dwell times, traces, states or binding sites as one data set."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from punctum.errors import Argument, InputError, MissingArgument
from punctum.kinetics.dwells import dwell_record, site_dwells

if TYPE_CHECKING:
    from punctum.io.traces import Kinetics

_TABLE_SUFFIXES = (".parquet", ".hdf5")  # these hold localizations; a text file may hold anything
_ONE_FRAME = 1.5  # frames; halfway to the next step that dwells can take
_SAME_FRAME_TIME = 0.005  # relative; it lets through times that were saved with three digits


def read_pooled(
    paths: Sequence[Path],
    *,
    frame_time: float | None,
    site: str | None,
    max_gap: int | None,
    **reading: Any,
) -> "Kinetics":
    """What all the files hold, each counted once. The arguments are those of `analyze` and `read_kinetics`."""
    from punctum.io.movies.names import is_tiff
    from punctum.io.traces import read_kinetics

    def read_one(path: Path) -> "Kinetics":
        if is_tiff(path):
            raise InputError(f"{path} is a movie; punctum.kinetics.extract_traces turns it into traces")
        if site is None and path.suffix.lower() not in _TABLE_SUFFIXES:
            contents = read_kinetics(path, **reading)
            if contents.kind != "localizations":
                _settle_unit(path, contents, frame_time)
                return contents
        return _read_sites(path, frame_time, site, max_gap)

    first_path, *other_paths = {path.resolve(): path for path in paths}.values()
    pooled = read_one(first_path)
    for path in other_paths:
        other = read_one(path)
        if any(getattr(other, name) != getattr(pooled, name) for name in ("kind", "in_frames", "has_unit", "names")):
            problem = f"{path} and {first_path} differ in what they hold, in its unit or in their states"
            raise InputError(problem, "; run them apart")
        is_same_clock = math.isclose(other.frame_time or 0, pooled.frame_time or 0, rel_tol=_SAME_FRAME_TIME)
        if frame_time is None and not is_same_clock:
            problem = f"{path} has a frame time of {other.frame_time}, and {first_path} of {pooled.frame_time}"
            raise InputError(problem, "; run them apart")
        pooled.traces += other.traces
        pooled.acceptors += other.acceptors
        if pooled.dwells is not None:
            pooled.dwells = pd.concat([pooled.dwells, other.dwells])
    return pooled


def _settle_unit(path: Path, contents: "Kinetics", frame_time: float | None) -> None:
    """A frame time in seconds shows that dwells without a unit are in seconds too, if they step by it."""
    if contents.has_unit or frame_time is None:
        return
    if contents.dwells is not None:
        steps = np.diff(np.union1d(contents.dwells["duration"].dropna(), 0))
        if np.all(steps > _ONE_FRAME * frame_time):
            raise MissingArgument(
                f"{path} does not say whether its dwells are in seconds, in frames or in another unit; give ",
                Argument("unit"),
            )
    contents.has_unit = True


def _read_sites(path: Path, frame_time: float | None, site: str | None, max_gap: int | None) -> "Kinetics":
    """The bright and dark times of the sites in a table of localizations."""
    from punctum.io.tables import read
    from punctum.io.traces import Kinetics

    table = read(path)
    dwells = site_dwells(table, frame_time, site=site, max_gap=1 if max_gap is None else max_gap)
    return Kinetics("dwells", dwells, frame_time=dwell_record(dwells)["frame_time"])
