"""The picture of signal-to-noise against exposure."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from punctum.deconvolution.exposure import best_exposure, exposure_snr, fused_snr


def draw_exposure(photons: float, transfers: Mapping[str, float], lifetime: float | None = None) -> Figure:
    """A curve for each named value of the transfer function. With `lifetime`, exposures are in seconds."""
    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes, unit = figure.subplots(), lifetime or 1
    exposures = np.geomspace(best_exposure(photons).lifetimes / 100, 20, 300)
    for name, transfer in transfers.items():
        best = best_exposure(photons, transfer)
        label = f"{name}: best at {best.lifetimes * unit:.3g}{' s' if lifetime else ''}"
        (curve,) = axes.semilogx(exposures * unit, exposure_snr(exposures, photons, transfer), label=label)
        axes.plot(best.lifetimes * unit, best.snr, "o", color=curve.get_color())
        axes.axhline(float(fused_snr(photons, transfer)), color=curve.get_color(), linestyle=":", linewidth=1)
    axes.plot([], ":", color="0.4", label="many short frames, fused")
    axes.set(
        xlabel=f"exposure ({'s' if lifetime else 'bleaching lifetimes'})",
        ylabel="signal-to-noise ratio of one emitter",
        title=f"{photons:g} photons until an emitter bleaches",
        ylim=0,
    )
    axes.legend(fontsize="small", loc="upper right", framealpha=1)
    return figure
