"""Reading several files of dwell times, traces, states or binding sites as one data set."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from punctum.errors import InputError
from punctum.kinetics.dwells import dwell_record, site_dwells

if TYPE_CHECKING:
    from punctum.io.traces import Kinetics

_TABLE_SUFFIXES = (".parquet", ".hdf5")  # these hold localizations; a text file may hold anything
_SAME_FRAME_TIME = 0.005  # relative; it lets through times that were saved with three digits


def read_pooled(
    paths: Sequence[Path],
    *,
    frame_time: float | None,
    kind: str | None,
    column: str | None,
    site: str | None,
    max_gap: int | None,
) -> "Kinetics":
    """What all the files hold, each counted once. The arguments are those of `analyze`."""
    from punctum.io.movies.names import is_tiff
    from punctum.io.traces import read_kinetics

    def read_one(path: Path) -> "Kinetics":
        if is_tiff(path):
            raise InputError(f"{path} is a movie; punctum.kinetics.extract_traces turns it into traces")
        if site is None and path.suffix.lower() not in _TABLE_SUFFIXES:
            contents = read_kinetics(path, kind=kind, column=column)
            if contents.kind != "localizations":
                return contents
        return _read_sites(path, frame_time, site, max_gap)

    first_path, *other_paths = {path.resolve(): path for path in paths}.values()
    pooled = read_one(first_path)
    for path in other_paths:
        other = read_one(path)
        if (other.kind, other.in_frames, other.names) != (pooled.kind, pooled.in_frames, pooled.names):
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


def _read_sites(path: Path, frame_time: float | None, site: str | None, max_gap: int | None) -> "Kinetics":
    """The bright and dark times of the sites in a table of localizations."""
    from punctum.io.tables import read
    from punctum.io.traces import Kinetics

    table = read(path)
    dwells = site_dwells(table, frame_time, site=site, max_gap=1 if max_gap is None else max_gap)
    return Kinetics("dwells", dwells, frame_time=dwell_record(dwells)["frame_time"])
