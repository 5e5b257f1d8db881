from pathlib import Path
from typing import Annotated

import typer

from punctum.cli import options, results
from punctum.cli.groups import option_groups
from punctum.errors import InputError
from punctum.options.psf import PsfOptions


@option_groups
def exposure(
    photons: Annotated[
        float, typer.Option(metavar="N", help="Detected from an emitter, on average, until it bleaches.")
    ],
    optics: PsfOptions,
    lifetime: Annotated[float | None, typer.Option(metavar="S", help="Mean time until an emitter bleaches.")] = None,
    detail: Annotated[
        list[float] | None, typer.Option(metavar="NM", help="The period of a detail of interest; needs the optics.")
    ] = None,
    plot: Annotated[
        Path, typer.Option("--plot", "--output", "-o", metavar="FILE", help="Signal-to-noise against exposure.")
    ] = Path("exposure.png"),
    overwrite: options.Overwrite = False,
) -> None:
    """Find the least noisy exposure for a sample that bleaches.

    Example: punctum exposure --photons 1000 --lifetime 2 --wavelength 520 --na 1.4
    """
    import pandas as pd

    from punctum.deconvolution import best_exposure, fused_snr
    from punctum.deconvolution.figures import draw_exposure
    from punctum.deconvolution.transfer import finest_period, transfer_at
    from punctum.support import checks

    results.check_picture(plot, overwrite)
    seconds = None if lifetime is None else checks.number("lifetime", lifetime, above=0)
    transfers = {"coarse": 1.0}
    if detail or optics != PsfOptions():
        psf = optics.psf()
        for period in detail or [float(f"{finest_period(psf) * times:.2g}") for times in (4, 2, 1.3)]:
            if (value := transfer_at(psf, checks.number("detail", period, above=0))) < 1e-6:
                raise InputError(f"--detail {period:g} does not pass optics that resolve {finest_period(psf):.0f} nm")
            transfers[f"{period:g} nm"] = value
    rows = {}
    for name, transfer in transfers.items():
        best = best_exposure(photons, transfer)
        rows[name] = {"contrast": transfer, "lifetimes": best.lifetimes}
        rows[name] |= {"seconds": best.lifetimes * seconds} if seconds else {}
        rows[name] |= {"SNR": best.snr, "SNR fused": float(fused_snr(photons, transfer))}
    print(f"The best exposure for {photons:g} photons, by size of detail. n emitters have sqrt(n) times this SNR.")
    results.show(pd.DataFrame(rows).T)
    results.save_figure(draw_exposure(photons, transfers, seconds), plot, overwrite)
    print(f"wrote {plot}")
