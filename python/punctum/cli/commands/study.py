"""``punctum study``: estimators compared on simulated spots."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from punctum.cli.display import print_table
from punctum.cli.outputs import Outputs
from punctum.cli.parsing import Option
from punctum.cli.progress import progress_bar
from punctum.cli.shared_options import Overwrite, Seed, Sweep, Threads, listed
from punctum.errors import Argument, InputError
from punctum.options.psf import PsfOptions
from punctum.options.setup import SetupOptions, Swept, describe, parse_sweep

if TYPE_CHECKING:
    import pandas as pd

    from punctum.study import Estimator
    from punctum.theory import Setup

_SHOWN = ["estimator", "parameter", "mean", "bias", "bias_error", "scatter", "reported_error", "limit", "dropped"]


def study(
    optics: PsfOptions,
    scene: SetupOptions,
    figures: Annotated[
        str | None, Option(metavar="NUMBERS", help="Which of the paper's, such as 1,5. [default: all]")
    ] = None,
    sweep: Sweep = None,
    estimators: Annotated[
        str | None, Option(metavar="NAMES", help="mle, lsq or noise laws, with commas. [default: mle,lsq]")
    ] = None,
    fit_model: Annotated[str | None, Option(metavar="NAME", help="The fitted PSF. [default: --model]")] = None,
    fit_sigma: Annotated[float | None, Option(metavar="NM", help="Fit a Gaussian of this width.")] = None,
    width_ratio: Annotated[float | None, Option(metavar="R", help="Fitted width over true width.")] = None,
    free: Annotated[
        str | None,
        Option(metavar="NAMES", help="The unknowns. [default: x,y in the paper's figures; else as for fit]"),
    ] = None,
    images: Annotated[int, Option(metavar="N", min=2, max=10**7, help="Simulated for each point.")] = 2000,
    seed: Seed = 0,
    threads: Threads = None,
    output: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="For the results.")] = Path("study"),
    overwrite: Overwrite = False,
) -> None:
    """Compare estimators on simulated spots.

    Repeats the seven figures of Abraham et al. (2009). The microscope is the paper's (520 nm, NA 1.3, pixels of
    130 nm) unless options say otherwise. Any of --sweep, --estimators, --fit-model, --fit-sigma and --width-ratio asks
    for your own comparison in place of the figures.

    Example: punctum study --na 1.45 --background 5 --fit-model gaussian --sweep photons=100:10000:5:log
    """
    from punctum.study.choices import named_estimators, true_and_fitted_psf, with_paper_defaults

    optics, scene = with_paper_defaults(optics, scene)
    true_psf, fitted_psf = true_and_fitted_psf(optics, fit_model=fit_model, fit_sigma=fit_sigma)
    setup = scene.setup(true_psf)
    outputs = Outputs(inputs=[optics.file], overwrite=overwrite)
    if all(option is None for option in (sweep, estimators, fit_model, fit_sigma, width_ratio)):
        _repeat_paper(setup, figures, listed(free), output, outputs, images=images, seed=seed, threads=threads)
        return

    if figures is not None:
        problem = " are the paper's, with their own sweeps and estimators; ask for one kind"
        raise InputError(Argument("figures", figures), problem)
    swept = None if sweep is None else parse_sweep(sweep, optics, scene)
    chosen = named_estimators(
        listed(estimators or "mle,lsq") or [],
        free=listed(free),
        psf=fitted_psf,
        width_ratio=1 if width_ratio is None else width_ratio,
    )
    _compare(setup, chosen, swept, output, outputs, images=images, seed=seed, threads=threads)


def _repeat_paper(
    setup: "Setup",
    figures: str | None,
    free: list[str] | None,
    folder: Path,
    outputs: Outputs,
    *,
    images: int,
    seed: int,
    threads: int | None,
) -> None:
    from punctum.study import FIGURES, paper_figure
    from punctum.study.paper import paper_box
    from punctum.support import checks

    known = [str(number) for number in FIGURES]
    numbers = [int(checks.choice("figures", text, known)) for text in listed(figures) or known]
    paths = {number: folder / f"figure{number}_{FIGURES[number][0]}.csv" for number in numbers}
    setup = replace(setup, box=setup.box or paper_box(setup))
    _claim(list(paths.values()), folder, outputs, is_drawn=True)

    tables: dict[Path, pd.DataFrame] = {}
    with progress_bar("Simulating and fitting") as progress:
        for number, path in paths.items():
            progress(len(tables), len(paths))
            tables[path] = paper_figure(number, setup, images, seed, free=free or ["x", "y"], threads=threads)
    print(describe(setup), end="\n\n")
    for path, table in tables.items():
        _save(table, path, is_drawn=True, overwrite=outputs.overwrite)


def _compare(
    setup: "Setup",
    estimators: list["Estimator"],
    swept: Swept | None,
    folder: Path,
    outputs: Outputs,
    *,
    images: int,
    seed: int,
    threads: int | None,
) -> None:
    from punctum.study import compare
    from punctum.theory.record import setup_record_of

    path = folder / "comparison.csv"
    _claim([path], folder, outputs, is_drawn=swept is not None)

    varied = {swept.name: swept.values} if swept else None
    with progress_bar("Simulating and fitting") as progress:
        table = compare(setup, estimators, varied, images, seed, threads=threads, progress=progress)
    print(describe(replace(setup, box=setup_record_of(table)["scene"]["box"])), end="\n\n")
    columns = _SHOWN
    if swept:
        table = swept.as_typed(table)
        columns = [swept.typed_name, *_SHOWN]
    print_table(table[columns], index=False)
    print()
    _save(table, path, is_drawn=swept is not None, overwrite=outputs.overwrite)


def _claim(tables: list[Path], folder: Path, outputs: Outputs, *, is_drawn: bool) -> None:
    outputs.claim_folder(folder)
    for path in tables:
        outputs.claim_table(path)
        if is_drawn:
            outputs.claim_figure(path.with_suffix(".png"))
        outputs.retire(path.with_suffix(".png"), goes_with=path)


def _save(table: "pd.DataFrame", path: Path, *, is_drawn: bool, overwrite: bool) -> None:
    from punctum import write
    from punctum.io.figures import save_figure
    from punctum.study.figures import draw_comparison

    write(table, path, overwrite=overwrite)
    written = str(path)
    if is_drawn:
        save_figure(draw_comparison(table), path.with_suffix(".png"), overwrite=overwrite)
        written += " and .png"
    one_parameter = table[table.parameter == table.parameter.iloc[0]]  # the others' rows repeat its counts
    print(f"Wrote {written}: {one_parameter.fits.sum()} fits, {one_parameter.dropped.sum()} dropped")
