"""The figure of a diffusion fit."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from punctum.support.axes import panel, plain_logs
from punctum.support.types import Floats
from punctum.tracking.jumps import Jumps, runs_where
from punctum.tracking.mixture import Fit

COLOUR_MAP = "turbo"

_SLOWEST_SHOWN = 0.01  # µm²/s; the coefficient of a single track seldom resolves less
_FASTEST_QUANTILE = 0.99  # of the tracks' coefficients, at which the colours end
_LEAST_RANGE = 10  # of the colours, as a ratio
_MOST_SPOTS = 8000  # in the tracks that are drawn; more hide each other
_MOST_PIECES = 2000  # whose errors stand for all in the fitted curves
_BINS = 50
_CURVE_POINTS = 200
_SHOWN_QUANTILES = (0.002, 0.9998)  # of the jumps' lengths
_SHORTEST_SHOWN = 0.01  # nm
_NM_PER_MICROMETRE = 1000


def colour_range(coefficients: Floats) -> tuple[float, float]:
    """The coefficients at both ends of the logarithmic scale of colours."""
    return _SLOWEST_SHOWN, max(float(np.quantile(coefficients, _FASTEST_QUANTILE)), _LEAST_RANGE * _SLOWEST_SHOWN)


def draw_diffusion(jumps: Jumps, coefficients: Floats, fit: Fit, labels: Sequence[str]) -> Figure:
    """`coefficients` has an entry for each track with a jump, and `labels` one for each state."""
    figure = Figure(figsize=(11, 4.9))
    field = panel(figure, 0.7, 0.4, 3.9, 3.9)
    scale = panel(figure, 4.7, 0.4, 0.13, 3.9)
    lengths = panel(figure, 6.4, 0.4, 4.4, 3.9)
    lines = _draw_tracks(field, jumps, coefficients)
    figure.colorbar(lines, cax=scale, label="The track's own diffusion coefficient (µm²/s)", format="%g")
    _draw_lengths(lengths, fit, labels)
    plain_logs(lengths)
    return figure


def _draw_tracks(ax: Axes, jumps: Jumps, coefficients: Floats) -> LineCollection:
    """The slowest are drawn last, and each track has a dot, since a bound one is smaller than a line is wide."""
    first, last = runs_where(jumps.is_linked)
    shown = np.arange(0, len(first), -(-len(jumps.rows) // _MOST_SPOTS))
    shown = shown[np.argsort(-coefficients[shown])]
    places = np.column_stack(jumps.positions[:2]) / _NM_PER_MICROMETRE
    norm = LogNorm(*colour_range(coefficients), clip=True)
    values = np.maximum(coefficients[shown], _SLOWEST_SHOWN)
    paths = [places[first[track] : last[track] + 1] for track in shown]
    lines = LineCollection(paths, array=values, cmap=COLOUR_MAP, norm=norm, linewidths=0.6)
    ax.add_collection(lines)
    x, y = places[first[shown]].T
    ax.scatter(x, y, s=2, c=values, cmap=COLOUR_MAP, norm=norm, linewidths=0, zorder=3)
    title = f"{len(first):,} tracks" if len(shown) == len(first) else f"{len(shown):,} of {len(first):,} tracks"
    ax.set(xlabel="x (µm)", ylabel="y (µm)", title=title)
    ax.set_aspect("equal", adjustable="datalim")
    ax.invert_yaxis()
    return lines


def _draw_lengths(ax: Axes, fit: Fit, labels: Sequence[str]) -> None:
    jumps = fit.pieces.jumps
    lengths = np.hypot(*map(np.diff, jumps.positions[:2]))[jumps.is_direct]
    shortest, longest = np.maximum(np.quantile(lengths, _SHOWN_QUANTILES), _SHORTEST_SHOWN)
    edges = np.geomspace(shortest / 2, 2 * longest, _BINS + 1)
    ax.stairs(np.histogram(lengths, edges)[0], edges, fill=True, color="0.8", label="measured")

    grid = np.geomspace(edges[0], edges[-1], _CURVE_POINTS)
    curves = np.log(edges[1] / edges[0]) * _expected_lengths(fit, grid)
    if len(curves) > 1:
        ax.plot(grid, curves.sum(axis=0), color="black", linewidth=2.5, label="fit")
    for curve, label in zip(curves, labels, strict=True):
        ax.plot(grid, curve, linewidth=1.2, label=label)
    ax.set(xscale="log", xlim=(edges[0], edges[-1]), title=f"{len(lengths):,} jumps")
    ax.set(xlabel="Length of a jump in the plane (nm)", ylabel="Jumps")
    ax.legend(frameon=False, loc="upper left")


def _expected_lengths(fit: Fit, lengths: Floats) -> Floats:
    """Each state's jumps per unit of the logarithm of their length: Rayleigh's law, for the errors of its own jumps."""
    pieces, mixture = fit.pieces, fit.mixture
    sample = slice(None, None, len(pieces) // _MOST_PIECES + 1)
    curves = []
    for spread, component, count in zip(mixture.spreads, fit.components, fit.jump_counts, strict=False):
        variances = np.mean([pieces.jumps.variances(axis, spread, mixture.factors) for axis in (0, 1)], axis=0)
        squares = lengths**2 / variances[pieces.runs.first[sample], None]
        weights = component[sample] + np.finfo(float).tiny
        curves.append(count * np.average(squares * np.exp(-squares / 2), axis=0, weights=weights))
    return np.array(curves)
