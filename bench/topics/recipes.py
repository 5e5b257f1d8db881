"""The times of a recipe on several movies, of the demo, and of the commands whose work hardly depends on an input."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import punctum as pt
from bench.measure import Row
from bench.race import Task, workspace
from bench.realistic.scenes import SCENES
from bench.topics.traces import save_movie
from punctum.deconvolution.exposure_plan import plan_exposure
from punctum.simulation.samples import simulate_sample

RECIPE = """steps:
  - localize: {pixel_size: 100}
  - undrift
  - merge
  - render
"""
MOVIES = 6  # in the large input


def run(seed: int) -> Iterator[Row]:
    with workspace():
        Path("recipe.yaml").write_text(RECIPE)
        names = [f"cell{number}.tif" for number in range(MOVIES)]
        for number, name in enumerate(names):
            save_movie(name, simulate_sample(SCENES["cell"], seed + number).movie)
        for count in (1, MOVIES):
            task = Task("Run a recipe of four steps", count, "movies")
            yield from task.commands({"punctum": f"run recipe.yaml {' '.join(names[:count])} -o results"})

        table = "results/cell0/cell0_merge.parquet"
        task = Task("Give back a table's recipe", 0, "runs")
        yield from task.calls({"punctum": partial(pt.recipe_of, table)})
        yield from task.commands({"punctum": f"recipe {table}"})

        task = Task("Best exposure", 0, "runs")
        yield from task.calls({"punctum": partial(plan_exposure, 1000, pt.Airy(520, 1.4), lifetime=2)})
        yield from task.commands({"punctum": "exposure --photons 1000 --lifetime 2 --wavelength 520 --na 1.4"})

        yield from Task("Demo", 0, "runs").commands({"punctum": "demo -o demo"})
