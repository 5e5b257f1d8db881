"""``punctum pick``: the rows of a table that lie in regions, or in dense places."""

from pathlib import Path
from typing import Annotated

from punctum.cli.outputs import Outputs, beside
from punctum.cli.parsing import Option
from punctum.cli.shared_options import Axes, MixChannels, Overwrite, Table, Threads, Where
from punctum.cli.steps import step
from punctum.errors import Argument, InputError, MissingArgument
from punctum.options.regions import RegionOptions
from punctum.options.steps import DensityOptions, PickOptions

_GIVE_REGIONS = "give regions with --picks, --circle, --rectangle or --polygon"


@step(".parquet", gives="table")
def pick(
    table: Table,
    *,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="[default: TABLE_picked.parquet]")
    ] = None,
    summary: Annotated[
        Path | None, Option(metavar="FILE", help="A row for each pick. [default: OUTPUT_summary.csv]")
    ] = None,
    regions: RegionOptions,
    options: PickOptions,
    dense: DensityOptions,
    axes: Axes = None,
    mix_channels: MixChannels = False,
    where: Where = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Keep the localizations in regions, or filter by density.

    Also writes a row of measurements for each region.
    """
    from punctum.file_steps.pick import pick_file

    crop, outside, density = options.crop, options.outside, dense.density
    if summary and (crop or outside):
        other = Argument("crop" if crop else "outside")
        raise InputError(Argument("summary"), " cannot go with ", other, ", which measures nothing")
    if not regions.is_given and (summary or crop or outside):
        raise MissingArgument(_GIVE_REGIONS)
    if not regions.is_given and not density:
        raise MissingArgument(_GIVE_REGIONS, ", or filter with ", Argument("density"))
    output = output or beside(table, "_picked.parquet")
    if regions.is_given and not (crop or outside):
        summary = summary or beside(output, "_summary.csv")
    outputs = Outputs(inputs=[table, *regions.files], overwrite=overwrite)
    outputs.claim_table(output)
    outputs.claim_table(summary)
    outputs.retire(beside(output, "_summary.csv"), goes_with=output)

    done = pick_file(
        table,
        output,
        summary,
        regions=regions,
        outside=outside,
        density=density,
        axes=axes,
        mix_channels=mix_channels,
        max_gap=options.max_gap,
        where=where,
        threads=threads,
        overwrite=overwrite,
    )
    if summary is None:
        print(f"Kept {done.kept:,} of {done.rows:,} rows: {output}")
        return
    print(f"{done.kept:,} of {done.rows:,} rows lie in {done.filled_picks:,} of {done.picks:,} picks: {output}")
    if done.repeats:
        print(f"Picks overlap, and each lists all its rows: {done.repeats:,} are repeats.")
    print(f"A row for each pick that is not empty: {summary}")
