"""The times of links beside trackpy and smappy, each with its best radius, and of diffusion beside smappy and saspt.

The peers fit diffusion to the true links, and we to our own.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pandas as pd

import punctum as pt
from bench import peer_analyses, peers
from bench.measure import Row
from bench.peer_analyses import Forms
from bench.race import Task, workspace
from bench.realistic.diffusion import FRAME_TIME, MIXTURE, link_score, simulate_diffusing
from bench.topics.tracking import CROWD
from punctum.tracking import hand_over

RADII = (300, 400, 500, 600, 700, 800, 900, 1000, 1200)  # nm
LONGER = 10  # times as many frames in the large table
SASPT_FRAMES = 50  # its share; the small table would take it half a minute

Linker = Callable[[float], Any]


def run(seed: int) -> Iterator[Row]:
    with workspace():
        yield from _linking("Link a crowd", CROWD, seed)
        yield from _linking("Link a mixture", MIXTURE, seed)


def _linking(name: str, scene: dict[str, Any], seed: int) -> Iterator[Row]:
    radii = {}
    for longer in (1, LONGER):
        table = simulate_diffusing(seed, **scene | {"frames": longer * scene.get("frames", 1000)})
        forms = Forms(table.drop(columns=["molecule", "state"]))
        linkers = _linkers(table, forms)
        radii = radii or {peer: _best_radius(table, link) for peer, link in linkers.items()}
        programs = {"punctum": lambda table=table: pt.track(table, FRAME_TIME)["track"]}
        programs |= {f"{peer}, {radii[peer]} nm": partial(link, radii[peer]) for peer, link in linkers.items()}
        yield from Task(name, len(table), "rows").calls(programs, partial(_judge_links, table))
        if scene is MIXTURE:
            yield from _fitting(table, forms, with_saspt=longer == 1)
            lines = {
                "punctum": f"track t.parquet --frame-time {FRAME_TIME} --slab {MIXTURE['depth']}",
                "smappy": f"smappy_track t.h5 {radii.get('smappy, nearest')} {FRAME_TIME}",
            }
            yield from Task("Link and fit diffusion", len(table), "rows").commands(lines)


def _linkers(table: pd.DataFrame, forms: Forms) -> dict[str, Linker]:
    linkers = {
        "trackpy": partial(peer_analyses.trackpy_links, table),
        "smappy, nearest": partial(peer_analyses.smappy_links, forms.smappy),
        "smappy, global": partial(peer_analyses.smappy_links, forms.smappy, algorithm="global"),
    }
    return {name: link for name, link in linkers.items() if peers.available(name.split(",")[0])}


def _judge_links(table: pd.DataFrame, tracks: Any) -> str:
    return f"Jaccard index {link_score(table, tracks):.3f}"


def _best_radius(table: pd.DataFrame, link: Linker) -> int:
    """The score rises with the radius and then falls, and beyond that trackpy soon takes very long."""
    best, best_score = RADII[0], 0.0
    for radius in RADII:
        score = link_score(table, link(radius))
        if score < best_score:
            break
        best, best_score = radius, score
    return best


def _fitting(table: pd.DataFrame, forms: Forms, *, with_saspt: bool) -> Iterator[Row]:
    tracks = pt.track(table, FRAME_TIME)
    task = Task("Fit diffusion", len(table), "rows")
    judge = "{0[0]:.1%} bound, the rest at {0[1]:.2f} µm²/s".format
    programs = {
        "punctum": partial(_our_states, tracks),
        "smappy": partial(peer_analyses.smappy_states, forms.smappy, table["molecule"].to_numpy(), FRAME_TIME),
    }
    yield from task.calls(programs, judge)
    if with_saspt:
        first = hand_over(tracks[tracks["frame"] < SASPT_FRAMES], by="molecule")
        saspt = partial(peer_analyses.saspt_states, first, FRAME_TIME, MIXTURE["depth"])
        yield from task.calls({"saspt": saspt}, share=len(first) / len(table))  # too few tracks to judge it


def _our_states(tracks: pd.DataFrame) -> tuple[float, float]:
    found = pt.diffusion(tracks, depth=MIXTURE["depth"])
    return found.fractions[0], found.coefficients[-1]
