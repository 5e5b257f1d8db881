"""``punctum register``: the map between two channels."""

from pathlib import Path
from typing import Annotated

from punctum.cli.display import save_plots
from punctum.cli.groups import Only
from punctum.cli.outputs import Outputs, beside
from punctum.cli.parsing import Option, Positional
from punctum.cli.shared_options import Overwrite, PixelSizeOnly, Threads
from punctum.cli.steps import step
from punctum.errors import Argument, InputError
from punctum.options.localizing import LocalizeSettings
from punctum.options.steps import RegisterOptions


@step(
    ".parquet", gives="table", input="apply", keys={"map": "moving"}, applies=lambda values: _is_map(values["moving"])
)
def register(
    moving: Annotated[Path, Positional(metavar="MOVING", help="Beads as a table or a movie, or a saved map (.json).")],
    reference: Annotated[
        Path | None, Positional(metavar="[REFERENCE]", help="The same beads, unless MOVING has both channels.")
    ] = None,
    *,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="FILE", help="The map, or with a saved one the table. [default: MOVING_map.json]"
        ),
    ] = None,
    apply: Annotated[
        list[Path] | None, Option(metavar="TABLE", help="Map it to TABLE_registered.parquet. Repeatable.")
    ] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw the residuals: .png, .svg or .pdf.")] = None,
    options: RegisterOptions,
    settings: Annotated[LocalizeSettings, Only("split")],
    camera: PixelSizeOnly,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Find the map between two channels from beads, and apply it.

    Apply it before correcting the drift.
    """
    from punctum import read, registration, write
    from punctum.tables.record import record_of

    model, channel, to = options.model, options.channel, options.to
    is_saved_map = _is_map(moving)
    if is_saved_map and any((reference, model, to, settings.split)):
        raise InputError(f"{moving} is a finished map, which takes only --apply, --channel, --output and --plot")
    tables = apply or []
    targets = [beside(table, "_registered.parquet") for table in tables]
    if is_saved_map and output:
        if len(tables) != 1:
            raise InputError(
                "with a finished map, ", Argument("output"), " names the result of one ", Argument("apply")
            )
        targets = [output]
        output = None
    if not is_saved_map:
        output = output or beside(moving, "_map.json")
        if output.suffix.lower() != ".json":
            raise InputError(Argument("output", output), " must end in .json")
    if channel is not None and not apply and (is_saved_map or (reference and not to)):
        raise InputError(Argument("channel", channel), " is of no use here without ", Argument("apply"))
    outputs = Outputs(inputs=[moving, reference, *tables], overwrite=overwrite)
    for target in targets:
        outputs.claim_table(target)
    outputs.claim_file(output)
    outputs.claim_figure(plot)

    if is_saved_map:
        channel_map = registration.load_map(moving)
    else:
        channel_map = registration.register(
            moving,
            reference,
            model=model,
            channel=options.for_beads(has_reference=reference is not None).channel,
            to=to,
            camera=camera.camera(),
            split=settings.split,
            threads=threads,
        )
    print(channel_map)
    if output:
        channel_map.save(output, overwrite=overwrite)
        print(f"Wrote the map: {output}")
    if plot:
        save_plots([channel_map.plot, channel_map.plot_errors], plot, overwrite=overwrite)
    for table, target in zip(tables, targets, strict=True):
        moved = channel_map.apply(read(table, pixel_size=camera.pixel_size), channel)
        write(moved, target, overwrite=overwrite)
        extrapolated = record_of(moved)["registration"][-1]["extrapolated"]
        print(f"Wrote {len(moved):,} rows, {extrapolated:,} of them extrapolated: {target}")


def _is_map(path: Path) -> bool:
    return path.suffix.lower() == ".json"
