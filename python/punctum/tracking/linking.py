"""Linking the localizations of molecules that move into tracks."""

import math
import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from punctum.errors import PunctumWarning
from punctum.options.steps import TRACK_GAP
from punctum.support.checks import whole
from punctum.tables.points import Points
from punctum.tables.record import ChannelLinks, JumpRecord, TrackRecord, inherit
from punctum.tracking.inputs import axes_of, frame_time_of, refuse_blinks
from punctum.tracking.learning import Kind, weigh_links
from punctum.tracking.spots import Spots

_LONGEST_GAP = 20
_CROWDED = 0.2  # beyond such a share of wrong links, diffusion coefficients are uncertain by a tenth


def track(
    table: pd.DataFrame,
    frame_time: float | None = None,
    *,
    max_gap: int = TRACK_GAP,
    axes: str | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Links the rows of molecules that move. How far they jump is learnt from the table, so there is no radius to set.

    Parameters
    ----------
    table : DataFrame
        Needs frame, x and y, before merging. Each row's errors are used if it has them. Channels are never joined.
    frame_time : float, optional
        Seconds from one frame to the next; by default as the table records it. It only limits the search, to
        molecules of up to 100 µm²/s.
    max_gap : int, default 2
        How many frames in a row a molecule may be missed. Gaps are closed only as far as the table shows that they
        occur. In a table that holds only every nth frame, only those count.
    axes : "xy" or "xyz", optional
        By default z counts if it varies.
    seed : int, default 0
        Only ``drawn_track`` depends on it.

    Returns
    -------
    DataFrame
        All rows and columns, in their order, and three more columns. ``track`` counts from 0, and is -1 for a row
        without a frame or a position. ``link_probability`` is that of the link to the track's row before, and NaN in
        its first. ``drawn_track`` is another answer, drawn at random by those probabilities. The likeliest links are
        too short where molecules are crowded, so `diffusion` measures the drawn ones.
    """
    points = Points(table)
    frame_time = frame_time_of(points, frame_time)
    max_gap = whole("max_gap", max_gap, 0, _LONGEST_GAP)
    seed = whole("seed", seed, 0, 2**63 - 1)
    axes = axes_of(points, axes)
    refuse_blinks(points)

    likeliest = np.full(len(table), -1)
    drawn = np.full(len(table), -1)
    probability = np.full(len(table), np.nan)
    record = TrackRecord(frame_time=frame_time, max_gap=max_gap, axes=axes, seed=seed, channels=[])
    for code, name in enumerate(points.channel_names):
        spots = Spots.of(points, axes, is_wanted=points.channel_codes == code)
        if not len(spots):
            continue
        kinds, linker = weigh_links(spots, frame_time, max_gap)
        own_likeliest = own_drawn = np.arange(len(spots), dtype=np.int32)
        previous = np.full(len(spots), -1, np.int32)
        if linker:
            own_likeliest, previous, probability[spots.rows] = linker.likeliest()
            own_drawn = linker.drawn(seed)
        likeliest[spots.rows] = likeliest.max() + 1 + own_likeliest
        drawn[spots.rows] = drawn.max() + 1 + own_drawn
        record["channels"].append(_describe(name, kinds, spots.stride, previous, own_drawn))

    for links in record["channels"]:
        _warn_of_doubts(links)
    tracks = table.assign(track=likeliest, link_probability=probability, drawn_track=drawn)
    inherit(tracks, table, track=record)
    return tracks


def _describe(
    channel: Any, kinds: list[Kind], stride: int, previous: NDArray[np.int32], drawn: NDArray[np.int32]
) -> ChannelLinks:
    """`previous` is the spot before each in its likeliest track, or -1. The drawn tracks stand in for the truth."""
    is_link = previous >= 0
    links = int(np.count_nonzero(is_link))
    return ChannelLinks(
        channel=channel,
        tracks=len(previous) - links,
        links=links,
        wrong_links=int(np.count_nonzero(is_link & (drawn != drawn[previous]))),
        jumps=[JumpRecord(lag=stride * kind.lag, share=kind.share, width=math.sqrt(kind.lateral)) for kind in kinds],
    )


def _warn_of_doubts(links: ChannelLinks) -> None:
    where = "" if links["channel"] is None else f"channel {links['channel']}: "
    if not links["links"]:
        text = "no rows could be linked: those of successive frames lie no nearer to each other than by chance"
    elif links["wrong_links"] > _CROWDED * links["links"]:
        share = links["wrong_links"] / links["links"]
        text = f"at least {share:.0%} of the links are wrong, as molecules jump about as far as they lie apart; "
        text += "light fewer at a time, or take shorter frames"
    else:
        return
    warnings.warn(PunctumWarning(where + text), stacklevel=3)
