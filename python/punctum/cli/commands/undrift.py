"""``punctum undrift``: a table without its drift."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from punctum.cli.display import save_plots
from punctum.cli.outputs import Outputs, beside
from punctum.cli.parsing import Option, Positional
from punctum.cli.shared_options import Overwrite, Threads, Where
from punctum.cli.steps import step
from punctum.options.steps import DriftOptions

if TYPE_CHECKING:
    import pandas as pd

    from punctum.tables.record import DriftRecord


@step(".parquet", gives="table", writes=("drift",), defaults={"drift": "true"})
def undrift(
    tables: Annotated[
        list[Path], Positional(metavar="TABLE...", help="A table of localizations, or one for each round.")
    ],
    *,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="[default: TABLE_undrifted.parquet]")
    ] = None,
    drift: Annotated[Path | None, Option(metavar="FILE", help="Save the drift too, as .csv or .parquet.")] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw the drift, as .png, .svg or .pdf.")] = None,
    options: DriftOptions,
    where: Where = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Correct the drift, from the localizations or from beads.

    Several tables are successive rounds. They are aligned to the first, and become the channels of one table.
    """
    from punctum.drift import plot_drift
    from punctum.file_steps.undrift import undrift_file

    output = output or beside(tables[0], "_undrifted.parquet")
    followed = options.followed()
    outputs = Outputs(inputs=tables, overwrite=overwrite)
    outputs.claim_table(output)
    outputs.claim_table(drift)
    outputs.claim_figure(plot)

    done = undrift_file(
        tables,
        output,
        drift=drift,
        fiducials=followed,
        max_jump=options.max_jump,
        same_field=options.same_field,
        where=where,
        threads=threads,
        overwrite=overwrite,
    )
    curve = done.curve
    if plot:
        save_plots([lambda ax: plot_drift(curve, ax)], plot, overwrite=overwrite)
    _print_drift(curve, cast("DriftRecord", curve.attrs))
    print(f"Wrote {done.rows:,} rows: {output}")


def _print_drift(curve: "pd.DataFrame", record: "DriftRecord") -> None:
    for bead in record.get("fiducials", ()):
        print("Bead at {x:.0f}, {y:.0f} nm: {detections:,} frames, {scatter:.1f} nm about the curve".format(**bead))
    for later in record.get("rounds", [])[1:]:
        if later["shift"]:
            shift = ", ".join(f"{length:.1f}" for length in later["shift"])
            print(f"Round {later['name']} lay {shift} nm from the first")
        else:
            print(f"Round {later['name']} was taken to start where the round before it ended")
    for frame in record.get("jumps", ()):
        print(f"The sample jumped at frame {frame:,}")
    for axis in "xyz":
        if f"{axis}_error" not in curve:
            continue
        error = curve[f"{axis}_error"].median()
        if math.isfinite(error):
            extent = curve[axis].max() - curve[axis].min()
            size = f"{extent:.1f} nm" if extent else "none found"
            print(f"Drift in {axis}: {size}, known to {error:.2g} nm")
