"""A close look at what a run makes of one frame, and of one spot in it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from punctum.fit_figures import model_image
from punctum.fitting.stack import fit_stack
from punctum.imaging.camera import Camera
from punctum.localization.blocks import to_table
from punctum.localization.job import Job
from punctum.localization.run import Run
from punctum.psf import Psf
from punctum.simulation import expected_image

_POSITIONS = ("x", "y", "x1", "y1", "x2", "y2")


def frame_table(job: Job, frame: int) -> pd.DataFrame:
    """The rows that the job will give for this frame, in all its channels."""
    return to_table([run.rows_of(frame) for run in job.runs], {"camera": job.runs[0].record()["camera"]})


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
        """The middle of the box, in the table's coordinates."""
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


def spot_at(job: Job, frame: int, x: float, y: float, box: int | None = None) -> Spot | None:
    """The localization nearest to a place, in any channel. If none is near, the box there; None outside the movie."""
    candidates = []
    for run in job.runs:
        height, width = np.multiply(run.source.frame_shape, run.camera.pixel_size)
        if 0 <= frame < run.source.stored.shape[0] and 0 <= x < width and 0 <= y < height:
            table = pd.DataFrame(run.rows_of(frame))
            distances = np.hypot(table["x"] - x, table["y"] - y).to_numpy() / run.camera.pixel_size
            candidates.append((run, table, distances))
    if not candidates:
        return None
    run, table, distances = min(candidates, key=lambda candidate: candidate[2].min(initial=np.inf))
    reach = run.localizer.search.reach
    row = table.iloc[int(distances.argmin())] if distances.min(initial=np.inf) <= reach else None
    centre = {"x": x, "y": y} if row is None else {"x": row["x"], "y": row["y"]}
    side = box or 2 * reach + 1

    window, corner = _box_around(run, centre, side)
    counts = run.source.read(frame, frame + 1)[0, window["y"], window["x"]].copy()
    distance = np.maximum(abs(table["x"] - centre["x"]), abs(table["y"] - centre["y"]))
    return Spot(
        counts=counts,
        camera=run.camera.crop(window["x"].start, window["y"].start, counts.shape[1], counts.shape[0]),
        psf=run.psf,
        row=row,
        emitters=table[distance < (side / 2 + reach) * run.camera.pixel_size],
        corner=corner,
        knows_photons=run.survey.camera.knows_photons,
    )


def _box_around(run: Run, centre: dict[str, float], side: int) -> tuple[dict[str, slice], dict[str, tuple[float, int]]]:
    """For each axis, the pixels of the sensor, and the `corner` of a `Spot`."""
    pixel_size = run.camera.pixel_size
    window = {}
    corner = {}
    for axis, length in zip("yx", run.source.frame_shape, strict=True):
        is_mirrored = axis in run.channel.mirror
        place = length - centre[axis] / pixel_size if is_mirrored else centre[axis] / pixel_size
        start = int(np.clip(np.floor(place - (side - 1) / 2), 0, max(length - side, 0)))
        window[axis] = slice(start, start + side)
        corner[axis] = ((length - start) * pixel_size, -1) if is_mirrored else (start * pixel_size, 1)
    return window, corner
