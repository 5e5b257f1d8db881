"""``punctum limits``: the best precision that a set-up allows."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from punctum.cli.display import print_table
from punctum.cli.messages import text_of
from punctum.cli.outputs import Outputs
from punctum.cli.parsing import Option
from punctum.cli.shared_options import Free, Overwrite, Sweep, Threads, listed
from punctum.errors import Argument, InputError
from punctum.options.psf import PsfOptions
from punctum.options.setup import SetupOptions, describe, parse_sweep

if TYPE_CHECKING:
    import pandas as pd

    from punctum.theory import Setup


def limits(
    optics: PsfOptions,
    scene: SetupOptions,
    diffusion: Annotated[
        float | None, Option(metavar="UM2/S", help="Of an emitter that moves during the --exposure.")
    ] = None,
    free: Free = None,
    noise: Annotated[str | None, Option(metavar="LAW", help="[default: the camera's exact law]")] = None,
    target: Annotated[float | None, Option(metavar="NM", help="How many photons for this precision?")] = None,
    best_pixel_size: Annotated[bool, Option("--best-pixel-size", help="Which pixel size is best?")] = False,
    sweep: Sweep = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="The table. [default for a sweep: limits.csv]")
    ] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="A sweep's picture. [default: beside the table]")] = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Compute the best precision that your microscope allows.

    Example: punctum limits --wavelength 670 --na 1.45 --pixel-size 108 --read-noise 1.5 --background 10 --target 5
    """
    from punctum import theory, write
    from punctum.io.figures import save_figure
    from punctum.theory.planning import TITLES, all_unknowns
    from punctum.theory.record import setup_record_of

    setup = replace(scene.setup(optics.psf()), diffusion=diffusion)
    unknowns = listed(free)
    swept = None
    if sweep is not None:
        swept = parse_sweep(sweep, optics, scene)
        output = output or Path("limits.csv")
        plot = plot or output.with_suffix(".png")
    elif plot is not None:
        raise InputError(Argument("plot", plot), " needs a ", Argument("sweep"), " to draw")
    outputs = Outputs(inputs=[optics.file], overwrite=overwrite)
    outputs.claim_table(output)
    outputs.claim_figure(plot)
    if output is not None:
        outputs.retire(output.with_suffix(".png"), goes_with=output)

    # All is computed before anything is printed, so that a refusal stands alone.
    table = theory.limits(setup, unknowns, noise)
    answers = {f"Standard deviations, lengths in nm, with {', '.join(all_unknowns(setup, unknowns))} unknown:": table}
    if target is not None:
        answers |= _needed_for(target, setup, unknowns, noise)
    pixel_choice = theory.best_pixel_size(setup, unknowns, noise) if best_pixel_size else None
    exposure_choice = theory.best_exposure(setup, unknowns, noise) if diffusion else None
    if swept is not None:
        table = swept.as_typed(theory.sweep_limits(setup, swept.name, swept.values, unknowns, noise))

    print(describe(setup))
    for title, answer in answers.items():
        print(f"\n{title}")
        print_table(answer.rename(index=TITLES))
    if pixel_choice is not None:
        print(f"\n{text_of(pixel_choice.advice(setup))}")
    if exposure_choice is not None:
        print("\nAt these rates the best exposure is {:.3g} s: the PLAM is then {:.3g} nm.".format(*exposure_choice))
    if output is None:
        return
    if swept is not None:
        box = setup_record_of(table)["scene"]["box"]
        if box != setup.shape[0]:
            print(f"\nThe sweep takes {box} x {box} pixels, to hold the spot at every value.")
    write(table, output, overwrite=overwrite)
    if plot is None:
        print(f"\nWrote {output}")
        return
    from punctum.theory.figures import draw_limits

    save_figure(draw_limits(table), plot, overwrite=overwrite)
    print(f"\nWrote {output} and {plot}")


def _needed_for(
    target: float, setup: "Setup", unknowns: list[str] | None, noise: str | None
) -> dict[str, "pd.DataFrame"]:
    """What it takes to reach a precision, by the titles that it is printed under."""
    from punctum.support import checks
    from punctum.theory import needed

    checks.number("target", target, above=0)
    answers = {f"Photons for {target:g} nm, on this background:": needed(setup, target, "photons", unknowns, noise)}
    if setup.exposure:
        seconds = needed(setup, target, "exposure", unknowns, noise)
        answers[f"Seconds of exposure for {target:g} nm, at these rates:"] = seconds
    return answers
