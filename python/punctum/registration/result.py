"""A map between two channels: what it is worth, its use on tables, and its file."""

import json
import os
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial import ConvexHull

from punctum.errors import InputError
from punctum.io.output import whole_file
from punctum.io.sizes import read_description
from punctum.registration.models import DEGREES, FEWEST_PAIRS, Polynomial, fit_map, left_out, simplest
from punctum.support import checks
from punctum.support.types import Floats
from punctum.tables.points import Points

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMAT, VERSION = "punctum-map", 1

_PAIRS = [axis + ending for ending in ("", "_reference", "_miss") for axis in "xy"]
_FURTHEST = 1e30  # nm; squares of more would overflow


@dataclass(frozen=True, eq=False)
class Registration:
    """The result of `register`.

    Attributes
    ----------
    model : {"shift", "affine", "quadratic", "cubic"}
    errors : dict
        For each model that was tried, the median distance in nm by which it missed beads that were left out.
    pairs : DataFrame
        A row for each bead that shows in both: x and y, x_reference and y_reference, and x_miss and y_miss when it
        was left out.
    z_shift : float
        Added to z, in nm. It is 0 unless the beads had a z in both channels.
    channels : (moving, reference)
        Their names, or None where the beads' table had none.
    """

    model: str
    errors: dict[str, float]
    pairs: pd.DataFrame
    polynomial: Polynomial
    z_shift: float = 0.0
    channels: tuple[Any, Any] = (None, None)

    @classmethod
    def fit(
        cls, moving: Floats, reference: Floats, model: str | None, z_shift: float, channels: tuple[Any, Any]
    ) -> "Registration":
        """From paired positions."""
        if model is not None and len(moving) < FEWEST_PAIRS[model]:
            raise InputError(f"model={model!r} needs {FEWEST_PAIRS[model]} paired beads, and there are {len(moving)}")
        misses = {name: left_out(moving, reference, name) for name in DEGREES if len(moving) >= FEWEST_PAIRS[name]}
        model = model or simplest(misses)
        pairs = pd.DataFrame(np.hstack([moving, reference, misses[model]]), columns=_PAIRS)
        errors = {name: float(np.median(np.hypot(*miss.T))) for name, miss in misses.items()}
        return cls(model, errors, pairs, fit_map(moving, reference, model), z_shift, channels)

    @property
    def error(self) -> float:
        """The median distance in nm by which the map missed beads that were left out of its fit."""
        return self.errors[self.model]

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(self.polynomial.linear) < 0)

    def inverse(self) -> "Registration":
        """The map from the reference to the moving channel, fitted to the same beads."""
        there, here = self._places("_reference"), self._places("")
        return self.fit(there, here, self.model, -self.z_shift, self.channels[::-1])

    def extrapolates(self, table: pd.DataFrame) -> NDArray[np.bool_]:
        """For each row of the moving channel, whether it lies outside the beads' outline, where `error` fails."""
        x, y = Points(table).positions[:2]
        outside = np.zeros(len(table), bool)
        for across, down, offset in self._outline().equations:
            outside |= across * x + down * y + offset > 1e-3
        return outside

    def apply(self, table: pd.DataFrame, channel: Any = None) -> pd.DataFrame:
        """The table in the reference's frame. Errors turn and scale with the map, and do not include its own.

        In a table of several channels only one moves: `channel`, or by default the one that the map was made for.
        ``attrs["registration"]`` records each map, and for how many rows it extrapolated.
        """
        points = Points(table)
        rows, name = self._rows_to_move(points, channel)
        record = {"channel": name, "model": self.model, "error": self.error, "beads": len(self.pairs)}
        record["coefficients"] = self.polynomial.coefficients.tolist()
        earlier = table.attrs.get("registration", [])
        if any(record.items() <= done.items() for done in earlier):
            raise InputError("this map has been applied to the table already")
        moved = dict(zip("xy", self.polynomial(np.column_stack(points.positions[:2])[rows]).T, strict=True))
        if self.z_shift and "z" in points.axes:
            moved["z"] = points.column("z")[rows] + self.z_shift
        for names in (("x_error", "y_error"), ("sigma_x", "sigma_y")):
            if set(names) <= set(table.columns):
                squares = np.column_stack([points.column(column)[rows] ** 2 for column in names])
                turned = squares @ self.polynomial.linear**2  # NaN in both if either is
                moved |= dict(zip(names, np.sqrt(np.where(np.isnan(turned), squares, turned)).T, strict=True))
        result = table.copy()
        for column, values in moved.items():
            whole = points.column(column).astype(np.float32 if table.dtypes[column] == np.float32 else np.float64)
            whole[rows] = values
            result[column] = whole
        record["extrapolated"] = int(np.count_nonzero(self.extrapolates(table)[rows]))
        result.attrs = deepcopy(table.attrs | {"registration": [*earlier, record]})
        return result

    def _rows_to_move(self, points: Points, channel: Any) -> tuple[NDArray[np.bool_], Any]:
        codes, names = points.channels
        if channel is None and len(names) < 2:
            if names and names[0] is not None and names[0] == self.channels[1] != self.channels[0]:
                raise InputError(f"the table holds only channel {names[0]}, which is the map's reference")
            return np.ones(len(codes), bool), next(iter(names), None)
        moved = [str(done["channel"]) for done in points.table.attrs.get("registration", [])]
        if channel is None and str(self.channels[1]) in moved:
            raise InputError(
                f"channel {self.channels[1]}, this map's reference, has itself been moved; "
                "say which to move, with channel="
            )
        index = points.channel_index(self.channels[0] if channel is None else channel)
        return codes == index, names[index]

    def plot(self, ax: "Axes") -> None:
        """Each bead's miss when it was left out, as an arrow. The map extrapolates in the grey part."""
        places, misses = self._places("") / 1000, self._places("_miss")
        ax.set_facecolor("0.88")
        ax.fill(*places[self._outline().vertices].T, color="white")
        length = float(f"{max(2 * self.error, 0.1):.1g}")
        scale = 25 * length / np.ptp(places, axis=0).max()
        ax.plot(*places.T, ".", color="#0072b2", markersize=2)
        arrows = ax.quiver(*places.T, *misses.T, angles="xy", scale_units="xy", scale=scale, color="#0072b2")
        ax.quiverkey(arrows, 0.95, 1.03, length, f"{length:g} nm", labelpos="W")
        ax.set(xlabel="x (µm)", ylabel="y (µm)", aspect="equal")
        ax.set_title("Grey: extrapolated", loc="left", fontsize="medium")
        ax.invert_yaxis()

    def plot_errors(self, ax: "Axes") -> None:
        """The distribution of the misses."""
        ax.ecdf(np.hypot(*self._places("_miss").T), color="#0072b2")
        ax.set(xlabel="Miss of a bead left out (nm)", ylabel="Share of beads", xlim=(0, None))
        ax.set_title(f"{self.model}: median {self.error:.1f} nm", loc="left", fontsize="medium")

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the map and its beads as JSON, for `load_map`."""
        record = {"format": FORMAT, "version": VERSION, **vars(self), "pairs": self.pairs.to_dict("list")}
        record["polynomial"] = {name: value.tolist() for name, value in vars(self.polynomial).items()}
        with whole_file(path, overwrite) as partial:
            partial.write_text(json.dumps(record, indent=1), "utf-8")

    def __str__(self) -> str:
        places = self._places("")
        (left, top), (right, bottom) = places.min(axis=0) / 1000, places.max(axis=0) / 1000
        x, y = np.median(self._places("_reference") - places, axis=0)
        moves = "mirrors the channel" if self.mirrored else f"moves them by about {x:z.0f}, {y:z.0f} nm"
        others = ", ".join(f"{name} {error:.1f}" for name, error in self.errors.items() if name != self.model)
        return (
            f"Paired {len(places):,} beads; the {self.model} map {moves}"
            f"{f', and adds {self.z_shift:.0f} nm to z' if self.z_shift else ''}\n"
            f"Median error on beads left out: {self.error:.1f} nm ({others})\n"
            f"It extrapolates outside the beads' outline, which covers {self._outline().volume / 1e6:,.0f} µm² "
            f"within x = {left:.1f} to {right:.1f} and y = {top:.1f} to {bottom:.1f} µm"
        )

    def _places(self, ending: str) -> Floats:
        return np.asarray(self.pairs[["x" + ending, "y" + ending]], np.float64)

    def _outline(self) -> ConvexHull:
        return ConvexHull(self._places(""))


def load_map(path: str | os.PathLike[str]) -> Registration:
    """Read what `Registration.save` or ``punctum register`` wrote."""
    try:
        record = json.loads(read_description(Path(path)))
        checks.choice("format", record["format"], [FORMAT])
        if (version := record["version"]) <= VERSION:
            parts = {name: checks.numbers(name, value) for name, value in record["polynomial"].items()}
            model = checks.choice("model", record["model"], record["errors"])
            errors = {checks.choice("model", name, DEGREES): float(error) for name, error in record["errors"].items()}
            pairs = pd.DataFrame({name: checks.numbers(name, record["pairs"][name]) for name in _PAIRS})
            moving, reference = record["channels"]
            z_shift = checks.number("z_shift", record["z_shift"])
            found = Registration(model, errors, pairs, Polynomial(**parts), z_shift, (moving, reference))
            if max(np.abs(part).max() for part in (*parts.values(), pairs.to_numpy())) > _FURTHEST:
                raise ValueError
            found._outline()  # fails unless the beads span an area
            return found
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RuntimeError):
        raise InputError(f"{path} is not a map from punctum register, or is damaged") from None
    raise InputError(f"{path} has format version {version}, and this punctum reads up to {VERSION}; upgrade punctum")
