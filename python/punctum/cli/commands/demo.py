import itertools
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from punctum.cli import options


def demo(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FOLDER", help="[default: a new punctum_demo, here]")
    ] = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Try punctum on a simulated movie.

    Localizes it knowing only the pixel size, corrects its drift, writes a picture and a report, and scores the result
    against the truth.
    """
    import time

    from punctum import Camera, localize, write
    from punctum.cli.reports import Ending
    from punctum.io.output import check_output
    from punctum.localization.summary import summarize
    from punctum.simulation.demo import CAMERA, describe_accuracy, simulate_experiment
    from punctum.support import checks

    threads = checks.thread_count(threads)
    folder = output or _new_folder()
    folder.mkdir(parents=True, exist_ok=True)
    check_output(raw := folder / "demo_locs.parquet", overwrite)
    ending = Ending(raw, overwrite)

    experiment = simulate_experiment(2000, seed)
    start = time.perf_counter()
    table = localize(experiment.movie, Camera(CAMERA.pixel_size), threads=threads)
    print(f"{summarize(table.attrs)}\n  took     {time.perf_counter() - start:.2f} s")
    write(table, raw, overwrite=overwrite)
    print(f"  wrote    {raw}", flush=True)
    result = ending.write(table, experiment.movie, threads, "A simulated star and rings")
    print(describe_accuracy(table, result.drift, experiment))
    print(f"Open the report in a browser: {ending.page.resolve().as_uri()}")


def _new_folder() -> Path:
    for number in itertools.count(1):
        folder = Path("punctum_demo" if number == 1 else f"punctum_demo_{number}")
        with suppress(FileExistsError):
            folder.mkdir()
            break
    return folder
