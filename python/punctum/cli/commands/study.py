from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from punctum.cli import options, results
from punctum.cli.groups import option_groups
from punctum.cli.options import Sweep
from punctum.cli.progress import progress_bar
from punctum.errors import InputError
from punctum.options.psf import PsfOptions, model_name
from punctum.options.setup import SetupOptions, describe, names, parse_sweep

if TYPE_CHECKING:
    from punctum.psf import Psf

_SHOWN = ["estimator", "parameter", "mean", "bias", "bias_error", "scatter", "reported_error", "limit", "dropped"]


@option_groups
def study(
    optics: PsfOptions,
    scene: SetupOptions,
    figures: Annotated[
        str | None, typer.Option(metavar="NUMBERS", help="Which of the paper's, such as 1,5. [default: all]")
    ] = None,
    sweep: Sweep = None,
    estimators: Annotated[
        str | None, typer.Option(metavar="NAMES", help="mle, lsq or noise laws, with commas. [default: mle,lsq]")
    ] = None,
    fit_model: Annotated[str | None, typer.Option(metavar="NAME", help="The fitted PSF. [default: --model]")] = None,
    fit_sigma: Annotated[float | None, typer.Option(metavar="NM", help="Fit a Gaussian of this width.")] = None,
    width_ratio: Annotated[float | None, typer.Option(metavar="R", help="Fitted width over true width.")] = None,
    free: Annotated[
        str | None,
        typer.Option(metavar="NAMES", help="The unknowns. [default: x,y in the paper's figures; else as for fit]"),
    ] = None,
    images: Annotated[int, typer.Option(metavar="N", min=2, max=10**7, help="Simulated for each point.")] = 2000,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER", help="For the results.")] = Path("study"),
    overwrite: options.Overwrite = False,
) -> None:
    """Compare estimators on simulated spots.

    Repeats the seven figures of Abraham et al. (2009). The microscope is the paper's (520 nm, NA 1.3, pixels of
    130 nm) unless options say otherwise. Any of --sweep, --estimators, --fit-model, --fit-sigma and --width-ratio asks
    for your own comparison in place of the figures.

    Example: punctum study --na 1.45 --background 5 --fit-model gaussian --sweep photons=100:10000:5:log
    """
    from punctum import write
    from punctum.imaging.noise import LAWS
    from punctum.io.output import check_output
    from punctum.study import FIGURES, PAPER, Estimator, compare, paper_figure
    from punctum.study.figures import draw_comparison
    from punctum.study.paper import paper_box
    from punctum.support import checks

    if optics.sigma is None and optics.file is None:
        optics = replace(
            optics, **{k: getattr(PAPER.psf, k) for k in ("wavelength", "na") if getattr(optics, k) is None}
        )
    if scene.pixel_size is None and scene.pitch is None and scene.magnification is None:
        scene = replace(scene, pixel_size=PAPER.camera.pixel_size)
    truth, fitted = _models(optics, fit_model, fit_sigma)
    setup = scene.setup(truth)
    own = any(option is not None for option in (sweep, estimators, fit_model, fit_sigma, width_ratio))
    if own and figures is not None:
        raise InputError(f"--figures {figures} are the paper's, with their own sweeps and estimators; ask for one kind")
    if own:
        swept = None if sweep is None else parse_sweep(sweep, optics, scene)
        ways = [
            checks.choice("--estimators", way, ("mle", "lsq", *LAWS)) for way in names(estimators or "mle,lsq") or ()
        ]
        ratio = 1 if width_ratio is None else width_ratio
        chosen = [
            Estimator("mle" if way in LAWS else way, way if way in LAWS else None, names(free), fitted, ratio)
            for way in ways
        ]
        stems = {0: "comparison"}
    else:
        known = [str(number) for number in FIGURES]
        numbers = [int(checks.choice("--figures", text, known)) for text in names(figures) or known]
        stems = {number: f"figure{number}_{FIGURES[number][0]}" for number in numbers}
        setup = replace(setup, box=setup.box or paper_box(setup))
    drawn = not own or sweep is not None
    files = {key: (output / f"{stem}.csv", output / f"{stem}.png" if drawn else None) for key, stem in stems.items()}
    if output.exists():
        for pair in files.values():
            results.check_outputs(*pair, overwrite)
    else:
        check_output(output, overwrite)  # that the folder can be made

    with progress_bar("Simulating and fitting") as update:
        if own:
            varied = {swept.name: swept.values} if swept else None
            table = compare(setup, chosen, varied, images, seed, threads=threads, progress=update)
            setup = replace(setup, box=table.attrs["scene"]["box"])
            tables = {0: swept.as_typed(table) if swept else table}
        else:
            tables = {}
            for number in stems:
                update(len(tables), len(stems))
                tables[number] = paper_figure(
                    number, setup, images, seed, free=names(free) or ["x", "y"], threads=threads
                )
    print(describe(setup), end="\n\n")
    output.mkdir(exist_ok=True)
    for key, table in tables.items():
        if own:
            results.show(table[[*([swept.typed_name] if swept else []), *_SHOWN]], index=False)
            print()
        csv, picture = files[key]
        write(table, csv, overwrite=overwrite)
        if picture:
            results.save_figure(draw_comparison(table), picture, overwrite)
        once = table[table.parameter == table.parameter.iloc[0]]
        counts = f"{once.fits.sum()} fits, {once.dropped.sum()} dropped"
        print(f"Wrote {csv}{' and .png' if picture else ''}: {counts}")


def _models(optics: PsfOptions, fit_model: str | None, fit_sigma: float | None) -> tuple["Psf", "Psf | str | None"]:
    """The true PSF, and the fitted one as `Estimator` takes it."""
    from punctum.psf import Gaussian
    from punctum.study.estimator import STAND_INS

    kind = None if fit_model is None else model_name("--fit-model", fit_model)
    if fit_sigma is not None:
        if kind not in (None, "gaussian"):
            raise InputError(f"--fit-sigma {fit_sigma:g} is of no use to the {kind} model; use --width-ratio")
        return optics.psf(), Gaussian(fit_sigma)
    if kind is None or kind in STAND_INS:
        return optics.psf(), kind
    if optics.file is not None:
        raise InputError(f"--fit-model {fit_model} cannot stand in for a PSF from --psf; use gaussian or airy")
    return optics.only(optics.kind).psf(), None if kind == optics.kind else optics.only(kind).psf()
