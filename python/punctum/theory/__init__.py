"""How precise a position or a distance can be: limits, and the published formulas that approximate them."""

from punctum.imaging.bounds import crlb as plam
from punctum.theory.formulas import mortensen, thompson
from punctum.theory.fundamental import flam, resolution_limit
from punctum.theory.planning import best_exposure, best_pixel_size, limits, needed, sweep_limits
from punctum.theory.sandwich import Sandwich, sandwich
from punctum.theory.setup import Setup

__all__ = [
    "Sandwich",
    "Setup",
    "best_exposure",
    "best_pixel_size",
    "flam",
    "limits",
    "mortensen",
    "needed",
    "plam",
    "resolution_limit",
    "sandwich",
    "sweep_limits",
    "thompson",
]
