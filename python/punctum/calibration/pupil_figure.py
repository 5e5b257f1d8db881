"""Panels on a vectorial PSF: its pupil, and the blinks that it was learnt on. Lengths on the page are in inches."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from punctum.psf import Vectorial
from punctum.psf.pupil import Pupil
from punctum.support.axes import panel

if TYPE_CHECKING:
    from punctum.calibration.blink_pupil import BlinkPupil

ROW_HEIGHT = 3.4

_BLUE = "#0072b2"
_SIDE = 2.2
_PUPIL_SAMPLES = 201
_LEAST_PHASE = 0.1  # radians that the colours span, so that a flawless pupil looks flat

_LAYERS = 7
_LAYER_SIDE = 1.15
_LAYER_PITCH = 1.25
_GALLERY_HEIGHT = 0.3 + 3 * _LAYER_PITCH
_DIFFERENCE_RANGE = 0.1  # of a layer's peak, which the colours span on either side


def learning_figure(blinks: "BlinkPupil", before: Pupil) -> Figure:
    """The spots are divided by z into layers of equal number."""
    figure = Figure((10, _GALLERY_HEIGHT + ROW_HEIGHT))
    for column, layer in enumerate(np.array_split(np.argsort(blinks.z), _LAYERS)):
        seen, expected = blinks.seen[layer].mean(axis=0), blinks.expected[layer].mean(axis=0)
        peak = expected.max()
        light = {"cmap": "magma", "vmin": 0, "vmax": peak}
        difference = {"cmap": "RdBu_r", "vmin": -_DIFFERENCE_RANGE * peak, "vmax": _DIFFERENCE_RANGE * peak}
        rows = {
            "mean blink": (seen, light),
            "learnt PSF": (expected, light),
            f"difference,\n±{_DIFFERENCE_RANGE:.0%} of peak": (seen - expected, difference),
        }
        for row, (label, (image, colours)) in enumerate(rows.items()):
            ax = panel(figure, 1.1 + column * _LAYER_PITCH, 0.35 + row * _LAYER_PITCH, _LAYER_SIDE, _LAYER_SIDE)
            ax.imshow(image, **colours)
            ax.set(xticks=[], yticks=[], ylabel="" if column else label)
            ax.set_title("" if row else f"{np.median(blinks.z[layer]):.0f} nm", fontsize=10)
    draw_pupil_row(figure, _GALLERY_HEIGHT, blinks.psf, before)
    return figure


def draw_pupil_row(figure: Figure, top: float, psf: Vectorial, before: Pupil | None = None) -> None:
    """With `before`, the aberrations that the PSF had until it was refined are marked."""
    top += 0.4
    scale = panel(figure, 0.3 + _SIDE + 0.1, top, 0.12, _SIDE)
    _draw_phase(panel(figure, 0.3, top, _SIDE, _SIDE), scale, psf.pupil)
    _draw_aberrations(panel(figure, 4.1, top, 5.65, _SIDE), psf.pupil, before)


def _draw_phase(ax: Axes, scale: Axes, pupil: Pupil) -> None:
    across = np.linspace(-1, 1, _PUPIL_SAMPLES)
    radius = np.hypot(across, across[:, None])
    phase = np.ma.masked_where(radius > 1, pupil.phase(radius, np.arctan2(across[:, None], across)))
    most = max(float(np.abs(phase).max()), _LEAST_PHASE)
    ax.figure.colorbar(ax.imshow(phase, "RdBu_r", vmin=-most, vmax=most), scale)
    ax.set_title("Phase of the pupil (rad)")
    ax.set_axis_off()


def _draw_aberrations(ax: Axes, pupil: Pupil, before: Pupil | None) -> None:
    modes = [(n, m) for n, m, _ in pupil.aberrations]
    places = np.arange(len(modes))
    ax.axhline(0, color="0.4", linewidth=0.8)
    ax.bar(places, [mode.radians for mode in pupil.aberrations], color=_BLUE, label="learnt")
    if before:
        earlier = {(n, m): radians for n, m, radians in before.aberrations}
        ax.plot(places, [earlier.get(mode, 0) for mode in modes], "_", color="black", markersize=9, label="before")
        ax.legend(frameon=False)
    ax.set_xticks(places, [f"{n}, {m}" for n, m in modes], rotation=90, fontsize=8)
    ax.set(title="Aberrations", xlabel="radial and azimuthal order of the Zernike mode", ylabel="rms phase (rad)")
