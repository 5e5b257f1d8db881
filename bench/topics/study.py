"""The whole study as a user runs it: simulation, fits, limits, the seven figures and their files. It has no peer."""

from collections.abc import Iterator
from pathlib import Path

import punctum as pt
from bench.measure import Row
from bench.race import Task, workspace


def judge() -> str:
    bright = pt.read(min(Path("study").glob("*.csv"))).query("parameter == 'x' and estimator == 'MLE' and value >= 200")
    return f"MLE scatter {(bright.scatter / bright.limit).mean():.3f} x PLAM"


def run() -> Iterator[Row]:
    with workspace():
        for figures, option in ((1, "--figures 1"), (7, "")):
            yield from Task("Study", figures, "figures").commands({"punctum": f"study {option}"}, judge)
