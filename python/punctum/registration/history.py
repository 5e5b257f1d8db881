"""Whether a table's positions are still those of the sensor on which a map was measured."""

from typing import Any

import numpy as np

from punctum.errors import InputError
from punctum.support.types import Floats
from punctum.tables.record import Record, channel_records, pixel_size_in

Layout = dict[str, Any]
"""How a channel's positions follow from the sensor's pixels, as far as its table records that."""

_NEGLIGIBLE = 1.0  # nm
_LONG_DRIFT = 300.0  # nm; taken for a table that does not record how far it was moved


def layout_of(record: Record, channel: Any) -> Layout:
    layout: Layout = {}
    if pixel_size := pixel_size_in(record):
        layout["pixel size"] = round(pixel_size, 2)
    for own in channel_records(record, [channel]).values():
        layout["mirroring"] = own["channel"]["mirror"] or "none"
        layout["region"] = own["channel"]["region"] or "whole"
    return layout


def check_layout(of_beads: Layout, of_table: Layout) -> None:
    for name, value in of_beads.items():
        if of_table.get(name, value) != value:
            raise InputError(
                f"the map's beads were localized with the {name} {value}, and the table with {of_table[name]}; "
                "localize both alike"
            )


def check_drift(record: Record, linear: Floats, error: float) -> None:
    """Refuses a table of several channels whose correction for drift this map would spoil.

    `linear` is the map's matrix, and `error` its own miss, below which no harm shows.
    """
    drift = record.get("undrift")
    if not drift or drift.get("status") != "corrected":
        return
    cure = "apply the map to the table as it was before, and then correct the drift"
    if any(later["shift"] for later in drift.get("rounds", [])[1:]):
        raise InputError(f"the table's rounds have been laid over each other, and the map would part them; {cure}")
    # One curve was subtracted from all channels, though this one saw it turned by the map.
    shared = [part for part in drift.get("rounds", [drift]) if part.get("channels") != 1]
    reach = max((part.get("reach", _LONG_DRIFT) for part in shared), default=0)
    harm = reach * np.linalg.norm(linear - np.eye(2), 2)
    if harm > max(error, _NEGLIGIBLE):
        raise InputError(
            f"the table's channels lost one drift together, which this map turns by up to {harm:.0f} nm; {cure}"
        )
