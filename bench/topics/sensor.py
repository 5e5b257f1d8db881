"""The time of a camera file beside Picasso's, from 1,000 dark frames and three evenly lit movies of 100."""

from collections.abc import Iterator
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

import punctum as pt
from bench.measure import Row
from bench.race import Task, workspace
from bench.realistic.sensors import scmos
from bench.topics.camera import rms
from bench.topics.traces import save_movie

LEVELS = (100, 500, 2000)  # photons
DRAWN = 128  # pixels a side that are simulated; the large sensor repeats them


def run(seed: int) -> Iterator[Row]:
    rng = np.random.default_rng(seed)
    true = scmos((DRAWN, DRAWN), rng)
    movies = [true.dark(1000, rng), *(true.lit(100, photons, rng) for photons in LEVELS)]

    def judge(gain: Any) -> str:
        return f"each pixel's gain within {rms((gain[:DRAWN, :DRAWN] / true.gain - 1)[~true.is_hot]):.1%}"

    with workspace():
        for repeats in (1, 4):
            dark, *lit = (np.tile(movie, (1, repeats, repeats)) for movie in movies)
            task = Task("Camera file", dark[0].size, "pixels")
            yield from task.calls(
                {"punctum": partial(_ours, dark, lit), "Picasso": partial(_picassos, dark, lit)}, judge
            )
            names = [f"lit{photons}.tif" for photons in LEVELS]
            for name, movie in zip(["dark.tif", *names], [dark, *lit], strict=True):
                save_movie(name, movie)
            theirs = "picasso camera-calibrate dark.tif -l " + " -l ".join(names)
            yield from task.commands({"punctum": "camera dark.tif " + " ".join(names), "Picasso": theirs})


def _ours(dark: Any, lit: list[Any]) -> Any:
    return pt.calibrate_camera(dark, lit).sensor.gain


def _picassos(dark: Any, lit: list[Any]) -> Any:
    return import_module("picasso.scmos").calibrate_scmos(dark, lit)["gain"]
