"""Small recordings of a sensor that is split in two, and their calibrations. `python -m bench joint` has long ones."""

from dataclasses import replace
from functools import cache

import punctum as pt
from bench.realistic import channels

Z_STEP = 60
SIZE = 23  # pixels; the beads have little room
CAMERA = channels.BIPLANE.camera
SPLITTERS = {
    "biplane": replace(channels.BIPLANE, shape=(104, 128)),
    "mirrored": replace(channels.RATIOMETRIC, shape=(104, 128), zoom=(-1.006, 0.997)),
    "roomy": channels.RATIOMETRIC,  # its beads need no `SIZE`
}
TWO_DYES = {"CF680": 0.02, "AF647": 0.25}


@cache
def beads(name):
    return channels.simulate_beads(SPLITTERS[name], 0, z_step=Z_STEP)


@cache
def calibrated(name):
    return pt.calibrate(beads(name), pt.Camera(CAMERA.pixel_size), Z_STEP, split="left-right", size=SIZE, threads=1)


@cache
def molecules(name, frames=40):
    """A movie and its truth. But for biplane, it has two dyes."""
    return channels.simulate_molecules(SPLITTERS[name], 1, None if name == "biplane" else TWO_DYES, frames=frames)
