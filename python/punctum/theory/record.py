"""What the ``attrs`` of a table of limits hold."""

from typing import TYPE_CHECKING, Any, TypedDict, cast

from punctum.tables.record import CameraRecord

if TYPE_CHECKING:
    import pandas as pd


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


def setup_record_of(table: "pd.DataFrame") -> SetupRecord:
    """The record of a table from `sweep_limits` or `punctum.study.compare`."""
    return cast(SetupRecord, table.attrs)
