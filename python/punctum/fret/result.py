"""What `analyze` found, as tables and as words."""

from dataclasses import asdict, dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from punctum._core.kinetics import MAX_STATES
from punctum.errors import Argument, InputError, Message
from punctum.fret.corrections import Measured
from punctum.fret.overlay import Overlay
from punctum.fret.signals import Corrections, Signals
from punctum.fret.switching import Switching, fit_switching
from punctum.io.movies.channels import Channel
from punctum.kinetics.extraction import long_table
from punctum.support import checks
from punctum.support.types import Floats, Mask

BY_HAND = "by hand"


@dataclass(frozen=True, eq=False)
class FretAnalysis:
    """With alternating lasers, a frame here is a pair of the movie's."""

    molecules: pd.DataFrame = field(repr=False)
    """A row a molecule: x and y in the donor's channel and first frame, efficiency, selected, the reason if not..."""
    efficiency: Floats = field(repr=False)
    """(molecules, frames), with NaN unless both dyes are lit."""
    signals: Signals = field(repr=False)
    corrections: Corrections
    """Those that were applied."""
    measured: dict[str, Measured] = field(repr=False)
    """What the molecules showed of each correction, whether or not it was applied."""
    given: frozenset[str] = field(repr=False)
    drift: Floats = field(repr=False)
    """(frames, 2), in nm since the first frame."""
    overlay: Overlay = field(repr=False)
    layout: tuple[Channel, Channel] = field(repr=False)
    """Where the donor's channel and the acceptor's are in the movie."""
    pixel_size: float
    frame_time: float | None
    """In seconds, from one efficiency to the next."""
    doubts: list[Message] = field(repr=False)

    @property
    def gamma(self) -> float:
        return self.corrections.gamma

    @property
    def leakage(self) -> float:
        return self.corrections.leakage

    @property
    def direct(self) -> float:
        return self.corrections.direct

    @property
    def is_alternating(self) -> bool:
        return self.signals.acceptor_direct is not None

    @property
    def selected(self) -> Mask:
        return np.asarray(self.molecules["selected"], bool)

    @property
    def stoichiometry(self) -> Floats | None:
        """Like `efficiency`, if the lasers alternate."""
        if self.signals.acceptor_direct is None:
            return None
        total = np.where(np.isnan(self.efficiency), np.nan, self.signals.total(self.corrections))
        return np.asarray(total / (total + self.signals.acceptor_direct))

    def with_selection(self, selected: ArrayLike) -> "FretAnalysis":
        """The same with another choice of molecules, as True or False for each."""
        chosen = np.asarray(selected)
        if chosen.dtype != bool or chosen.shape != self.selected.shape:
            raise InputError(
                Argument("selected"), f" must be True or False for each of {len(self.molecules)} molecules"
            )
        reason = self.molecules["reason"].mask(self.selected & ~chosen, BY_HAND).mask(chosen, "")
        return replace(self, molecules=self.molecules.assign(selected=chosen, reason=reason))

    def switching(self, states: int | None = None) -> Switching | None:
        """The hidden Markov model of the selected molecules that switch, if any does.

        Without a frame time, its rates are per frame.
        """
        if states is not None:
            checks.whole("states", states, 1, MAX_STATES)
        frame_time = self.frame_time or 1
        exposure = frame_time / 2 if self.is_alternating else None
        return fit_switching(self.efficiency, self.selected, frame_time, exposure, states)

    def traces(self) -> pd.DataFrame:
        """A row for each frame of each selected molecule, with the photons as they were measured."""
        columns = {
            "efficiency": self.efficiency,
            "stoichiometry": self.stoichiometry,
            "DD": self.signals.donor,
            "DA": self.signals.acceptor,
            "AA": self.signals.acceptor_direct,
        }
        chosen = {name: values[self.selected] for name, values in columns.items() if values is not None}
        table = long_table(chosen, self.frame_time)
        return table.assign(molecule=np.flatnonzero(self.selected)[table["molecule"]])

    def places_in_movie(self, frame: int) -> Floats:
        """Where the spots are in the whole image, as (donor and acceptor, molecules, x and y) in nm."""
        places = self.molecules[["x", "y"]].to_numpy() + self.drift[frame]
        both = []
        for channel, own in zip(self.layout, (places, self.overlay.to_acceptor(places)), strict=True):
            if channel.region:
                corner, size = self.pixel_size * np.reshape(channel.region, (2, 2))
                own = corner + np.where([axis in channel.mirror for axis in "xy"], size - own, own)
            both.append(own)
        return np.stack(both)

    def facts(self) -> dict[str, str]:
        """The outcome in words, by subject."""
        rejected = self.molecules["reason"][~self.selected].value_counts()
        facts = {
            "Molecules": f"{self.selected.sum():,} selected of {len(self.molecules):,}",
            "Rejected": ", ".join(f"{count:,} {reason}" for reason, count in rejected.items()) or "none",
            "Map": str(self.overlay),
            "Drift": f"up to {np.hypot(*self.drift.T).max():.0f} nm",
        }
        for name, value in asdict(self.corrections).items():
            if self.is_alternating or name != "direct":
                facts[name.capitalize()] = self._describe(name, value)
        return facts

    def _describe(self, name: str, value: float) -> str:
        own = self.measured.get(name)
        shown = f"{own.value:z.3f} +- {own.error:.3f}, from {own.molecules} molecules" if own else ""
        if own and self.is_alternating and name not in self.given:
            return shown
        origin = f"{value:g}, as given" if name in self.given else "not corrected"
        return f"{origin}; the movie suggests {shown}" if own else origin

    def __str__(self) -> str:
        return "\n".join(f"{subject + ':':<11}{fact}" for subject, fact in self.facts().items())
