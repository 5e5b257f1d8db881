"""Recordings with nothing wrong in them, drawn at random: whatever a report finds there is a false alarm."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bench.realistic.microscopes import random_scene
from bench.realistic.scenes import SCENES, given_psf, localize_by_default
from punctum.simulation.molecules import filament_sites
from punctum.simulation.samples import simulate_sample
from punctum.simulation.tables import ring_sites, simulate_table
from punctum.support.types import Pixels

_DEEP_SHARE = 0.15
_BEAD_PRECISION = 2.0  # nm


def sound_movie(seed: int) -> tuple[Pixels, pd.DataFrame]:
    """Filaments under a random microscope, or in 3D, with the table that default settings give."""
    rng = np.random.default_rng([seed, 1])
    scene = replace(random_scene(seed), layout="filaments")
    if rng.random() < _DEEP_SHARE:
        scene = replace(SCENES["3D cell"], density=scene.density / 2, contrast=scene.contrast)
    scene = replace(scene, frames=int(rng.integers(200, 1000)))
    movie = simulate_sample(scene, seed).movie
    return movie, localize_by_default(movie, scene.camera.pixel_size, given_psf(scene, 0))


def sound_table(seed: int) -> pd.DataFrame:
    """A long recording of rings or filaments that drift, in 2D or 3D, with dyes that may bleach and perhaps beads."""
    rng = np.random.default_rng([seed, 2])

    def between(low: float, high: float) -> float:
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    side = between(5000, 20_000)
    frames = round(between(2000, 30_000))
    axes = rng.choice([2, 2, 3])
    if rng.random() < 0.5:
        sites = ring_sites(round(between(50, 600)), side, depth=400, seed=seed)
    else:
        sites = filament_sites(rng, np.array([side, side]), 200)
    time = np.linspace(0, 1, frames)[:, None]
    drift = rng.normal(0, 100, 3) * time + rng.normal(0, 20, 3) * np.sin(between(2, 12) * time)
    best = between(3, 12)
    table = simulate_table(
        sites[:, :axes],
        round(between(8000, 40_000)),
        frames,
        on_frames=between(1.5, 5),
        precision=(best, 2 * best),
        drift=drift,
        seed=seed,
    )
    survives = np.exp(-rng.uniform(0, 2) * table["frame"].groupby(table["blink"]).transform("min") / frames)
    table = table[rng.random(table["blink"].max() + 1)[table["blink"]] < survives].drop(columns=["site", "blink"])
    beads = [bead(rng, rng.uniform([0, 0, 0], [side, side, 1])[:axes] + drift[:, :axes]) for _ in range(seed % 3)]
    return pd.concat([table, *beads], ignore_index=True)


def bead(rng: np.random.Generator, path: np.ndarray) -> pd.DataFrame:
    """The rows of a bead that is seen in each frame of its path ``[frame, axis]``."""
    columns = {"frame": np.arange(len(path)), "photons": 20_000.0}
    for axis, places in zip("xyz", path.T, strict=False):
        columns |= {axis: rng.normal(places, _BEAD_PRECISION), f"{axis}_error": _BEAD_PRECISION}
    return pd.DataFrame(columns)
