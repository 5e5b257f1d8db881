"""Micro-Manager's JSON, from the tags of its TIFFs or from its metadata.txt."""

import contextlib
import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from punctum.io.movies.info import MovieInfo, nanometres, positive, seconds, square_pixel

Json = Mapping[str, Any]

_END_BYTES = 1 << 19  # room for the summary and some dozens of frames
_CYCLE_TOLERANCE = 0.05  # Time stamps this close to the camera's cycle time only differ from it by their jitter.
_LEAST_OF_EXPOSURE = 0.9  # The same jitter may put stamps a little closer together than the exposure.
_ONLY_IN_PVCAM = {"Port", "ClearMode", "ClearCycles"}  # properties of Photometrics' driver
_EM_SWITCHES = {
    "Output_Amplifier": {"electron multiplying": True, "conventional": False},
    "EMSwitch": {"on": True, "off": False},
    "Port": {"em": True, "multiplication gain": True, "multiplier": True, "normal": False},
}


@dataclass(frozen=True)
class Sidecar:
    """The summary of a metadata.txt, and its entries for the first and last images by their keys."""

    summary: Json
    entries: Mapping[str, Json]


def read_sidecar(path: Path) -> Sidecar:
    """Reads the two ends of a metadata.txt: it takes 10 kB a frame, and is never closed if the program is stopped."""
    with path.open("rb") as file:
        stored = file.read(_END_BYTES)
        file.seek(max(len(stored), path.stat().st_size - _END_BYTES))
        has_gap = file.tell() > len(stored)
        ends = [stored, file.read()] if has_gap else [stored + file.read()]
    entries = {}
    for end in ends:
        text = end.decode(errors="replace")
        for key in re.finditer(r'"(Summary|(?:FrameKey|Metadata)-[^"]*)"\s*:\s*(?={)', text):
            with contextlib.suppress(json.JSONDecodeError):  # The last entry may be cut.
                entries[key[1]] = json.JSONDecoder().raw_decode(text, key.end())[0]
    return Sidecar(entries.pop("Summary", {}), entries)


def tags_in(text: object) -> Json:
    """The JSON that a TIFF of a single frame has as ImageJ's "Info". Other programs put plain text there."""
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(tags := json.loads(str(text)), dict):
            return tags
    return {}


def planned_sizes(summary: Json) -> dict[str, int]:
    """The length of each axis as the acquisition was set up."""
    keys = {"time": "Frames", "channel": "Channels", "z": "Slices", "position": "Positions"}
    intended = summary.get("IntendedDimensions") or {}
    return {axis: int(positive(summary.get(key, intended.get(axis))) or 1) for axis, key in keys.items()}


def settings(summary: Json, frames: Sequence[tuple[int, Json]]) -> MovieInfo:
    """The settings of a time series, from the numbers and the metadata of a few of its frames, in order."""
    tags = {**summary, **(frames[0][1] if frames else {})}
    tags = {key: value.get("PropVal") if isinstance(value, dict) else value for key, value in tags.items()}
    label = tags.get("Camera") or tags.get("Core-Camera")
    camera = {key.removeprefix(f"{label}-"): value for key, value in tags.items() if key.startswith(f"{label}-")}
    width = nanometres(tags.get("PixelSizeUm", tags.get("PixelSize_um")), "um")
    exposure = seconds(tags.get("Exposure-ms", tags.get("Exposure", camera.get("Exposure"))), "ms")
    roi = [int(number) for number in re.findall(r"\d+", str(tags.get("ROI")))]
    bits = positive(tags.get("BitDepth"))
    return MovieInfo(
        pixel_size=square_pixel(width, positive(width, positive(tags.get("PixelAspect", 1)))),
        frame_time=_frame_time(frames, _cycle_time(camera), exposure),
        exposure=exposure,
        em_gain=_em_gain(camera),
        roi=(roi[0], roi[1], roi[2], roi[3]) if len(roi) == 4 and all(roi[2:]) else None,
        bit_depth=int(bits) if bits else None,
        camera=str(camera.get("CameraName") or label or "") or None,
    )


def _cycle_time(camera: Json) -> float | None:
    """The interval that the camera states. Photometrics' driver gives the exposure, or the last sequence's mean."""
    if camera.keys() & _ONLY_IN_PVCAM:
        return None
    return seconds(camera.get("ActualInterval-ms"), "ms")


def _frame_time(frames: Sequence[tuple[int, Json]], cycle: float | None, exposure: float | None) -> float | None:
    """The time stamps decide. Where they agree with the camera's own cycle time, that is the more precise."""
    stamps = [(number, float(tags["ElapsedTime-ms"])) for number, tags in frames if "ElapsedTime-ms" in tags]
    if len(stamps) < 2 or stamps[0][0] == stamps[-1][0]:
        return cycle
    first_frame, first_time = stamps[0]
    last_frame, last_time = stamps[-1]
    measured = seconds((last_time - first_time) / (last_frame - first_frame), "ms")
    if measured is None:
        return cycle
    if cycle and math.isclose(measured, cycle, rel_tol=_CYCLE_TOLERANCE):
        return cycle
    # Frames cannot come faster than they are exposed, so such stamps do not tell the time.
    if exposure and measured < _LEAST_OF_EXPOSURE * exposure:
        return cycle
    return measured


def _em_gain(camera: Json) -> float | None:
    states = {values.get(str(camera.get(key)).lower()) for key, values in _EM_SWITCHES.items()}
    if False in states:
        return 1.0
    if True not in states:
        return None
    # On a Photometrics camera, which has a Port, "Gain" is the amplifier's.
    keys = ("MultiplierGain", "EMGain") if "Port" in camera else ("MultiplierGain", "EMGain", "Gain")
    gain = next((positive(camera[key]) for key in keys if key in camera), None)
    return gain if gain and gain >= 1 else None
