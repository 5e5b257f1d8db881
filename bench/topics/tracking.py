"""Links beside trackpy, which is given its best radius, and diffusion beside saspt, which is given the true links."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import punctum as pt
from bench.measure import Row, Table
from bench.race import Task, workspace
from bench.realistic.diffusion import FRAME_TIME, MIXTURE, link_score, simulate_diffusing
from punctum.tracking import hand_over

CROWD = {"coefficients": [1], "density": 1, "frames": 75}
RADII = (300, 400, 500, 600, 700, 800, 900, 1000, 1200)  # nm
LONGER = 10  # times as many frames in the large table
REPEATS = 20  # of each scene whose intervals are tested
BOUND = 0.3  # µm²/s, between the mixture's states

# Each scene's settings, and those that `diffusion` is told.
SCENES: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "35% bound, 65% at 4": (MIXTURE, {"depth": MIXTURE["depth"]}),
    "The same, depth not given": (MIXTURE, {}),
    "The same in 3D": (MIXTURE | {"axes": "xyz"}, {}),
    "10% of rows missed, 20% false": (MIXTURE | {"missed": 0.1, "false": 0.2}, {"depth": MIXTURE["depth"]}),
    "Switching every 20 frames": (MIXTURE | {"switching": 0.1, "depth": None}, {}),
    "All at 1, one per µm²": (CROWD, {}),
    "All at 10": ({"coefficients": [10]}, {}),
}


def run(seed: int) -> Iterator[Row | Table]:
    with workspace():
        for name, scene in (("Link a mixture", MIXTURE), ("Link a crowd", CROWD)):
            yield from _linking(name, scene, seed)
        yield from _fitting(seed)
        yield Table("Diffusion from our own links", [_accuracy(name, seed) for name in SCENES])


def _linking(name: str, scene: dict[str, Any], seed: int) -> Iterator[Row]:
    small = simulate_diffusing(seed, **scene)
    radius = _best_radius(small)
    for table in (small, simulate_diffusing(seed, **scene | {"frames": LONGER * scene.get("frames", 1000)})):
        programs = {"punctum": partial(_our_links, table), f"trackpy, {radius} nm": partial(_trackpy, table, radius)}
        yield from Task(name, len(table), "rows").calls(programs, partial(_judge_links, table))


def _judge_links(table: pd.DataFrame, tracks: pd.Series) -> str:
    return f"Jaccard index {link_score(table, tracks):.3f}"


def _our_links(table: pd.DataFrame) -> pd.Series:
    return pt.track(table, FRAME_TIME)["track"]


def _trackpy(table: pd.DataFrame, radius: float) -> pd.Series:
    import trackpy

    trackpy.quiet()
    return trackpy.link(table[["frame", "x", "y"]], radius)["particle"].sort_index()


def _best_radius(table: pd.DataFrame) -> int:
    """The score rises with the radius and then falls, and beyond that trackpy soon takes very long."""
    best, best_score = RADII[0], 0.0
    for radius in RADII:
        score = link_score(table, _trackpy(table, radius))
        if score < best_score:
            break
        best, best_score = radius, score
    return best


def _fitting(seed: int) -> Iterator[Row]:
    tracks = pt.track(simulate_diffusing(seed, **MIXTURE), FRAME_TIME)
    programs = {"punctum": partial(_our_states, tracks), "saspt": partial(_saspt, hand_over(tracks, by="molecule"))}
    judge = "{0[0]:.1%} bound, the rest at {0[1]:.2f} µm²/s".format
    yield from Task("Fit diffusion", len(tracks), "rows").calls(programs, judge)


def _our_states(tracks: pd.DataFrame) -> tuple[float, float]:
    found = pt.diffusion(tracks, depth=MIXTURE["depth"])
    return found.fractions[0], found.coefficients[-1]


def _saspt(tracks: pd.DataFrame) -> tuple[float, float]:
    import matplotlib.cm

    vars(matplotlib.cm).setdefault("get_cmap", matplotlib.colormaps.get_cmap)  # saspt imports this name, which is gone
    import saspt

    settings = {"pixel_size_um": 0.001, "frame_interval": FRAME_TIME, "focal_depth": MIXTURE["depth"] / 1000}
    array = saspt.StateArray.from_detections(tracks.copy(), likelihood_type=saspt.RBME, **settings)
    shares, coefficients = array.posterior_occs.sum(axis=1), array.likelihood.diff_coefs
    is_free = coefficients > BOUND
    return shares[~is_free].sum(), np.average(coefficients[is_free], weights=shares[is_free])


def _accuracy(name: str, seed: int) -> dict[str, str]:
    scene, told = SCENES[name]
    coefficients, fractions = scene["coefficients"], scene.get("fractions", [1])
    tables = (simulate_diffusing(REPEATS * seed + repeat, **scene) for repeat in range(REPEATS))
    results = (pt.diffusion(pt.track(table, FRAME_TIME), **told) for table in tables)
    rows = np.array(
        [
            (own.coefficients[-1], own.fractions[0], own.coefficient_errors[-1], own.fraction_errors[0])
            for own in results
            if len(own.coefficients) == len(coefficients)
        ]
    )
    values, errors = np.hsplit(rows, 2)
    is_covered = np.abs(values - (coefficients[-1], fractions[0])) <= 1.96 * errors
    cells = [f"{own.mean():.3f} ± {own.std():.3f}" for own in values.T]
    is_mixture = len(coefficients) > 1
    return {
        "Scene": name,
        "Right number of states": f"{len(rows)} of {REPEATS}",
        "Fastest D": cells[0],
        "Covered": f"{is_covered[:, 0].mean():.0%}",
        "Bound share": cells[1] if is_mixture else "",
        "Share covered": f"{is_covered[:, 1].mean():.0%}" if is_mixture else "",
    }
