"""What `fit_rings` gives, as numbers, words and a figure."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import binom

from punctum.particles.figures import draw_views, panels
from punctum.tables.points import Points

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Rings:
    """The result of `fit_rings`. Lengths are in nm, and errors are standard errors.

    Attributes
    ----------
    radius, radius_error : float
    separation, separation_error : float
        Between the two rings along their axis. NaN in 2D, and if z shows only one ring.
    labelling, labelling_error : float
        The share of the copies that were detected at all. NaN if no corners show.
    table : DataFrame
        A row for each pick: its ``blinks``, the centre, in 3D the ``tilt`` from z in degrees, its own ``radius`` and
        ``separation``, and the expected number of ``corners`` with a blink. A pick that is no ring has none.
    blinks : DataFrame
        Each blink in the frame of its ring, turned so that a corner lies along x.
    """

    radius: float
    radius_error: float
    separation: float
    separation_error: float
    labelling: float
    labelling_error: float
    corners: int
    copies: int
    table: pd.DataFrame = field(repr=False)
    blinks: pd.DataFrame = field(repr=False)

    def __str__(self) -> str:
        lines = [
            f"{self.table['x'].count():,} of {len(self.table):,} picks are rings.",
            f"Radius: {self.radius:.2f} ± {self.radius_error:.2f} nm",
        ]
        if np.isfinite(self.separation):
            lines.append(f"Separation: {self.separation:.2f} ± {self.separation_error:.2f} nm")
        if np.isfinite(self.labelling):
            copies = f"of {self.copies} copies in each of {self.corners} corners"
            lines.append(f"Labelling: {self.labelling:.3f} ± {self.labelling_error:.3f}, {copies}")
        return "\n".join(lines)

    def figure(self) -> "Figure":
        """All rings on each other, their profiles, and how many corners each has."""
        return _figure_of(self)


def _figure_of(rings: Rings) -> "Figure":
    blinks = Points(rings.blinks)
    views = ["xy", "xz"] if "z" in rings.blinks else ["xy"]
    has_corners = "corners" in rings.table
    figure, axes = panels(len(views) + 1 + has_corners)
    draw_views(axes, blinks, views)
    profile = axes[len(views)]
    profile.hist(np.hypot(*blinks.positions[:2]), bins=60, range=(0, 2 * rings.radius), color="0.6")
    profile.axvline(rings.radius, color="C3")
    profile.set(xlabel="Distance from the axis (nm)", ylabel="Blinks")
    profile.set_title(f"radius {rings.radius:.2f} ± {rings.radius_error:.2f} nm")
    if np.isfinite(rings.separation):
        axes[1].set_title(f"separation {rings.separation:.2f} ± {rings.separation_error:.2f} nm")
    if has_corners:
        _draw_corners(axes[-1], rings)
    return figure


def _draw_corners(ax: "Axes", rings: Rings) -> None:
    occupied = rings.table["corners"].dropna()
    counts = np.arange(rings.corners + 1)
    empty = (1 - rings.labelling) ** rings.copies
    expected = len(occupied) * binom(rings.corners, counts) * (1 - empty) ** counts * empty ** (rings.corners - counts)
    ax.bar(counts, np.bincount(np.rint(occupied).astype(np.intp), minlength=len(counts)), color="0.6", label="found")
    ax.plot(counts, expected, "o", color="C3", label="expected")
    ax.set(xlabel="Corners with a blink", ylabel="Rings")
    ax.set_title(f"labelling {rings.labelling:.3f} ± {rings.labelling_error:.3f}")
    ax.legend(frameon=False)
