"""Finding particles, averaging them beside Picasso, and fitting rings. Each program runs once."""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import punctum as pt
from bench.measure import Row, best_time
from bench.race import workspace
from bench.realistic import structures

_CAMERA_PIXEL = 130.0  # nm, for Picasso, which counts in pixels
_PICASSO_PIXEL = 2.0  # nm a pixel of its pictures; the default of 5 cannot show sites that are 6 nm apart
_LOGO = "tables/exp_origami_logo/tud_dol50_filtered.mat"
_TRUE_RADIUS, _TRUE_SEPARATION = 53.7, 50.0


def run(seed: int) -> Iterator[Row]:
    with workspace():
        _warm_up()
        yield from _finding(seed)
        yield from _averaging(seed)
        yield from _rings(seed)


def _once(call: Callable[[], Any]) -> tuple[float, Any]:
    return best_time(call, repeats=1)


def _warm_up() -> None:
    scene, diameter = structures.example("crowd", particles=9)
    picked = pt.find_particles(scene.table, diameter)
    pt.average(picked)
    pt.fit_rings(picked)


def _finding(seed: int) -> Iterator[Row]:
    scene, diameter = structures.example("crowd", seed)
    seconds, picked = _once(partial(pt.find_particles, scene.table, diameter, threads=1))
    accuracy = f"Jaccard index {structures.score_particles(scene, picked):.3f}"
    yield Row("Find crowded pores", "punctum", seconds, len(scene.table), accuracy)


def _averaging(seed: int) -> Iterator[Row]:
    for task, name, tolerance in (
        ("Average origami, 35% labelled", "flat", 3),
        ("Average pores in 3D", "pores3d", 5),
        ("Average tumbled origami", "tumbled", 3),
    ):
        scene, diameter = structures.example(name, seed)
        picked = scene.picked(diameter)
        for program, (seconds, aligned) in _averages(picked, with_picasso=name == "flat"):
            share = np.mean(structures.pose_errors(scene, picked, aligned) < tolerance)
            accuracy = f"{share:.1%} within {tolerance} nm"
            yield Row(task, program, seconds, len(scene.centres), accuracy, unit="particles" * (name == "flat"))
    if folder := os.environ.get("PUNCTUM_TEST_DATA"):
        picked = structures.read_particles(Path(folder) / _LOGO)
        for program, (seconds, aligned) in _averages(picked, with_picasso=False):
            accuracy = f"spread over {structures.sharpness(aligned):,.0f} nm²"
            yield Row("Average real origami", program, seconds, picked["pick"].nunique(), accuracy)


def _averages(picked: pd.DataFrame, *, with_picasso: bool) -> Iterator[tuple[str, tuple[float, pd.DataFrame]]]:
    yield "punctum", _once(lambda: pt.average(picked, threads=1).table)
    if with_picasso:
        try:
            yield "Picasso", _picasso(picked)
        except ModuleNotFoundError:
            return


def _picasso(picked: pd.DataFrame) -> tuple[float, pd.DataFrame]:
    """Less the time for two particles, which is that of starting its worker and compiling."""
    seconds, aligned = _picasso_from_start(picked)
    start, _ = _picasso_from_start(picked[picked["pick"] < 2].reset_index(drop=True))
    return seconds - start, aligned


def _picasso_from_start(picked: pd.DataFrame) -> tuple[float, pd.DataFrame]:
    """It works in other processes, whose time counts once they have ended."""
    from picasso.average import AveragePool, average

    locs = (picked[["x", "y"]] / _CAMERA_PIXEL).astype(np.float32).assign(group=picked["pick"])
    before = time.process_time() + sum(os.times()[2:4])
    pool = AveragePool(locs, n_workers=1)
    aligned = average(locs, [{"Pixelsize": _CAMERA_PIXEL}], display_pixel_size=_PICASSO_PIXEL, pool=pool)
    pool.close()
    seconds = time.process_time() + sum(os.times()[2:4]) - before
    return seconds, _CAMERA_PIXEL * aligned[["x", "y"]].astype(float)


def _rings(seed: int) -> Iterator[Row]:
    for task, name in (("Fit rings", "rings"), ("Fit rings in 3D", "rings3d")):
        scene, diameter = structures.example(name, seed)
        seconds, rings = _once(partial(pt.fit_rings, scene.picked(diameter), threads=1))
        misses = [
            f"radius {rings.radius - _TRUE_RADIUS:+.2f} nm",
            f"labelling {rings.labelling - scene.labelling:+.3f}",
        ]
        if "z" in scene.axes:
            misses.append(f"separation {rings.separation - _TRUE_SEPARATION:+.2f} nm")
        yield Row(task, "punctum", seconds, len(scene.centres), ", ".join(misses))
