"""How right diffusion is from our own links, and its intervals. The topic `motion` times both beside the peers."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import punctum as pt
from bench.measure import Table
from bench.race import workspace
from bench.realistic.diffusion import FRAME_TIME, MIXTURE, simulate_diffusing

CROWD = {"coefficients": [1], "density": 1, "frames": 75}
REPEATS = 20  # of each scene whose intervals are tested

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


def run(seed: int) -> Iterator[Table]:
    with workspace():
        yield Table("Diffusion from our own links", [_accuracy(name, seed) for name in SCENES])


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
