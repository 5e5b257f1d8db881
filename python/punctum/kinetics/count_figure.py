"""Pictures of the numbers of sites in picks."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from punctum.kinetics.counting import describe_counts

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_BINS = 40
_MOST_BARS = 300  # more error bars would merge into a band


def count_figure(counts: pd.DataFrame) -> "Figure":
    """The result of `count_sites`: a histogram, and the picks in order with their errors."""
    from matplotlib.figure import Figure

    figure = Figure((10, 4.2), layout="constrained")
    figure.suptitle("\n".join(describe_counts(counts)))
    histogram, ranked = figure.subplots(1, 2)
    plot_counts(counts, histogram)
    ordered = counts.dropna(subset="sites").sort_values("sites", ignore_index=True)
    shown = ordered.iloc[:: len(ordered) // _MOST_BARS + 1]
    ranked.errorbar(shown.index + 1, shown["sites"], shown["sites_error"], fmt=".", color="0.2", ecolor="0.7")
    ranked.set(xlabel="Picks, in order of their counts", ylabel="Sites", ylim=(0, None))
    ranked.locator_params(axis="x", integer=True)
    return figure


def plot_counts(counts: pd.DataFrame, ax: "Axes") -> None:
    """A histogram of the result of `count_sites`, from 0."""
    sites = counts["sites"].dropna().to_numpy()
    ax.hist(sites, _BINS, range=(0, 1.2 * np.max(sites, initial=1)), color="0.4")
    ax.set(xlabel="Sites in a pick", ylabel="Picks")
