"""The affine map between two channels from beads: as tables through Python, and as images through the command line."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import tifffile

import punctum as pt
from bench.measure import Row
from bench.race import Task, workspace
from punctum.simulation.movies import simulate_movie

CAMERA = pt.Camera(100, offset=100, electrons_per_count=1)
# Picasso finds a map only if it is this near the identity.
MATRIX, SHIFT = np.array([[1.002, 0.003], [-0.003, 0.999]]), np.array([230, -140])


def as_table(places: Any) -> pd.DataFrame:
    return pd.DataFrame(places, columns=["x", "y"]).assign(frame=0, x_error=3.0, y_error=3.0, photons=20_000)


def picasso(moving: Any, reference: Any) -> Any:
    from picasso.registration import register_from_point_sets

    return register_from_point_sets({0: moving / 100}, {0: reference / 100}, "affine", 7)["transform"]


def channels(beads: int, pixels: int) -> Iterator[Row]:
    """Each channel lacks a tenth of the beads, and sees the rest with 3 nm precision."""
    rng, task = np.random.default_rng(5), Task("Register", beads, "beads")
    places = rng.uniform(10, pixels - 10, (beads, 2)) * CAMERA.pixel_size
    truth, lost = places @ MATRIX + SHIFT, beads // 10
    moving, reference = (seen + rng.normal(0, 3, seen.shape) for seen in (places[lost:], truth[:-lost]))

    def judge(found: Any) -> str:
        ours = isinstance(found, pt.registration.Registration)
        mapped = found.apply(as_table(places))[["x", "y"]].to_numpy() if ours else 100 * found.apply(places / 100)
        return f"off by {np.sqrt(np.mean((mapped - truth) ** 2)):.2f} nm"

    ours = partial(pt.register, as_table(moving), as_table(reference))
    yield from task.calls({"punctum": ours, "Picasso": partial(picasso, moving, reference)}, judge)
    for name, seen in (("moving", moving), ("reference", reference)):
        tifffile.imwrite(
            f"{name}.tif", simulate_movie(as_table(seen), pt.Gaussian(130), CAMERA, (1, pixels, pixels), 20, rng)
        )
    lines = {
        "punctum": "register moving.tif reference.tif --pixel-size 100",
        "Picasso": "picasso lateral-calibrate reference.tif moving.tif -t chromatic -px 100 -o theirs.yaml",
    }
    yield from task.commands(lines, lambda: judge(pt.load_map("moving_map.json")))


def run() -> Iterator[Row]:
    with workspace():
        yield from channels(50, 256)
        yield from channels(300, 512)
