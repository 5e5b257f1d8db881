"""``punctum dwell``: rates from dwell times, traces or binding sites."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from punctum.cli.messages import text_of
from punctum.cli.outputs import Outputs
from punctum.cli.parsing import Option, Positional
from punctum.cli.shared_options import Overwrite, Threads
from punctum.cli.steps import step
from punctum.errors import Argument, InputError
from punctum.options.kinetics import RateOptions


class LogAxes(StrEnum):
    none = "none"
    x = "x"
    y = "y"
    xy = "xy"


@step(".png", takes="traces", writes=("table", "paths", "dwells"), defaults={"table": "true"})
def dwell(
    files: Annotated[list[Path], Positional(metavar="FILE...", help="Dwell times, traces or states; pooled.")],
    *,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", "--plot", metavar="FILE", help="A .png, .svg or .pdf. [default: FILE_dwell.png, here]"
        ),
    ] = None,
    table: Annotated[Path | None, Option(help="Also write the rates to this .csv or .parquet file.")] = None,
    paths: Annotated[Path | None, Option(help="Also write each frame's state to this table.")] = None,
    dwells: Annotated[Path | None, Option(help="Also write each dwell to this table.")] = None,
    options: RateOptions,
    span: Annotated[tuple[float, float] | None, Option("--range", metavar="S S", help="The times to plot.")] = None,
    log: Annotated[LogAxes | None, Option(help="The plots' logarithmic axes.")] = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Turn dwell times or traces into rates, and draw the fit.

    Traces go through a hidden Markov model, whose rates allow for visits too short to see.
    """
    from punctum import kinetics
    from punctum.io.figures import save_figure
    from punctum.io.tables import write

    output = output or Path(f"{files[0].stem}_dwell.png")
    if output.suffix.lower() in (".csv", ".parquet"):
        cure = " must end in .png, .svg or .pdf; for the rates, give "
        raise InputError(Argument("output", output), cure, Argument("table"))
    outputs = Outputs(inputs=files, overwrite=overwrite)
    outputs.claim_figure(output)
    for path in (table, paths, dwells):
        outputs.claim_table(path)

    result = kinetics.analyze(files, **options.arguments(), threads=threads)
    figure = result.figure(range=span, log=log.value.replace("none", "") if log else None)
    print(text_of(result.summary()))
    save_figure(figure, output, overwrite=overwrite)
    if table:
        write(result.table(), table, overwrite=overwrite)
    if paths:
        write(result.paths(), paths, overwrite=overwrite)
    if dwells:
        write(result.dwells, dwells, overwrite=overwrite)
    print("wrote", *filter(None, (output, table, paths, dwells)))
