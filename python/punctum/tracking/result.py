"""The result of `diffusion`."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from punctum.errors import InputError
from punctum.support.checks import number
from punctum.support.types import Floats, Indices
from punctum.tracking.inputs import SQUARE_NM_PER_SQUARE_MICROMETRE
from punctum.tracking.jumps import Jumps, runs_where
from punctum.tracking.mixture import Fit
from punctum.tracking.pieces import PIECE
from punctum.tracking.residence import (
    Residence,
    find_visits,
    fit_residence,
    is_censored,
    state_probabilities,
    warn_if_broken,
)
from punctum.tracking.single import fit_runs

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BOUND = 0.2
"""A state counts as bound below this many µm²/s. Proteins on chromatin are usually found at 0.01 to 0.1."""


class NothingBound(InputError):
    """The tracks have no residence time."""


@dataclass(frozen=True, eq=False)
class Diffusion:
    """The result of `diffusion`. The arrays have an entry for each state, slowest first.

    Attributes
    ----------
    coefficients, coefficient_errors : ndarray
        In µm²/s.
    fractions, fraction_errors : ndarray
        The shares of the molecules at any moment.
    frame_time, exposure, depth, axes
        As they were used.
    """

    coefficients: Floats
    coefficient_errors: Floats
    fractions: Floats
    fraction_errors: Floats
    frame_time: float
    exposure: float
    depth: float | None
    axes: str
    _names: pd.Series = field(repr=False)  # of each spot's track
    _first_frame: int = field(repr=False)  # of the table, from which the spots' frames count
    _last_frame: int = field(repr=False)
    _jumps: Jumps = field(repr=False)  # of the tracks as the table names them
    _fit: Fit = field(repr=False)  # to the drawn tracks, if the table has any

    @property
    def jumps(self) -> int:
        """How many jumps were fitted. Those over gaps are not."""
        return round(float(self._fit.jump_counts.sum()))

    @property
    def states(self) -> pd.DataFrame:
        """A row for each state, with its share of the jumps beside that of the molecules."""
        return pd.DataFrame(
            {
                "coefficient": self.coefficients,
                "coefficient_error": self.coefficient_errors,
                "fraction": self.fractions,
                "fraction_error": self.fraction_errors,
                "jump_share": self._fit.jump_counts / self.jumps,
            }
        ).rename_axis("state")

    @property
    def error_scale(self) -> dict[str, float]:
        """The factor by which the stated errors in "xy" and in "z" were multiplied, if they proved wrong."""
        return self._fitted_errors(were_stated=True)

    @property
    def shared_error(self) -> dict[str, float]:
        """The error in nm that was fitted for all rows in "xy" and in "z", if the table states none."""
        return self._fitted_errors(were_stated=False)

    def _fitted_errors(self, were_stated: bool) -> dict[str, float]:
        mixture = self._fit.mixture
        return {
            ("xy", "z")[index]: float(np.sqrt(mixture.factors[index]))
            for index, is_stated in enumerate(self._jumps.is_stated)
            if mixture.is_free[index] and is_stated == were_stated
        }

    @cached_property
    def tracks(self) -> pd.DataFrame:
        """A row for each track with a jump: its own ``coefficient`` and its error, its mean place, and its ``state``.

        That is the likeliest state were the track in one throughout, and ``state_probability`` says how likely.
        """
        jumps, mixture = self._jumps, self._fit.mixture
        runs = runs_where(jumps.is_linked)
        spreads, errors = fit_runs(jumps, runs, mixture.factors)
        per_spread = 1 / (2 * self.frame_time * SQUARE_NM_PER_SQUARE_MICROMETRE)
        probabilities = state_probabilities(jumps, runs, mixture, np.maximum(self.fractions, np.finfo(float).tiny))
        counts = runs.last - runs.first + 1
        places = {
            axis: np.bincount(jumps.tracks, position)[jumps.tracks[runs.first]] / counts
            for axis, position in zip("xyz", jumps.positions, strict=False)
        }
        return self._table_of(runs.first, runs.last).assign(
            localizations=counts,
            **places,
            coefficient=per_spread * spreads,
            coefficient_error=per_spread * errors,
            state=probabilities.argmax(axis=0),
            state_probability=probabilities.max(axis=0),
        )

    def residence(self, bleaching_rate: float | None = None) -> Residence:
        """How long molecules stay in the slowest state, which must be bound.

        `bleaching_rate` is per second, as a molecule that never leaves shows it under the same light. Without it the
        time is that until a molecule leaves or bleaches.
        """
        bleaching_rate = 0.0 if bleaching_rate is None else number("bleaching_rate", bleaching_rate, least=0)
        if self.coefficients[0] > BOUND:
            raise NothingBound(f"no molecules are bound: the slowest diffuse at {self.coefficients[0]:.3g} µm²/s")
        jumps = self._jumps
        first, last = runs = find_visits(jumps, self._fit.mixture)
        steps = int((jumps.frames[last] - jumps.frames[first + PIECE]).sum()) // jumps.lag
        if not steps:
            raise NothingBound(f"no molecule stays bound for more than {PIECE + 1} frames")
        warn_if_broken(jumps, runs)
        visits = self._table_of(first, last).assign(
            duration=(jumps.frames[last] - jumps.frames[first] + jumps.lag) * self.frame_time,
            censored=is_censored(jumps, runs, self._last_frame),
        )
        return fit_residence(visits, steps, jumps.lag * self.frame_time, bleaching_rate)

    def _table_of(self, first: Indices, last: Indices) -> pd.DataFrame:
        frames = self._jumps.frames + self._first_frame
        return pd.DataFrame(
            {self._names.name: self._names.array.take(first), "frame": frames[first], "last_frame": frames[last]}
        )

    def figure(self) -> "Figure":
        """The tracks, coloured by their own coefficients, and the lengths of the jumps against the fit."""
        from punctum.tracking.plots import draw_diffusion

        states = zip(self.coefficients, self.fractions, strict=True)
        labels = [f"{coefficient:.3g} µm²/s: {fraction:.0%}" for coefficient, fraction in states]
        return draw_diffusion(self._jumps, self.tracks["coefficient"].to_numpy(), self._fit, labels)

    def __str__(self) -> str:
        lines = [f"Diffusion, from {self.jumps:,} jumps in {self.axes}, with frames of {self.frame_time:g} s:"]
        for state in self.states.itertuples():
            line = f"  {state.coefficient:.3g} ± {state.coefficient_error:.2g} µm²/s"
            if len(self.coefficients) > 1:
                line += f", for {state.fraction:.1%} ± {state.fraction_error:.1%} of the molecules"
            lines.append(line)
        for axes, scale in self.error_scale.items():
            proviso = "; a strobe or tight confinement looks the same" if scale > 1 else ""
            lines.append(f"The errors in {axes} proved {scale:.2f} times those stated{proviso}.")
        lines += [f"The error in {axes} was fitted as {own:.3g} nm." for axes, own in self.shared_error.items()]
        return "\n".join(lines)
