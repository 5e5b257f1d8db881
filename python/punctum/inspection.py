"""A close look at what a run makes of one frame, and of one spot in it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from punctum.camera import Camera
from punctum.channels.runs import ChannelRuns
from punctum.fit_figures import model_image
from punctum.fitting.stack import fit_stack
from punctum.localization import Run, to_table
from punctum.psf import Psf
from punctum.simulation import expected_image


def frame_table(run: Run | ChannelRuns, frame: int) -> pd.DataFrame:
    """The rows that the run will give for this frame, in all its channels."""
    chunks = [each.rows(each.source.stored[max(frame, 0) : max(frame + 1, 0)], frame) for each in run.runs]
    return to_table(chunks, {"camera": run.runs[0].camera.describe()})


@dataclass(frozen=True)
class Spot:
    """A box of pixels from a movie. Positions given to it and returned by it are the table's, not the box's.

    Attributes
    ----------
    counts : ndarray
        As the sensor recorded them, even if the channel is mirrored.
    camera, psf
        The run's.
    row : Series or None
        The localization at its centre, if there is one.
    emitters : DataFrame
        All the localizations whose light may reach it.
    """

    counts: NDArray[Any]
    camera: Camera
    psf: Psf
    row: "pd.Series[Any] | None"
    emitters: pd.DataFrame
    corner: dict[str, tuple[float, int]]
    """For x and y: where the box starts in the table's coordinates, and in which direction it runs."""
    knows_photons: bool

    @property
    def centre(self) -> dict[str, float]:
        """Of the box."""
        halves = dict(zip("yx", np.multiply(self.counts.shape, self.camera.pixel_size / 2), strict=True))
        return {axis: start + direction * halves[axis] for axis, (start, direction) in self.corner.items()}

    def in_box(self, values: Any) -> Any:
        """A copy of a row, table or dict, with its positions counted from the box's corner."""
        moved = values.copy()
        for name in set(_POSITIONS) & set(values.keys()):
            start, direction = self.corner[name[0]]
            moved[name] = (values[name] - start) * direction
        return moved

    def model(self) -> NDArray[np.float64]:
        """The mean photons in each pixel by the table: the spot, its neighbours and its background."""
        assert self.row is not None
        emitters, shape = self.in_box(self.emitters), self.counts.shape
        if not self.knows_photons:
            emitters["photons"] = emitters["counts"] * np.median(self.camera.photons_per_count)
        names = [name for name in ("x", "y", "photons", *self.psf.own_names) if name in emitters]
        light = expected_image(self.psf, self.camera, shape, **{name: emitters[name] for name in names}).sum(axis=0)
        if self.knows_photons:
            return np.asarray(light + self.row["background"])
        return np.asarray(light + np.nanmean(self.camera.to_photons(self.counts) - light))  # the table has none

    def refit(
        self, psf: Psf, *, initial: dict[str, float] | None = None, **settings: Any
    ) -> tuple["pd.Series[Any]", NDArray[np.float64]]:
        """Fits the box alone, with the settings of `fit_stack`. Returns the row and its model."""
        # Without a start, the fit would take the brightest spot in the box, which may be a neighbour.
        place = {} if self.row is None or settings.get("pair") else {axis: float(self.row[axis]) for axis in "xy"}
        table = fit_stack(self.counts, psf, self.camera, initial=self.in_box(place | (initial or {})), **settings)
        row = table.iloc[0].drop("frame")
        model = model_image(row, psf, self.camera, self.counts.shape)
        for name in set(_POSITIONS) & set(row.index):
            start, direction = self.corner[name[0]]
            row[name] = start + direction * float(row[name])
        if not self.knows_photons:
            per_photon = 1 / np.median(self.camera.photons_per_count)
            row["counts"], row["counts_error"] = row["photons"] * per_photon, row["photons_error"] * per_photon
            row[["photons", "photons_error", "background", "background_error"]] = np.nan
        return row, model


_POSITIONS = ("x", "y", "x1", "y1", "x2", "y2")


def spot_at(run: Run | ChannelRuns, frame: int, x: float, y: float, box: int | None = None) -> Spot | None:
    """The localization nearest to a place, in any channel. If none is near, the box there; None outside the movie."""
    mirrors = [channel.mirror for channel in run.channels] if isinstance(run, ChannelRuns) else [""]
    found = []
    for each, mirror in zip(run.runs, mirrors, strict=True):
        rows, columns = each.source.frame_shape
        pixel = each.camera.pixel_size
        if 0 <= frame < each.source.stored.shape[0] and 0 <= x < columns * pixel and 0 <= y < rows * pixel:
            table = pd.DataFrame(each.rows(each.source.stored[frame : frame + 1], frame))
            distances = np.hypot(table["x"] - x, table["y"] - y).to_numpy() / pixel
            found.append((distances.min(initial=np.inf), distances, table, each, mirror))
    if not found:
        return None
    nearest, distances, table, each, mirror = min(found, key=lambda candidate: candidate[0])
    reach, pixel = each.localizer.search.reach, each.camera.pixel_size
    row = table.iloc[int(distances.argmin())] if nearest <= reach else None
    centre = {"x": x, "y": y} if row is None else {"x": row["x"], "y": row["y"]}
    side = box or 2 * reach + 1
    window, corner = {}, {}
    for axis, length in zip("yx", each.source.frame_shape, strict=True):
        place = length - centre[axis] / pixel if axis in mirror else centre[axis] / pixel
        start = int(np.clip(np.floor(place - (side - 1) / 2), 0, max(length - side, 0)))
        window[axis] = slice(start, start + side)
        corner[axis] = ((length - start) * pixel, -1) if axis in mirror else (start * pixel, 1)
    counts = each.source.read(frame, frame + 1)[0, window["y"], window["x"]].copy()
    camera = each.camera.crop(window["x"].start, window["y"].start, *counts.shape[::-1])
    near = np.maximum(abs(table["x"] - centre["x"]), abs(table["y"] - centre["y"])) < (side / 2 + reach) * pixel
    return Spot(counts, camera, each.psf, row, table[near], corner, each.survey.camera.knows_photons)
