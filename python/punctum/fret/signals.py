"""Each molecule's photons under each laser and in each channel, and the factors that correct them."""

from dataclasses import dataclass

from punctum.support.types import Floats, Mask


@dataclass(frozen=True)
class Corrections:
    gamma: float = 1
    """The acceptor's quantum yield times detection efficiency, over the donor's."""
    leakage: float = 0
    """What the donor gives in the acceptor's channel, as a share of its own."""
    direct: float = 0
    """What the acceptor gives under the donor's laser, as a share of what it gives under its own."""


@dataclass(frozen=True, eq=False)
class Signals:
    """Photons, as (molecules, frames)."""

    donor: Floats
    acceptor: Floats
    """Under the donor's laser."""
    acceptor_direct: Floats | None
    """Under the acceptor's laser, if the lasers alternate."""

    def transferred(self, corrections: Corrections) -> Floats:
        """The acceptor's photons that FRET gave it."""
        directly = 0 if self.acceptor_direct is None else corrections.direct * self.acceptor_direct
        return self.acceptor - corrections.leakage * self.donor - directly

    def total(self, corrections: Corrections) -> Floats:
        """What the donor absorbed, in the acceptor's photons. It does not change with the efficiency."""
        return self.transferred(corrections) + corrections.gamma * self.donor


def widened(is_marked: Mask) -> Mask:
    """Also marks the frame before and the frame after each marked one. Frames run along the last axis."""
    wider = is_marked.copy()
    wider[..., 1:] |= is_marked[..., :-1]
    wider[..., :-1] |= is_marked[..., 1:]
    return wider
