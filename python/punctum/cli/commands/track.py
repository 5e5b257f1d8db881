"""``punctum track``: the tracks of molecules that move, and their diffusion."""

from pathlib import Path
from typing import Annotated

from punctum.cli.outputs import Outputs, beside
from punctum.cli.parsing import Option
from punctum.cli.shared_options import Overwrite, Table, Threads, Where
from punctum.cli.steps import step
from punctum.file_steps.filters import read_where
from punctum.options.steps import TrackOptions


@step(".parquet", gives="table", writes=("export",))
def track(
    table: Table,
    *,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="[default: TABLE_tracks.parquet]")
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="The figure, as .png, .svg or .pdf. [default: OUTPUT.png]")
    ] = None,
    export: Annotated[
        Path | None, Option(metavar="FILE", help="Save the tracks for trackpy and saspt too, as .csv.")
    ] = None,
    options: TrackOptions,
    where: Where = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Link molecules that move, and fit their diffusion.

    Beside the tracks and the figure, OUTPUT_states.csv gets a row for each state, and OUTPUT_summary.csv one for each
    track.
    """
    from punctum.io.figures import save_figure
    from punctum.io.tables import write
    from punctum.tracking import hand_over
    from punctum.tracking.experiment import track_and_fit

    output = output or beside(table, "_tracks.parquet")
    states_file, summary_file = beside(output, "_states.csv"), beside(output, "_summary.csv")
    outputs = Outputs(inputs=[table], overwrite=overwrite)
    for path in (output, states_file, summary_file, export):
        outputs.claim_table(path)
    plot = outputs.claim_beside(output, plot, ".png")

    outcome = track_and_fit(read_where(table, where), options)
    write(outcome.tracks, output, overwrite=overwrite)
    write(outcome.diffusion.states.reset_index(), states_file, overwrite=overwrite)
    write(outcome.diffusion.tracks, summary_file, overwrite=overwrite)
    save_figure(outcome.diffusion.figure(), plot, overwrite=overwrite)
    if export:
        write(hand_over(outcome.tracks, by=options.by), export, overwrite=overwrite)

    print(outcome)
    print(f"The tracks: {output}\nThe figure: {plot}")
    print(f"A row for each state: {states_file}\nA row for each track: {summary_file}")
    if export:
        print(f"For trackpy and saspt, with pixels of 0.001 µm: {export}")
