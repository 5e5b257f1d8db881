"""Tracks as trackpy and saspt expect them."""

import numpy as np
import pandas as pd

from punctum.tables.points import Points
from punctum.tracking.jumps import order_by_track, track_column


def hand_over(tracks: pd.DataFrame, *, by: str | None = None) -> pd.DataFrame:
    """The rows that are in a track, by track and frame, with the columns that trackpy and saspt look for.

    ``particle`` is trackpy's name for the track. ``trajectory`` is saspt's, and begins anew after each gap, since saspt
    takes every jump to last one frame. Lengths stay in nm, so tell either program that a pixel is 0.001 µm.
    """
    points = Points(tracks)
    points.need_one_channel("another program")
    rows, codes = order_by_track(points, track_column(tracks, by), "xy")
    frames = points.frames[rows]
    is_first = np.diff(codes, prepend=-1) != 0
    is_after_gap = np.diff(frames, prepend=0) != 1
    return (
        tracks.iloc[rows]
        .assign(frame=frames + points.first_frame, particle=codes, trajectory=np.cumsum(is_first | is_after_gap) - 1)
        .reset_index(drop=True)
    )
