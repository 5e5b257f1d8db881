"""Single sites beside Picasso's G5M and its SMLM clusterer, and counts beside its qPAINT."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import punctum as pt
from bench import peers
from bench.measure import Row, Table
from bench.race import Task, workspace
from bench.realistic.structures import Imaging, Scene, example, grid, score_labels, score_sites, simulate

SCENES = ("grid20", "grid10", "wobble", "pairs3d", "brief")
PEER_PARTICLES = 25  # G5M would take half a minute for each whole scene
GROUP_RADIUS = 20.0  # nm; of the DBSCAN that hands G5M its particles
CLUSTERER_RADIUS = 2.0  # true errors
LEAST_ROWS = 10  # Picasso's default for a site


def run(seed: int) -> Iterator[Row | Table]:
    lines = []
    with workspace():
        for name in SCENES:
            scene, tolerance = example(name, seed)
            ours = partial(pt.find_sites, scene.table, threads=1)
            [row] = Task(f"Find sites in '{name}'", len(scene.table), "").calls({"punctum": ours})
            labelled, sites = ours()
            scores = score_sites(scene, sites, tolerance) | {"labels": score_labels(scene, labelled)}
            cells = {measure: f"{value:.3f}" for measure, value in scores.items()}
            lines.append({"Scene": name, **cells, "Rows a second": f"{row.items / row.seconds:,.0f}"})
        for name in ("grid20", "grid10"):
            yield from _race(name, seed)
        yield from _count(seed)
    yield Table(f"Sites in the whole scenes, with seed {seed}:", lines)


def _race(name: str, seed: int) -> Iterator[Row]:
    scene, tolerance = example(name, seed, PEER_PARTICLES)

    def judge(sites: pd.DataFrame) -> str:
        score = score_sites(scene, sites, tolerance)
        return f"Jaccard index {score['jaccard']:.2f}, {score['rms']:.2f} nm rms"

    programs = {
        "punctum": lambda: pt.find_sites(scene.table, threads=1)[1],
        "Picasso, G5M": partial(_g5m, scene),
        "Picasso, SMLM clusterer": partial(_clusterer, scene),
    }
    yield from Task(f"Find sites {name.removeprefix('grid')} nm apart", len(scene.table), "rows").calls(programs, judge)


def _count(seed: int) -> Iterator[Row]:
    """Picks of 48 sites. Each program takes the dark time of one site from picks of single ones."""
    scene, diameter = example("many", seed)
    picked = scene.picked(diameter)
    singles = simulate(grid(1, 1, 1), 200, Imaging(blinks=50, spread=0, strays=20), seed).picked(diameter)
    programs = {
        "punctum": lambda: pt.kinetics.count_sites(picked, 1.0, reference=singles)["sites"].to_numpy(),
        "Picasso": lambda: _picassos_dark_times(singles).mean() / _picassos_dark_times(picked),
    }

    def judge(counts: np.ndarray) -> str:
        return f"bias {counts.mean() / len(scene.design) - 1:+.1%}"

    yield from Task("Count sites", len(picked) + len(singles), "rows").calls(programs, judge)


def _for_picasso(table: pd.DataFrame) -> tuple[pd.DataFrame, list[dict[str, Any]]]:
    lengths = table[["x", "y", "x_error", "y_error"]].set_axis(["x", "y", "lpx", "lpy"], axis=1) / peers.PIXEL_NM
    locs = lengths.assign(photons=table["photons"], sx=1, sy=1, bg=10, net_gradient=1e4).astype(np.float32)
    side = int(locs[["x", "y"]].max(axis=None)) + 1
    info = {"Frames": int(table["frame"].max()) + 1, "Height": side, "Width": side, "Pixelsize": peers.PIXEL_NM}
    return locs.assign(frame=table["frame"].astype(np.uint32)), [info]


def _from_picasso(centres: pd.DataFrame) -> pd.DataFrame:
    """All its sites are scored, and its errors are not."""
    return (centres[["x", "y"]] * peers.PIXEL_NM).assign(x_error=1.0, y_error=1.0, blinks=2)


def _g5m(scene: Scene) -> pd.DataFrame:
    from picasso import clusterer, g5m

    locs, info = _for_picasso(scene.table)
    grouped, _ = clusterer.dbscan(locs, GROUP_RADIUS / peers.PIXEL_NM, LEAST_ROWS)
    centres, _, _ = g5m.g5m(grouped, info, asynch=False, callback_parent=None)
    return _from_picasso(centres)


def _clusterer(scene: Scene) -> pd.DataFrame:
    from picasso import clusterer

    locs, _ = _for_picasso(scene.table)
    grouped, _ = clusterer.cluster(locs, CLUSTERER_RADIUS * float(locs["lpx"].median()), LEAST_ROWS, True)
    return _from_picasso(clusterer.find_cluster_centers(grouped))


def _picassos_dark_times(picked: pd.DataFrame) -> np.ndarray:
    from picasso import postprocess

    locs, info = _for_picasso(picked)
    picks = [rows for _, rows in locs.groupby(picked["pick"])]
    return np.asarray(postprocess.pick_kinetics(picks, info, max_dark_time=1)[1])
