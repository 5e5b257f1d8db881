"""The times of sites, counts, particles, averages and rings, beside Picasso and smappy."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import punctum as pt
from bench import peer_analyses
from bench.measure import Row
from bench.peer_analyses import Forms
from bench.race import Task, workspace
from bench.realistic import structures
from bench.realistic.structures import Imaging, example
from bench.topics.particles import TRUE_RADIUS

FEW_ORIGAMI = 25  # the small input of `_sites`, and the share of the large one that Picasso gets
FEW_AVERAGED = 20  # the same for `_average`
FEW_PICKS = 10  # the same for `_count`
FEW_PORES = 100  # the small input of `_particles`
EXAMPLES = 20  # particles that are picked for Picasso, which looks for similar ones


def run(seed: int) -> Iterator[Row]:
    with workspace():
        for race, sizes in (
            (_sites, (FEW_ORIGAMI, 500)),
            (_count, (FEW_PICKS, 100)),
            (_particles, (FEW_PORES, 3000)),
            (_average, (FEW_AVERAGED, 400)),
            (_rings, (100, 1000)),
        ):
            for particles in sizes:
                yield from race(particles, seed)


def _sites(particles: int, seed: int) -> Iterator[Row]:
    """G5M is far slower than the clusterer, and so runs on one input only."""
    for spacing in (10, 20):
        scene, tolerance = example(f"grid{spacing}", seed, particles)
        few, _ = example(f"grid{spacing}", seed, FEW_ORIGAMI)
        theirs = Forms(few.table).picasso

        def judge(sites: pd.DataFrame, scene: Any = scene, few: Any = few, tolerance: float = tolerance) -> str:
            is_ours = "site" in sites
            score = structures.score_sites(scene if is_ours else few, sites, tolerance)
            return f"Jaccard index {score['jaccard']:.2f}, {score['rms']:.2f} nm rms"

        programs = {
            "punctum": lambda table=scene.table: pt.find_sites(table)[1],
            "Picasso, SMLM clusterer": partial(peer_analyses.clusterer_sites, theirs),
        }
        if spacing == 10 and particles == FEW_ORIGAMI:
            programs["Picasso, G5M"] = partial(peer_analyses.g5m_sites, theirs)
        task = Task(f"Find sites {spacing} nm apart", particles, "origami")
        yield from task.calls(programs, judge, FEW_ORIGAMI / particles)
    Forms(scene.table)
    yield from task.commands({"punctum": "sites t.parquet", "Picasso, SMLM clusterer": "picasso_sites t.hdf5"})


def _count(picks: int, seed: int) -> Iterator[Row]:
    """Picks of 48 sites. Each program takes the dark time of one site from twice as many picks of single ones."""

    def tables(picks: int) -> list[pd.DataFrame]:
        scene, diameter = example("many", seed, picks)
        singles = structures.simulate(
            structures.grid(1, 1, 1), 2 * picks, Imaging(blinks=50, spread=0, strays=20), seed
        )
        return [scene.picked(diameter), singles.picked(diameter)]

    few = [Forms(table).picasso for table in tables(FEW_PICKS)]
    picked, singles = tables(picks)
    programs = {
        "punctum": lambda: pt.kinetics.count_sites(picked, 1.0, reference=singles)["sites"].to_numpy(),
        "Picasso": partial(peer_analyses.qpaint_counts, *few),
    }
    task = Task("Count sites", picks, "picks")
    yield from task.calls(programs, lambda counts: f"bias {counts.mean() / 48 - 1:+.1%}", FEW_PICKS / picks)
    Forms(picked)
    Forms(singles, "singles")
    ours = "count t.parquet --reference singles.parquet --frame-time 1"
    yield from task.commands({"punctum": ours, "Picasso": "picasso_count t.hdf5 singles.hdf5"})


def _particles(pores: int, seed: int) -> Iterator[Row]:
    """We are told the diameter, smappy has its preset for pores, and Picasso gets examples.

    smappy gets only the small input: its time grows as the square, to over a minute for the large one.
    """
    scene, diameter = example("crowd", seed, pores)
    forms = Forms(scene.table)

    def judge(found: Any) -> str:
        if not isinstance(found, pd.DataFrame):  # the peers give centres
            distance, pick = KDTree(found).query(scene.table[["x", "y"]])
            found = scene.table.assign(pick=pick)[distance < diameter / 2]
        return f"Jaccard index {structures.score_particles(scene, found):.3f}"

    programs = {
        "punctum": partial(pt.find_particles, scene.table, diameter),
        "Picasso": partial(peer_analyses.picasso_similar, forms.picasso, scene.centres[:EXAMPLES, :2], diameter),
    }
    np.save("examples.npy", scene.centres[:EXAMPLES, :2])
    lines = {
        "punctum": f"particles t.parquet --diameter {diameter}",
        "Picasso": f"picasso_similar t.hdf5 examples.npy {diameter}",
    }
    if pores == FEW_PORES:
        programs["smappy"] = partial(peer_analyses.smappy_pores, forms.smappy)
        lines["smappy"] = "smappy_pores t.h5"
    task = Task("Find crowded pores", pores, "pores")
    yield from task.calls(programs, judge)
    yield from task.commands(lines)


def _average(particles: int, seed: int) -> Iterator[Row]:
    """Picasso's script gets only the small input, since the large one would take it over a minute."""
    scenes = [example("flat", seed, count) for count in (particles, FEW_AVERAGED)]
    picked, few = (scene.picked(diameter) for scene, diameter in scenes)

    def judge(aligned: pd.DataFrame) -> str:
        (scene, _), given = (scenes[0], picked) if len(aligned) == len(picked) else (scenes[1], few)
        return f"{np.mean(structures.pose_errors(scene, given, aligned) < 3):.1%} within 3 nm"

    programs = {
        "punctum": lambda: pt.average(picked).table,
        "Picasso": partial(peer_analyses.picasso_average, Forms(few).picasso),
    }
    task = Task("Average origami, 35% labelled", particles, "particles")
    yield from task.calls(programs, judge, FEW_AVERAGED / particles)
    Forms(picked)
    theirs = {"Picasso": "picasso_average t.hdf5"} if particles == FEW_AVERAGED else {}
    yield from task.commands({"punctum": "average t.parquet"} | theirs)


def _rings(pores: int, seed: int) -> Iterator[Row]:
    scene, diameter = example("rings", seed, pores)
    forms = Forms(picked := scene.picked(diameter))

    def judge(rings: Any) -> str:
        return f"radius {rings.radius - TRUE_RADIUS:+.2f} nm, labelling {rings.labelling - scene.labelling:+.3f}"

    task = Task("Fit rings", pores, "pores")
    programs = {"punctum": partial(pt.fit_rings, picked), "smappy": partial(peer_analyses.smappy_rings, forms.smappy)}
    yield from task.calls(programs, judge)
    yield from task.commands({"punctum": "rings t.parquet", "smappy": "smappy_rings t.h5"})
