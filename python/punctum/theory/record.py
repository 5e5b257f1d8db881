"""What the ``attrs`` of a table of limits hold."""

from typing import Any, TypedDict

from punctum.tables.record import CameraRecord


class SetupRecord(TypedDict):
    psf: dict[str, Any]
    """What the PSF's `describe` returns."""
    camera: CameraRecord
    scene: dict[str, Any]
    """The other fields of the `Setup`, with the box that was used."""


class LimitSettings(TypedDict):
    free: list[str]
    noise: str | None


class LimitsRecord(SetupRecord):
    settings: LimitSettings
    version: str
