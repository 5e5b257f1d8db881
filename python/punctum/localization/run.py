"""One movie's way from frames to rows."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from punctum import __version__, _checks, _core, _parameters
from punctum.camera import Camera
from punctum.fitting import STATUSES
from punctum.localization.camera_choice import MAX_SCALE_ERROR
from punctum.localization.search import FALSE_RATE, Search
from punctum.localization.source import Source
from punctum.localization.survey import survey
from punctum.psf import Gaussian, Psf

Progress = Callable[[int, int | None], None]
Span = tuple[int | None, int | None] | range | slice


class Run:
    """Measures what it is not given when it is made; `chunks` then yields the table in parts.

    The arguments are those of `localize`.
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
    ) -> None:
        self._threads = _checks.thread_count(threads)
        self._source = source = Source(movie)
        self._start, self._stop = _frame_range(frames, source.length)
        self._region = _pixel_region(region, source.frame_shape)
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

        self._survey = seen = survey(source, given, sources, psf, check_camera, self._threads)
        self._psf_source = "given" if psf else "measured" if seen.width else "assumed"
        psf, chosen = seen.psf, seen.camera.camera
        if "sigma" in names and self._psf_source != "given" and isinstance(psf, Gaussian):
            psf = Gaussian((psf.sigma_x + psf.sigma_y) / 2)
        # A measured offset may be a little high, and a background held at zero would then bias the fit.
        lowest = -0.9 * float(chosen.read_variance.min()) / chosen.excess if given.offset is None else 0
        self._search = Search(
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
        self._counts = np.zeros(len(STATUSES.categories), np.int64)
        self._frames_done = 0

    def chunks(self, progress: Progress | None = None) -> Iterator[dict[str, Any]]:
        """Columns for a block of frames at a time. There is always at least one chunk."""
        search, (left, top, width, height) = self._search, self._region
        rows, columns = self._source.frame_shape
        # With this margin, a spot in the region has the same box and neighbours as in the whole frame.
        margin = 16 * search.reach
        first_row, first_column = max(top - margin, 0), max(left - margin, 0)
        window = np.s_[:, first_row : top + height + margin, first_column : left + width + margin]
        ends = [end for end in (self._stop, self._source.length) if end is not None]
        for first, block in self._source.blocks(self._start, self._stop, self._threads):
            found = search(block[window], self._threads, first_row, first_column)
            if (height, width) != (rows, columns):
                x, y = found.x, found.y
                found = found.where((x >= left) & (x < left + width) & (y >= top) & (y < top + height))
            self._counts += np.bincount(found.status, minlength=len(self._counts))
            self._frames_done += len(block)
            yield self._with_camera_errors(found.only(_core.Status.ok).to_columns(first))
            if progress:
                progress(self._frames_done, min(ends) - self._start if ends else None)
        if not self._frames_done:
            raise ValueError(f"frames starts at {self._start}, after the movie's end")
        kept, spikes = (self._counts[status.value] for status in (_core.Status.ok, _core.Status.spike))
        if self._psf_source == "given" and spikes > max(3 * kept, 100) and not self._search.camera.maps:
            warnings.warn(
                "most spots are far sharper than the given PSF, and were dropped; is it too wide?", stacklevel=3
            )
        elif kept:
            for doubt in self._doubts():
                warnings.warn(doubt, stacklevel=3)

    def _with_camera_errors(self, columns: dict[str, Any]) -> dict[str, Any]:
        """Signals inherit the errors of a measured camera, and are in counts if photons cannot be told."""
        chosen = self._survey.camera
        if not chosen.knows_photons:
            per_photon = np.float32(1 / np.median(chosen.camera.photons_per_count))
            columns |= {
                "counts": columns["photons"] * per_photon,
                "counts_error": columns["photons_error"] * per_photon,
            }
            for name in ("photons", "photons_error", "background", "background_error"):
                columns[name][:] = np.nan
        elif chosen.scale_error or chosen.offset_error:
            for name, fixed in (("photons", 0.0), ("background", chosen.offset_error)):
                error = columns[f"{name}_error"]
                np.sqrt(error**2 + (chosen.scale_error * columns[name]) ** 2 + fixed**2, out=error)
        return columns

    def _doubts(self) -> Iterator[str]:
        chosen = self._survey.camera
        if not chosen.knows_photons:
            cause, cure = "the camera's gain", "electrons_per_count (--electrons-per-count)"
            if chosen.scale_error <= MAX_SCALE_ERROR:
                cause, cure = "whether the camera is an EMCCD", "em_gain (--em-gain; 1 for an sCMOS or CCD)"
            yield (
                f"the movie does not show {cause}, so photons and background are NaN and each spot's signal is in the "
                f"column 'counts'; positions are not affected. To get photons, give {cure}"
            )
        if self._psf_source == "assumed":
            sigma = self._search.psf.describe()["sigma"]
            yield f"too few spots to measure the PSF, so sigma={sigma:g} nm was assumed; give psf (--sigma)"

    @property
    def attrs(self) -> dict[str, Any]:
        """What was used, measured, kept and dropped so far."""
        search, seen, source = self._search, self._survey, self._source
        measured = seen.camera.measured | {"frames": seen.frames, "hot_pixels": len(seen.bad_pixels)}
        if seen.width:
            measured["sigma"] = {"error": seen.width.error * search.camera.pixel_size, "spots": seen.width.spots}
        counts = dict(zip(STATUSES.categories, self._counts.tolist(), strict=True))
        return {
            "camera": search.camera.describe(),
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
                "frames": [self._start, self._start + self._frames_done],
                "region": list(self._region),
            },
            "summary": {"kept": counts.pop("ok"), "dropped": {reason: n for reason, n in counts.items() if n}},
            "version": __version__,
        }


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
