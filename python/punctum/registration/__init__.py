"""The map between two channels, from beads that show in both.

`register` finds the `beads` of each channel, their `pairing`, and the best of the `models`; `result` applies and saves
the map.
"""

from punctum.registration.registering import register
from punctum.registration.result import Registration, load_map

__all__ = ["Registration", "load_map", "register"]
