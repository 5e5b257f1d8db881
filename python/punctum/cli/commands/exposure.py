"""``punctum exposure``: the best exposure of a sample that bleaches."""

from pathlib import Path
from typing import Annotated

from punctum.cli.display import print_table
from punctum.cli.outputs import Outputs
from punctum.cli.parsing import Option
from punctum.cli.shared_options import Overwrite, Threads
from punctum.options.psf import PsfOptions


def exposure(
    photons: Annotated[float, Option(metavar="N", help="Detected from an emitter, on average, until it bleaches.")],
    optics: PsfOptions,
    lifetime: Annotated[float | None, Option(metavar="S", help="Mean time until an emitter bleaches.")] = None,
    detail: Annotated[
        list[float] | None, Option(metavar="NM", help="The period of a detail of interest; needs the optics.")
    ] = None,
    plot: Annotated[
        Path, Option("--plot", "--output", "-o", metavar="FILE", help="Signal-to-noise against exposure.")
    ] = Path("exposure.png"),
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Find the least noisy exposure for a sample that bleaches.

    Example: punctum exposure --photons 1000 --lifetime 2 --wavelength 520 --na 1.4
    """
    from punctum.deconvolution.exposure_plan import plan_exposure
    from punctum.deconvolution.figures import draw_exposure
    from punctum.io.figures import save_figure

    Outputs(inputs=[optics.file], overwrite=overwrite).claim_figure(plot)
    psf = optics.psf() if detail or optics != PsfOptions() else None
    plan = plan_exposure(photons, psf, detail=detail, lifetime=lifetime)
    print(f"The best exposure for {photons:g} photons, by size of detail. n emitters have sqrt(n) times this SNR.")
    print_table(plan)
    save_figure(draw_exposure(photons, plan["contrast"].to_dict(), lifetime), plot, overwrite=overwrite)
    print(f"wrote {plot}")
