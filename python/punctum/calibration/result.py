"""What a calibration saw, in words and as a figure."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from punctum.calibration.averaging import Average
from punctum.calibration.beads import count_verdicts
from punctum.imaging.camera import Camera
from punctum.io.output import whole_file
from punctum.psf import Astigmatic, Spline
from punctum.simulation import expected_image
from punctum.support.types import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_GOOD, _BAD, _SECOND = "#0072b2", "#d55e00", "#e69f00"


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """Its z are the stage's, in nm from focus, without the factor for refractive-index mismatch.

    Attributes
    ----------
    beads : DataFrame
        A row a bead: its ``stack``, ``x`` and ``y``; ``focus``, in nm from the first slice; ``photons`` in a slice;
        ``residual``, the share by which it differs from the average, and ``misfit``, the part of that beyond noise;
        ``status`` ("ok", or why it was left out); and ``z_rmse``, by how much its fits miss the stage in the range.
    slices : DataFrame
        A row an image of a good bead: ``bead``, ``stage_z``, and the fit's ``z`` and ``status``.
    widths : DataFrame
        ``sigma_x`` and ``sigma_y`` of the average bead against ``z``, along axes turned by `angle`.
    """

    psf: Spline | Astigmatic
    beads: pd.DataFrame
    slices: pd.DataFrame
    widths: pd.DataFrame
    angle: float
    average: Average
    pixel_size: float
    z_step: float

    @property
    def stage_range(self) -> tuple[float, float]:
        low, high = self.psf.describe()["z_range"]
        return low / self.psf.z_scale, high / self.psf.z_scale

    def __repr__(self) -> str:
        good, side = self.beads[self.beads.status == "ok"], self.average.samples.shape[1]
        left_out, (low, high) = count_verdicts(self.beads.status), self.psf.describe()["z_range"]
        return (
            f"{self.psf.describe()['type']} PSF from {side} x {side} pixels\n"
            f"  beads    {len(good)} of {len(self.beads)} used{f' ({left_out})' if left_out else ''}, "
            f"with a residual of {good.residual.median():.1%}\n"
            f"  z range  {low:.0f} to {high:.0f} nm, with a factor of {self.psf.z_scale:g} for index mismatch\n"
            f"  refit    the beads come back within {good.z_rmse.median():.1f} nm rms of the stage"
        )

    def image_of(self, bead: int, slices: int) -> tuple[Floats, tuple[int, int, int]]:
        """The PSF as a used bead shows it, in photons, and the slice, row and column at which that starts in its stack.

        It covers those of the stack's `slices` that lie in the usable range.
        """
        found, side, (low, high) = self.beads.loc[bead], self.average.samples.shape[1], self.stage_range
        stage = self.z_step * np.arange(slices) - found.focus
        inside = np.flatnonzero((low <= stage) & (stage <= high))
        top, left = (int(found[axis] // self.pixel_size) - side // 2 for axis in "yx")
        place = {"x": found.x - left * self.pixel_size, "y": found.y - top * self.pixel_size}
        place["z"] = stage[inside] * self.psf.z_scale
        images = expected_image(self.psf, Camera(self.pixel_size), (side, side), photons=found.photons, **place)
        return images, (int(inside[0]), top, left)

    def save(self, path: Path, *, overwrite: bool = False) -> None:
        """Write the PSF as `save_psf` does, and the figure beside it as a PNG."""
        from punctum.io.psfs import save_psf

        with whole_file(path.with_suffix(".png"), overwrite) as partial:
            self.figure().savefig(partial, dpi=100)
            save_psf(self.psf, path, overwrite=overwrite)

    def figure(self) -> "Figure":
        """The average bead, its widths, each bead's residual, and fitted against true z."""
        from matplotlib.figure import Figure
        from matplotlib.ticker import MaxNLocator

        from punctum.support.axes import panel

        figure = Figure((10, 8))
        mean, slices, (low, high) = self.average, self.slices, self.stage_range
        gallery = panel(figure, 0.15, 0.27, 9.7, 1.15, xlim=(0, 9.7), ylim=(1.15, 0))
        gallery.set_axis_off()
        for left, z in zip(np.linspace(0, 9.7 - 1.15, 7), np.linspace(low, high, 7), strict=True):
            plane = np.argmin(np.abs(mean.z - z))
            gallery.imshow(mean.samples[plane], "magma", extent=(left, left + 1.15, 1.15, 0))
            gallery.text(left + 1.15 / 2, -0.08, f"{round(mean.z[plane])} nm", ha="center")
        widths, residuals, fitted, misses = (panel(figure, x, y, 4, 2.4) for y in (1.8, 5.07) for x in (0.85, 5.75))

        for index, (name, colour) in enumerate((("x", _GOOD), ("y", _SECOND))):
            widths.plot(self.widths.z, self.widths[f"sigma_{name}"], ".", color=colour, label=f"along {name}")
            if isinstance(self.psf, Astigmatic):
                z = np.linspace(low, high, 100)
                widths.plot(z, self.psf.widths(z * self.psf.z_scale)[index], color=colour)
        widths.set(title=f"Widths, on axes turned by {round(math.degrees(self.angle))}°", ylabel="sigma (nm)")

        compared = self.beads.dropna(subset="residual")
        for used, colour, label in ((True, _GOOD, "used"), (False, _BAD, "rejected")):
            if len(part := compared[(compared.status == "ok") == used]):
                residuals.plot(part.index, 100 * part.residual, "o", color=colour, label=label, clip_on=False)
        residuals.vlines(compared.index, 0, 100 * compared.misfit, "0.4", label="beyond noise")
        residuals.set(title="Residual of each bead", xlabel="bead", ylabel="difference from the average (%)")
        residuals.set(xlim=(-1, len(self.beads)), ylim=(0, max(5, 140 * compared.residual.max())))
        residuals.xaxis.set_major_locator(MaxNLocator(integer=True))

        fitted.axline((0, 0), slope=1, color="0.4", linewidth=0.8)
        fitted.plot(slices.stage_z, slices.z, ".", color=_GOOD, markersize=3)
        fitted.set(title="Fitted against true z", ylabel="fitted z (nm)")
        miss = slices.z - slices.stage_z
        bound = max(2 * miss[slices.stage_z.between(low, high)].abs().quantile(0.95), 10)
        misses.axhline(0, color="0.4", linewidth=0.8)
        misses.plot(slices.stage_z, miss, ".", color=_GOOD, markersize=3)
        misses.set(title=f"Usable from {low:.0f} to {high:.0f} nm", ylabel="fitted - true z (nm)", ylim=(-bound, bound))
        for axes in (widths, fitted, misses):
            axes.axvspan(low, high, color="0.93", zorder=0)
            axes.set_xlabel("z of the stage (nm)")
        widths.legend(frameon=False)
        residuals.legend(frameon=False)
        return figure
