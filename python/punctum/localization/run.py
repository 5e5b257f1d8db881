"""One movie's way from frames to rows."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from punctum import __version__, _checks, _core, _parameters
from punctum.camera import Camera
from punctum.fitting import STATUSES
from punctum.localization.camera_choice import MAX_SCALE_ERROR
from punctum.localization.localizer import Block, Columns, Localizer
from punctum.localization.search import FALSE_RATE, Search
from punctum.localization.source import Source
from punctum.localization.survey import survey
from punctum.psf import Gaussian, Psf

Progress = Callable[[int, int | None], None]
Span = tuple[int | None, int | None] | range | slice


class Run:
    """Measures what it is not given when it is made; `chunks` then yields the table in parts.

    The arguments are those of `localize`.

    Attributes
    ----------
    start, position : int
        The first frame of the run, and the first that it has not recorded yet.
    counts : ndarray
        Of the recorded fits with each status.
    """

    def __init__(
        self,
        movie: Any,
        camera: Camera | None = None,
        psf: Psf | None = None,
        threads: int | None = None,
        *,
        free: str | Iterable[str] | None = None,
        frames: Span | None = None,
        region: tuple[int, int, int, int] | None = None,
        false_rate: float = FALSE_RATE,
        box: int | None = None,
        overlap: bool = True,
        check_camera: bool = True,
        measure_on: Any = None,
        label: str = "",
    ) -> None:
        self.threads, self._label = _checks.thread_count(threads), label
        first_frames = _checks.whole("measure_on", measure_on, 1) if isinstance(measure_on, Real) else None
        self.source = source = Source(movie, first_frames)
        self.start, self._stop = _frame_range(frames, source.length)
        region = _pixel_region(region, source.frame_shape)
        names = () if free is None else (free,) if isinstance(free, str) else tuple(free)
        widths = tuple(name for name in dict.fromkeys(names) if name not in (*_parameters.BASIC, "z"))
        if not 0 < _checks.number("false_rate", false_rate) <= 0.01:
            raise ValueError(f"false_rate={false_rate:g} must be above 0 and at most 0.01 per pixel")
        if box is not None and _checks.whole("box", box, 5, 2 * _core.MAX_REACH + 1) % 2 == 0:
            raise ValueError(f"box={box} must be odd")
        given, sources = known_camera(camera, source)
        _parameters.check_optics(planned := Gaussian(given.pixel_size) if psf is None else psf, given)
        for name in names:
            _checks.choice("free", name, _parameters.BASIC + planned.own_names)
        Search(given, planned, source.frame_shape, widths).model  # noqa: B018  (raises before the long part)

        measured = source if measure_on is None or first_frames else Source(measure_on)
        if measured.frame_shape != source.frame_shape:
            raise ValueError(f"measure_on has frames of {measured.frame_shape}, and the movie of {source.frame_shape}")
        self._measured_on = None if measure_on is None else first_frames or measured.name or measured.sampled
        self.survey = seen = survey(measured, given, sources, psf, check_camera, self.threads, overlap)
        source.padded = measured.padded
        self._psf_source = "given" if psf else "measured" if seen.width else "assumed"
        psf, chosen = seen.psf, seen.camera.camera
        if "sigma" in names and self._psf_source != "given" and isinstance(psf, Gaussian):
            psf = Gaussian((psf.sigma_x + psf.sigma_y) / 2)
        # A measured offset may be a little high, and a background held at zero would then bias the fit.
        lowest = -0.9 * float(chosen.read_variance.min()) / chosen.excess if given.offset is None else 0
        search = Search(
            chosen,
            psf,
            source.frame_shape,
            widths,
            box,
            false_rate,
            None,
            seen.bad_pixels,
            lowest,
            seen.singles if overlap else None,
        )
        self.localizer = Localizer(search, seen.camera, region)
        self._camera_record = chosen.describe()  # once, since it takes the median of each map
        self.position, self.counts = self.start, np.zeros(len(STATUSES.categories), np.int64)

    @property
    def camera(self) -> Camera:
        """With the numbers that were measured."""
        return self.localizer.search.camera

    @property
    def psf(self) -> Psf:
        return self.localizer.search.psf

    @property
    def runs(self) -> Sequence["Run"]:
        """One for each channel."""
        return [self]

    @property
    def stop(self) -> int | None:
        """The frame after the last, if it is known."""
        return min((end for end in (self._stop, self.source.length) if end is not None), default=None)

    def chunks(self, progress: Progress | None = None, supply: "Supply | None" = None) -> Iterator[Columns]:
        """Columns for a block of frames at a time, from the first frame. There is always at least one chunk."""
        return chunks_of(self.runs, progress, supply)

    def rows(self, frames: Any, first_frame: int) -> Columns:
        """Columns for any frames of the movie's size, numbered from `first_frame`. They are not recorded."""
        return self.block_of(frames, first_frame).columns

    def block_of(self, frames: Any, first_frame: int) -> Block:
        pixels = self.source.counts(frames)
        if pixels.ndim not in (2, 3) or pixels.shape[-2:] != self.source.frame_shape:
            raise ValueError(f"frames has shape {pixels.shape}, but the movie's frames have {self.source.frame_shape}")
        return self.localizer(pixels[None] if pixels.ndim == 2 else pixels, first_frame, self.threads)

    def blocks(self) -> Iterator[Block]:
        """Of the frames that are not recorded yet."""
        for first, frames in self.source.blocks(self.position, self.stop, self.threads):
            yield self.localizer(frames, first, self.threads)

    def record(self, block: Block) -> Columns:
        self.position, self.counts = block.stop, self.counts + block.counts
        return block.columns

    def conclude(self) -> None:
        """Warns of what the user should know about the rows."""
        if self.position == self.start:
            raise ValueError(f"{self._label}frames starts at {self.start}, after the movie's end")
        kept, spikes = (self.counts[status.value] for status in (_core.Status.ok, _core.Status.spike))
        doubts = list(self.doubts()) if kept else []
        if self._psf_source == "given" and spikes > max(3 * kept, 100) and not self.camera.maps:
            doubts = ["most spots are far sharper than the given PSF, and were dropped; is it too wide?"]
        for doubt in doubts:
            warnings.warn(self._label + doubt, stacklevel=4)

    def doubts(self) -> Iterator[str]:
        chosen = self.survey.camera
        if not chosen.knows_photons:
            cause, cure = "the camera's gain", "electrons_per_count (--electrons-per-count)"
            if chosen.scale_error <= MAX_SCALE_ERROR:
                cause, cure = "whether the camera is an EMCCD", "em_gain (--em-gain; 1 for an sCMOS or CCD)"
            yield (
                f"the movie does not show {cause}, so photons and background are NaN and each spot's signal is in the "
                f"column 'counts'; positions are not affected. To get photons, give {cure}"
            )
        if self._psf_source == "assumed":
            sigma = self.psf.describe()["sigma"]
            yield f"too few spots to measure the PSF, so sigma={sigma:g} nm was assumed; give psf (--sigma)"

    @property
    def attrs(self) -> dict[str, Any]:
        """What was used, measured, kept and dropped so far."""
        search, seen, source = self.localizer.search, self.survey, self.source
        measured = seen.camera.measured | {"frames": seen.frames, "hot_pixels": len(seen.bad_pixels)}
        if seen.width:
            measured["sigma"] = {"error": seen.width.error * search.camera.pixel_size, "spots": seen.width.spots}
        counts = dict(zip(STATUSES.categories, self.counts.tolist(), strict=True))
        return {
            "camera": deepcopy(self._camera_record),
            "psf": search.psf.describe(),
            "sources": seen.camera.sources | {"psf": self._psf_source},
            "measured": measured,
            "movie": {
                "name": source.name,
                "shape": [source.length, *source.frame_shape],
                "frame_time": source.info.frame_time,
            },
            "settings": {
                "free": list(search.free),
                "method": "mle",
                "noise": search.law.name,
                "box": 2 * search.reach + 1,
                "false_rate": search.false_rate,
                "overlap": search.overlap is not None,
                "frames": [self.start, self.position],
                "region": list(self.localizer.region),
                "measure_on": self._measured_on,
            },
            "summary": {"kept": counts.pop("ok"), "dropped": {reason: n for reason, n in counts.items() if n}},
            "version": __version__,
        }


Supply = Callable[[Run], Iterator[Block]]
"""Computes, wherever it likes, what `Run.blocks` would."""


def chunks_of(runs: Sequence[Run], progress: Progress | None, supply: Supply | None) -> Iterator[Columns]:
    for run in runs:
        run.position, run.counts = run.start, np.zeros_like(run.counts)
    for run in runs:
        for block in (supply or Run.blocks)(run):
            yield run.record(block)
            show_progress(runs, progress)
        run.conclude()


def show_progress(runs: Sequence[Run], progress: Progress | None) -> None:
    if progress:
        totals = [run.stop - run.start for run in runs if run.stop is not None]
        progress(sum(run.position - run.start for run in runs), sum(totals) if len(totals) == len(runs) else None)


def known_camera(camera: Camera | None, source: Source) -> tuple[Camera, dict[str, str]]:
    """The user's numbers, then the file's, and where each came from."""
    info, sources = source.info, {}
    if camera is None:
        if info.pixel_size is None:
            raise ValueError(
                f"{source.name or 'the movie'} does not state its pixel size; give it in nm, as --pixel-size NM or "
                "camera=Camera(pixel_size=NM)"
            )
        camera = Camera(info.pixel_size)
    _checks.instance("camera", camera, Camera, "Camera(pixel_size=100)")
    if camera.pixel_size == info.pixel_size:
        sources["pixel_size"] = "file"
    if camera.em_gain is None and info.em_gain is not None:
        camera, sources["em_gain"] = replace(camera, em_gain=info.em_gain), "file"
    if info.roi and any(value.shape[-2:] != source.frame_shape for value in camera.maps.values()):
        camera = camera.crop(*info.roi)
    camera.check_maps(source.frame_shape)
    return camera, {name: "given" for name, value in vars(camera).items() if value is not None} | sources


def _frame_range(frames: Span | None, length: int | None) -> tuple[int, int | None]:
    if isinstance(frames, range | slice) and frames.step in (None, 1):
        frames = frames.start, frames.stop
    if frames is None:
        return 0, None
    if not isinstance(frames, tuple | list) or len(frames) != 2:
        raise ValueError(f"frames={frames!r:.60} must be (start, stop)")
    start = _checks.whole("the start of frames", frames[0] or 0, 0, (length or 2**31) - 1)
    return start, None if frames[1] is None else _checks.whole("the stop of frames", frames[1], start + 1, 2**63)


def _pixel_region(region: tuple[int, int, int, int] | None, shape: tuple[int, int]) -> tuple[int, int, int, int]:
    if region is None:
        return 0, 0, shape[1], shape[0]
    if np.shape(region) != (4,):
        raise ValueError(f"region={region!r:.60} must be (x, y, width, height) in pixels")
    x, y = (
        _checks.whole("the region's x", region[0], 0, shape[1] - 1),
        _checks.whole("the region's y", region[1], 0, shape[0] - 1),
    )
    return (
        x,
        y,
        _checks.whole("the region's width", region[2], 1, shape[1] - x),
        _checks.whole("the region's height", region[3], 1, shape[0] - y),
    )
