"""``punctum run``: one recipe on many movies."""

from pathlib import Path
from typing import Annotated

from punctum.cli.parsing import Option, Positional
from punctum.cli.shared_options import Threads


def run(
    recipe: Annotated[Path, Positional(metavar="RECIPE", help="A YAML file of steps.")],
    movies: Annotated[
        list[Path], Positional(metavar="MOVIE...", help="Movies, or tables if the first step takes those.")
    ],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FOLDER", help="[default: RECIPE_results, here]")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask cluster that is to share the movies.")
    ] = None,
    threads: Threads = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Do everything again, and replace files that were edited.")
    ] = False,
) -> None:
    """Run a recipe on many movies, and compare the results.

    Each movie gets a folder, and summary.csv and summary.html compare them. Running again does only what is missing or
    has changed. A step is a command, and its options lose their dashes:

    \b
    steps:
      - localize: {pixel_size: 100}
      - undrift
      - merge
      - render
    """
    from punctum.cli.running.batch import run_recipe

    folder = output or Path(f"{recipe.stem}_results")
    run_recipe(recipe, movies, folder, scheduler=scheduler, threads=threads, overwrite=overwrite)
