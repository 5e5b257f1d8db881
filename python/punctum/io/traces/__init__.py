"""Dwell times, traces and sequences of states, as people save them."""

from punctum.io.traces.reader import read_kinetics
from punctum.io.traces.sheet import Kinetics

__all__ = ["Kinetics", "read_kinetics"]
