"""How right single sites are, in whole scenes. The topic `structures` times them beside the peers."""

from collections.abc import Iterator
from functools import partial

import punctum as pt
from bench.measure import Table
from bench.race import Task, workspace
from bench.realistic.structures import example, score_labels, score_sites

SCENES = ("grid20", "grid10", "wobble", "pairs3d", "brief")


def run(seed: int) -> Iterator[Table]:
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
    yield Table(f"Sites in the whole scenes, with seed {seed}:", lines)
