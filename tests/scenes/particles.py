"""Small scenes of particles, and what else lies in a real field."""

from functools import cache

import numpy as np
import pandas as pd

from bench.realistic.structures import Imaging, grid, pattern, pore, simulate

FRAMES = 4000
PAINT = Imaging(frames=FRAMES, blinks=8)
STORM = Imaging(frames=FRAMES, blinks=3, bleaching=True, error=6)


def polygon(corners, radius):
    angle = 2 * np.pi * np.arange(corners) / corners
    return radius * np.column_stack([np.cos(angle), np.sin(angle), np.zeros(corners)])


@cache
def origami(particles=40):
    """With no symmetry. Picks of 120 nm hold them."""
    return simulate(pattern(16, grid(7, 5, 10), 3), particles, PAINT, 5, labelling=0.6)


@cache
def pores(particles=40):
    """Picks of 160 nm hold them."""
    return simulate(pore(), particles, STORM, 5, labelling=0.45)


def _rows(frames, places, error):
    x, y = (places + np.random.default_rng(0).normal(0, error, (len(frames), 2))).T
    return pd.DataFrame({"frame": frames, "x": x, "y": y, "x_error": error, "y_error": error, "photons": 5000.0})


def bead(x, y):
    return _rows(np.arange(FRAMES), np.array([x, y]), 1.0)


def filament(start, end, blinks):
    rng = np.random.default_rng(1)
    places = np.array(start) + rng.random((blinks, 1)) * np.subtract(end, start)
    return _rows(rng.integers(FRAMES, size=blinks), places, 8.0)


def together(*tables):
    return pd.concat(tables, ignore_index=True)
