"""Pictures by which the sites that were found can be judged."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from punctum.sites.finding import describe_sites
from punctum.support.types import Floats
from punctum.tables.points import Points, typical

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_CLOSE_UPS = 3
_LEAST_SIDE = 150.0  # nm, which holds an origami or a pore
_ERRORS_A_SIDE = 40  # so that a close-up holds several sites even if the precision is poor
_MOST_DOTS = 20_000  # more would neither show nor draw quickly
_MOST_TITLES = 3
_BINS = 40


def site_figure(labelled: pd.DataFrame, sites: pd.DataFrame) -> "Figure":
    """The two results of `find_sites`: some places close up, a map, the sites' spacing and their blinks."""
    from matplotlib.figure import Figure

    figure = Figure((11, 7.2), layout="constrained")
    figure.suptitle("\n".join(describe_sites(sites)[:_MOST_TITLES]), parse_math=False)
    close_ups, (overview, spacing, blinks) = figure.subplots(2, _CLOSE_UPS)
    side = _close_up_side(labelled)
    centres = _places_to_show(sites if len(sites) else labelled, side)
    overview.plot(*_thinned(sites)[["x", "y"]].to_numpy(float).T, ".", color="0.2", markersize=1.5)
    for ax, letter, centre in zip(close_ups, "ABC", centres, strict=False):
        plot_sites(labelled, sites, ax, centre=centre, side=side)
        ax.set_title(letter, loc="left")
        overview.annotate(letter, centre, color="C3", weight="bold", xytext=(3, 3), textcoords="offset points")
    overview.set(xlabel="x (nm)", ylabel="y (nm)", aspect="equal", adjustable="datalim")
    overview.invert_yaxis()
    _plot_spacing(sites, spacing)
    _plot_blinks(sites, blinks)
    return figure


def plot_sites(
    labelled: pd.DataFrame,
    sites: pd.DataFrame,
    ax: "Axes",
    *,
    centre: Floats | tuple[float, float],
    side: float = _LEAST_SIDE,
) -> None:
    """A square of `side` nm. Each site is a cross, with its rows in a hue of their own; rows of no site are grey."""
    x, y = centre

    def inside(table: pd.DataFrame) -> pd.DataFrame:
        return table[((table["x"] - x).abs() < side / 2) & ((table["y"] - y).abs() < side / 2)]

    rows = _thinned(inside(labelled))
    shown = inside(sites)
    colours = [f"C{hue}" if site >= 0 else "0.7" for site, hue in zip(rows["site"], _hue(rows["site"]), strict=True)]
    ax.scatter(rows["x"], rows["y"], s=4, c=colours or None, linewidths=0)
    ax.plot(shown["x"], shown["y"], "+", color="black", markersize=7)
    ax.set(xlim=(x - side / 2, x + side / 2), ylim=(y + side / 2, y - side / 2), xlabel="x (nm)", ylabel="y (nm)")
    ax.set_aspect("equal")


def _hue(site: pd.Series) -> pd.Series:
    """A place in Matplotlib's cycle of ten colours, but never that of its grey."""
    return (site % 9 + 8) % 10


def _thinned(table: pd.DataFrame) -> pd.DataFrame:
    return table.iloc[:: len(table) // _MOST_DOTS + 1]


def _close_up_side(labelled: pd.DataFrame) -> float:
    error = Points(labelled).error("x")
    return _LEAST_SIDE if error is None else max(_LEAST_SIDE, _ERRORS_A_SIDE * typical(error))


def _places_to_show(table: pd.DataFrame, side: float) -> list[Floats]:
    """The middles of the groups around some rows, which are taken evenly and not for their looks."""
    places = table[["x", "y"]].to_numpy(float)
    places = places[np.isfinite(places).all(axis=1)]
    if not len(places):
        return []
    chosen = places[(2 * np.arange(_CLOSE_UPS) + 1) * len(places) // (2 * _CLOSE_UPS)]
    groups = [places[np.abs(places - place).max(axis=1) < 0.75 * side] for place in chosen]
    return [group.mean(axis=0) for group in groups]


def _plot_spacing(sites: pd.DataFrame, ax: "Axes") -> None:
    """Sites of all channels count, since RESI measures the distances between rounds."""
    ax.set(xlabel="Distance to the nearest site (nm)", ylabel="Sites")
    if len(sites) < 2:
        return
    has_depth = "z" in sites and sites["z"].notna().all()
    places = sites[["x", "y", "z"] if has_depth else ["x", "y"]].to_numpy(float)
    distance = KDTree(places).query(places, [2])[0].ravel()
    ax.hist(distance, _BINS, range=(0, 2 * np.quantile(distance, 0.75)), color="0.4")


def _plot_blinks(sites: pd.DataFrame, ax: "Axes") -> None:
    ax.set(xlabel="Blinks of a site", ylabel="Sites")
    if len(sites):
        most = int(np.quantile(sites["blinks"], 0.995)) + 1
        width = most // _BINS + 1
        ax.hist(sites["blinks"], np.arange(0.5, most + width + 1, width).tolist(), color="0.4")
