"""How right particles, averages and rings are. Each runs once; the topic `structures` times them beside the peers."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import punctum as pt
from bench.measure import Row, best_time
from bench.race import workspace
from bench.realistic import structures

_LOGO = "tables/exp_origami_logo/tud_dol50_filtered.mat"
TRUE_RADIUS, _TRUE_SEPARATION = 53.7, 50.0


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
        seconds, average = _once(partial(pt.average, picked, threads=1))
        share = np.mean(structures.pose_errors(scene, picked, average.table) < tolerance)
        yield Row(task, "punctum", seconds, len(scene.centres), f"{share:.1%} within {tolerance} nm")
    if folder := os.environ.get("PUNCTUM_TEST_DATA"):
        picked = structures.read_particles(Path(folder) / _LOGO)
        seconds, average = _once(partial(pt.average, picked, threads=1))
        accuracy = f"spread over {structures.sharpness(average.table):,.0f} nm²"
        yield Row("Average real origami", "punctum", seconds, picked["pick"].nunique(), accuracy)


def _rings(seed: int) -> Iterator[Row]:
    for task, name in (("Fit rings", "rings"), ("Fit rings in 3D", "rings3d")):
        scene, diameter = structures.example(name, seed)
        seconds, rings = _once(partial(pt.fit_rings, scene.picked(diameter), threads=1))
        misses = [
            f"radius {rings.radius - TRUE_RADIUS:+.2f} nm",
            f"labelling {rings.labelling - scene.labelling:+.3f}",
        ]
        if "z" in scene.axes:
            misses.append(f"separation {rings.separation - _TRUE_SEPARATION:+.2f} nm")
        yield Row(task, "punctum", seconds, len(scene.centres), ", ".join(misses))
