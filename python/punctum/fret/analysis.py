"""The steps from a movie to each molecule's efficiency."""

import os
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from punctum.errors import Argument, InputError, Message, PunctumWarning
from punctum.fret.bleaching import find_dyes
from punctum.fret.channels import FretChannels, measure_channels
from punctum.fret.corrections import mean_where, measure_corrections
from punctum.fret.one_laser import refuse_swapped_channels, without_acceptors_laser
from punctum.fret.overlay import Overlay, find_overlay
from punctum.fret.result import FretAnalysis
from punctum.fret.selection import reasons
from punctum.fret.signals import Corrections, Signals
from punctum.imaging.camera import Camera
from punctum.io.movies.channels import Split
from punctum.kinetics.still.channel import StillChannel
from punctum.kinetics.still.drift import follow_drift, steady_places
from punctum.kinetics.still.photometry import measure_photons
from punctum.kinetics.still.spots import find_spots, places_of
from punctum.registration import Registration, load_map
from punctum.support import checks
from punctum.support.types import Floats, Mask

_EDGE = 2  # PSF widths; nearer to the edge, a spot is cut and cannot be told from the background
_UNMEASURED = {
    "gamma": "lose their acceptor before their donor",
    "leakage": "show a donor alone",
    "direct": "show an acceptor alone",
}


def analyze(
    movie: Any,
    camera: Camera | None = None,
    split: Split | None = "left-right",
    channel_map: Registration | str | os.PathLike[str] | None = None,
    alternating: bool = False,
    *,
    frame_time: float | None = None,
    gamma: float | None = None,
    leakage: float | None = None,
    direct: float | None = None,
    threads: int | None = None,
) -> FretAnalysis:
    """Find the molecules of a FRET movie, and measure their efficiency in each frame.

    Parameters
    ----------
    movie : path or array_like of shape (frames, rows, columns)
    camera, threads
        As for `localize`. Both channels share the camera.
    split : str or two channels
        As for `localize`, with the donor's channel first, unless they are named donor and acceptor. Give None for a
        file that holds the two channels apart.
    channel_map : Registration or path, optional
        From the acceptor's channel to the donor's, by `register`. It is refined on the molecules. Without it, the map
        is found on them.
    alternating : bool
        Whether the frames are lit by the donor's laser and the acceptor's in turn. Two then give one efficiency.
    frame_time : float, optional
        In seconds, from one frame of the movie to the next. By default the file's.
    gamma, leakage, direct : float, optional
        The corrections. By default they are measured if the lasers alternate, and otherwise not applied.
    """
    threads = checks.thread_count(threads)
    checks.instance("alternating", alternating, bool, "True")
    if frame_time is not None:
        frame_time = checks.number("frame_time", frame_time, above=0) * (2 if alternating else 1)
    given = _given_corrections(gamma, leakage, direct, alternating)
    if isinstance(channel_map, str | os.PathLike):
        channel_map = load_map(channel_map)
    if channel_map is not None:
        checks.instance("channel_map", channel_map, Registration, "pt.register(beads)")

    channels = measure_channels(movie, camera, split, alternating, threads)
    if channel_map and channel_map.channels == tuple(channel.name for channel in channels.layout):
        channel_map = channel_map.inverse()  # it was made from the donor's channel to the acceptor's
    signals, places, drift, overlay = _measure_signals(channels, channel_map, threads)
    if not alternating:
        signals = without_acceptors_laser(signals)
        if str(channels.layout[0].name).lower() != "donor":
            refuse_swapped_channels(signals)

    # Bleaching is always found with the measured factors, since only they keep the total level.
    working, measured = measure_corrections(signals, given)
    donor, acceptor = find_dyes(signals, working)
    corrections = working if alternating else Corrections(**given)
    is_lit = donor.is_lit & acceptor.is_lit
    transferred, total = signals.transferred(corrections), signals.total(corrections)
    is_lit &= total > 0

    in_acceptor = overlay.to_acceptor(places)
    is_outside = _is_at_edge(places, channels.donor) | _is_at_edge(in_acceptor, channels.acceptor)
    reason = reasons(signals, working, donor, acceptor, is_outside)
    columns: dict[str, Any] = {
        "x": places[:, 0],
        "y": places[:, 1],
        "efficiency": mean_where(transferred, is_lit) / mean_where(total, is_lit),
        "selected": reason == "",
        "reason": reason,
        "frames": is_lit.sum(axis=1),
        "photons": mean_where(total, donor.is_lit),
        "donor_end": donor.end,
        "acceptor_end": acceptor.end,
        "x_acceptor": in_acceptor[:, 0],
        "y_acceptor": in_acceptor[:, 1],
    }
    if signals.acceptor_direct is not None:
        # A molecule that lacks a dye has its place in the plot too, from the frames in which the other is lit.
        is_judged = np.where(is_lit.any(axis=1, keepdims=True), is_lit, donor.is_lit | acceptor.is_lit)
        columns["stoichiometry"] = mean_where(total, is_judged) / mean_where(total + signals.acceptor_direct, is_judged)
    result = FretAnalysis(
        molecules=pd.DataFrame(columns).rename_axis("molecule"),
        efficiency=np.divide(transferred, total, out=np.full(total.shape, np.nan), where=is_lit),
        signals=signals,
        corrections=corrections,
        measured=measured,
        given=frozenset(given),
        drift=drift,
        overlay=overlay,
        layout=channels.layout,
        pixel_size=channels.donor.camera.pixel_size,
        frame_time=frame_time or channels.donor.source.info.frame_time,
        doubts=list(_doubts(overlay, measured.keys() | given.keys() if alternating else None, reason == "")),
    )
    for doubt in result.doubts:
        warnings.warn(PunctumWarning(doubt), stacklevel=2)
    return result


def _given_corrections(gamma: Any, leakage: Any, direct: Any, alternating: bool) -> dict[str, float]:
    given = {}
    if gamma is not None:
        given["gamma"] = checks.number("gamma", gamma, above=0)
    if leakage is not None:
        given["leakage"] = checks.number("leakage", leakage, least=0)
    if direct is not None:
        if not alternating:
            raise InputError(Argument("direct"), " needs the acceptor's own laser, and so ", Argument("alternating"))
        given["direct"] = checks.number("direct", direct, least=0)
    return given


def _measure_signals(
    channels: FretChannels, beads: Registration | None, threads: int
) -> tuple[Signals, Floats, Floats, Overlay]:
    """It also returns the molecules' places in the donor's channel and first frame, their drift, and the map."""
    donor = channels.donor
    of_acceptor = [channel for channel in (channels.acceptor, channels.acceptor_direct) if channel]
    lengths = [len(channel.source.stored) for channel in (donor, *of_acceptor)]
    frames = max(lengths)
    donor_spots = find_spots(donor, threads)
    acceptor_spots = [find_spots(channel, threads) for channel in of_acceptor]
    acceptors = pd.concat(acceptor_spots, ignore_index=True)
    if donor_spots.empty and acceptors.empty:
        raise InputError("no spot was found in the movie")

    def alone(spots: pd.DataFrame, sigma: float) -> Floats:
        return steady_places(spots, follow_drift(spots, frames, sigma), sigma)

    sigma = channels.acceptor.sigma
    overlay = find_overlay(
        alone(acceptors, sigma), alone(donor_spots, donor.sigma), beads, channels.acceptor.size, sigma
    )
    acceptors[["x", "y"]] = overlay.to_donor(places_of(acceptors))
    spots = pd.concat([donor_spots, acceptors], ignore_index=True)
    drift = follow_drift(spots, frames, donor.sigma)
    places = steady_places(spots, drift, donor.sigma)

    photons = [measure_photons(donor, drift, lambda shift: places + shift, donor_spots, threads)]
    for channel, own in zip(of_acceptor, acceptor_spots, strict=True):
        photons.append(measure_photons(channel, drift, lambda shift: overlay.to_acceptor(places + shift), own, threads))
    common = [traces[:, : min(lengths)] for traces in photons]
    signals = Signals(common[0], common[1], common[2] if channels.acceptor_direct else None)
    return signals, places, drift[: min(lengths)], overlay


def _is_at_edge(places: Floats, channel: StillChannel) -> Mask:
    margin = _EDGE * channel.sigma
    return np.asarray(((places < margin) | (places > np.subtract(channel.size, margin))).any(axis=1))


def _doubts(overlay: Overlay, known: set[str] | None, is_selected: Mask) -> Iterator[Message]:
    """`known` names the corrections that were given or measured, if any were to be measured."""
    if not overlay.pairs:
        yield Message(
            "too few molecules show in both channels to check ", Argument("channel_map"), ", so it was trusted"
        )
    for name, need in _UNMEASURED.items():
        if known is not None and name not in known:
            default = getattr(Corrections, name)
            yield Message(f"too few molecules {need} to measure ", Argument(name), f", so it is taken as {default}")
    if not is_selected.any():
        yield Message("no molecule was selected")
