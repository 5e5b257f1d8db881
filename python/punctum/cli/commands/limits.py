from pathlib import Path
from typing import Annotated

import typer

from punctum.cli import options, results
from punctum.cli.groups import option_groups
from punctum.cli.options import Free, Sweep
from punctum.errors import InputError
from punctum.options.psf import PsfOptions
from punctum.options.setup import SetupOptions, describe, names, parse_sweep


@option_groups
def limits(
    optics: PsfOptions,
    scene: SetupOptions,
    free: Free = None,
    noise: Annotated[str | None, typer.Option(metavar="LAW", help="[default: the camera's exact law]")] = None,
    target: Annotated[float | None, typer.Option(metavar="NM", help="How many photons for this precision?")] = None,
    best_pixel_size: Annotated[bool, typer.Option("--best-pixel-size", help="Which pixel size is best?")] = False,
    sweep: Sweep = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="The table. [default for a sweep: limits.csv]")
    ] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Of a sweep. [default: beside the table]")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Compute the best precision that your microscope allows.

    Example: punctum limits --wavelength 670 --na 1.45 --pixel-size 108 --read-noise 1.5 --background 10 --target 5
    """
    from punctum import theory, write
    from punctum.theory.planning import TITLES, all_unknowns

    setup, unknowns = scene.setup(optics.psf()), names(free)
    if sweep is not None:
        swept = parse_sweep(sweep, optics, scene)
        output = output or Path("limits.csv")
        plot = plot or output.with_suffix(".png")
    elif plot is not None:
        raise InputError(f"--plot {plot} needs a --sweep to draw")
    if output is not None:
        results.check_outputs(output, plot, overwrite)

    table = theory.limits(setup, unknowns, noise)
    answers = {f"Standard deviations, lengths in nm, with {', '.join(all_unknowns(setup, unknowns))} unknown:": table}
    if target is not None:
        answers[f"Photons for {target:g} nm, on this background:"] = theory.needed(
            setup, target, "photons", unknowns, noise
        )
        if setup.exposure:
            answers[f"Seconds of exposure for {target:g} nm, at these rates:"] = theory.needed(
                setup, target, "exposure", unknowns, noise
            )
    choice = theory.best_pixel_size(setup, unknowns, noise) if best_pixel_size else None
    if sweep is not None:
        table = swept.as_typed(theory.sweep_limits(setup, swept.name, swept.values, unknowns, noise))

    print(describe(setup))
    for title, answer in answers.items():
        print(f"\n{title}")
        results.show(answer.rename(index=TITLES))
    if choice is not None:
        print(f"\n{choice.advice(setup)}")
    if output is not None:
        if (box := table.attrs.get("scene", {}).get("box", setup.shape[0])) != setup.shape[0]:
            print(f"\nThe sweep takes {box} x {box} pixels, to hold the spot at every value.")
        write(table, output, overwrite=overwrite)
        if plot is not None:
            from punctum.theory.figures import draw_limits

            results.save_figure(draw_limits(table), plot, overwrite)
        print(f"\nWrote {output}{f' and {plot}' if plot else ''}")
