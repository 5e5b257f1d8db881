"""Tracks of molecules that move, their diffusion, and how long they stay bound."""

from punctum.tracking.analysis import diffusion
from punctum.tracking.handover import hand_over
from punctum.tracking.linking import track
from punctum.tracking.residence import Residence
from punctum.tracking.result import Diffusion

__all__ = ["Diffusion", "Residence", "diffusion", "hand_over", "track"]
