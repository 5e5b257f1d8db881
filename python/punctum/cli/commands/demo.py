"""``punctum demo``: the whole analysis, on a movie whose truth is known."""

import itertools
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from punctum.cli.messages import text_of
from punctum.cli.outputs import Outputs
from punctum.cli.parsing import Option
from punctum.cli.shared_options import Overwrite, Seed, Threads
from punctum.errors import Argument, InputError

_FRAMES = 1700  # enough to measure the drift and the resolution, in a few seconds


def demo(
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FOLDER", help="[default: a new punctum_demo, here]")
    ] = None,
    save_movie: Annotated[
        Path | None, Option(metavar="FILE", help="Save the simulated movie too, as a .tif of 56 MB.")
    ] = None,
    seed: Seed = 0,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Try punctum on a simulated cell.

    Localizes it knowing only the pixel size, corrects its drift, writes a picture and a report, and scores the result
    against the truth.
    """
    import tifffile

    from punctum import Camera, localize, write
    from punctum.cli.report_files import ReportFiles
    from punctum.io.output import whole_file
    from punctum.localization.summary import summarize
    from punctum.simulation.demo import CAMERA, simulate_experiment
    from punctum.simulation.demo_accuracy import describe_accuracy
    from punctum.tables.record import record_of

    folder = output or _new_folder()
    raw_table = folder / "demo_locs.parquet"
    outputs = Outputs(inputs=[], overwrite=overwrite)
    outputs.claim_folder(folder)
    outputs.claim_table(raw_table)
    report_files = ReportFiles(raw_table, outputs)
    report_files.claim()
    if save_movie and save_movie.suffix.lower() not in (".tif", ".tiff"):
        raise InputError(Argument("save_movie", save_movie), " must end in .tif")
    outputs.claim_file(save_movie)

    experiment = simulate_experiment(_FRAMES, seed)
    if save_movie:
        with whole_file(save_movie, overwrite) as partial:
            tifffile.imwrite(partial, experiment.movie, imagej=True, metadata={"axes": "TYX"})
        print(f"The movie, with pixels of {CAMERA.pixel_size:g} nm: {save_movie}")
    start = time.perf_counter()
    table = localize(experiment.movie, Camera(CAMERA.pixel_size), threads=threads)
    seconds = time.perf_counter() - start
    print(text_of(summarize(record_of(table))))
    print(f"  took     {seconds:.2f} s")
    write(table, raw_table, overwrite=overwrite)
    print(f"  wrote    {raw_table}", flush=True)
    result = report_files.write(table, experiment.movie, threads=threads, title="A simulated star and rings")
    print(describe_accuracy(table, result.drift, experiment))
    print(f"Open the report in a browser: {report_files.page.resolve().as_uri()}")


def _new_folder() -> Path:
    """Makes the first of punctum_demo, punctum_demo_2 and so on that does not exist."""
    for number in itertools.count(1):
        folder = Path("punctum_demo" if number == 1 else f"punctum_demo_{number}")
        with suppress(FileExistsError):
            folder.mkdir()
            break
    return folder
