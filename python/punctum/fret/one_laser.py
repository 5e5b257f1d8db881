"""What only the traces can show without alternating lasers: frames under the other laser, and swapped channels."""

import numpy as np

from punctum.errors import Argument, InputError
from punctum.fret.bleaching import LEAST_EFFICIENCY, find_dyes, quantile_where
from punctum.fret.corrections import measure_corrections
from punctum.fret.selection import FEWEST_FRAMES
from punctum.fret.signals import Corrections, Signals, widened

_FEWEST_MOLECULES = 5  # fewer may well share a very high efficiency
_LIT = 0.25  # of the typical molecule's peak, which allows for a weaker second laser
_NO_DONORS = 0.2  # of the donors' usual share of the light; molecules without an acceptor alone keep it higher
_RARE = 0.03  # of a trace's frames, which allows for spikes
_OUTNUMBERS = 3  # a slow change to a very high efficiency looks the same, but hardly outnumbers bleaching


def without_acceptors_laser(signals: Signals) -> Signals:
    """NaN in the frames in which many acceptors shine and no donor does, and in those next to them.

    Many protocols begin or end a movie under the acceptor's laser, which would read as a state of efficiency 1.
    """
    total = np.nan_to_num(signals.total(Corrections()))
    if len(total) < _FEWEST_MOLECULES:
        return signals
    is_lit = total > max(_LIT * np.median(total.max(axis=1)), 0)
    donors, both = signals.donor.sum(axis=0, where=is_lit), total.sum(axis=0, where=is_lit)
    has_no_donors = donors * both.sum() < _NO_DONORS * both * donors.sum()
    is_other = widened(has_no_donors & (is_lit.sum(axis=0) >= _FEWEST_MOLECULES))
    return Signals(np.where(is_other, np.nan, signals.donor), np.where(is_other, np.nan, signals.acceptor), None)


def refuse_swapped_channels(signals: Signals) -> None:
    """Light moves for good from the acceptor's channel to the donor's, when the acceptor bleaches, and not back."""
    swapped_alone, swapped_bleached = _without_acceptor(Signals(signals.acceptor, signals.donor, None))
    if swapped_bleached < _FEWEST_MOLECULES:
        return
    alone, bleached = _without_acceptor(signals)
    if swapped_alone > alone and swapped_bleached >= _OUTNUMBERS * bleached:
        raise InputError(
            f"the light of {swapped_bleached} molecules moves for good to the second channel, and that of {bleached} "
            "to the first, so the donor's channel seems to be the second; name the channels donor and acceptor in ",
            Argument("split"),
            ", as in donor:region=X,Y,WIDTH,HEIGHT",
        )


def _without_acceptor(signals: Signals) -> tuple[int, int]:
    """How many molecules end without an acceptor, and how many of those are seen to lose it.

    A state of low efficiency that a molecule had visited before is no such end.
    """
    corrections = measure_corrections(signals, {})[0]
    donor, acceptor = find_dyes(signals, corrections)
    efficiency = signals.transferred(corrections) / donor.level[:, None]
    is_both_lit = donor.is_lit & acceptor.is_lit
    has_been_low = quantile_where(efficiency, is_both_lit, _RARE) < LEAST_EFFICIENCY
    is_alone = (acceptor.is_dark.sum(axis=1) >= FEWEST_FRAMES) & ~has_been_low
    return int(is_alone.sum()), int(np.sum(is_alone & (is_both_lit.sum(axis=1) >= FEWEST_FRAMES)))
