"""Detection and joint fits in whole frames that hold both channels."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from punctum import _core
from punctum._core import joint
from punctum.io.movies.views import Window
from punctum.localization.detections import Detections
from punctum.localization.search import Background, Search
from punctum.psf import JointPsf, Model
from punctum.psf.joint import NODE_SPACING
from punctum.psf.parameters import COMMON_PARAMETERS, POSITION, Parameter
from punctum.support.types import Floats, Pixels

_OWN_PARAMETERS = {"z": POSITION, "ratio": Parameter(""), "second_background": COMMON_PARAMETERS["background"]}
# Pixels beyond the box of one channel. A free ratio trades against z unless each background is seen around its spot.
_SPARE_REACH = 2


@dataclass(frozen=True, eq=False)
class JointBackground(Background):
    """The first channel's background, and beside it the second's."""

    second: Background

    def for_frames(self, frames: slice) -> "JointBackground":
        return replace(self, scales=super().for_frames(frames).scales, second=self.second.for_frames(frames))


@dataclass(frozen=True, kw_only=True)
class JointSearch(Search):
    """Its camera, frame shape and positions are the first channel's, but the frames that it takes are whole."""

    psf: JointPsf
    parts: tuple[Search, Search]
    """The search of each channel alone."""
    ratio: float | None = None
    """The second channel's share, if it is held."""

    @classmethod
    def of(cls, psf: JointPsf, first: Search, second: Search) -> "JointSearch":
        overlap = first.overlap
        if overlap and second.overlap:
            overlap = replace(overlap, typical_photons=overlap.typical_photons + second.overlap.typical_photons)
        return cls(
            camera=first.camera,
            psf=psf,
            frame_shape=first.frame_shape,
            parts=(first, second),
            box=first.box,
            false_rate=first.false_rate,
            overlap=overlap,
        )

    @property
    def free(self) -> tuple[str, ...]:
        return (*super().free, *(("ratio",) if self.ratio is None else ()), "second_background")

    @cached_property
    def model(self) -> Model:
        """It names the core's parameters. Its `core` is only the first channel's."""
        return Model(
            core=self.parts[0].emitter,
            pixel_size=self.camera.pixel_size,
            own=dict.fromkeys(_OWN_PARAMETERS, 0.0),
            declared=_OWN_PARAMETERS,
            z_range=self.psf.z_range,
        )

    @property
    def reach(self) -> int:
        widest = max(part.reach for part in self.parts)
        return widest if self.box is not None else min(widest + _SPARE_REACH, _core.MAX_REACH)

    def learn_background(self, frames: Pixels, threads: int) -> JointBackground:
        """A bead that is far from one channel's focus looks like a grain there, so the other channel vouches for it."""
        learn_first, learn_second = (
            partial(part.learn_beside, pixels, threads)
            for part, pixels in zip(self.parts, self.cut(frames), strict=True)
        )
        first, in_first = learn_first(np.empty(0, np.int32))
        second, in_second = learn_second(self._in_second(in_first))
        if len(unseen := self._unseen_in_first(in_first, in_second)):
            first, _ = learn_first(unseen)
        return JointBackground(first.images, first.landmarks, first.noise_share, second)

    def with_scales(self, frames: Pixels, background: Background, threads: int) -> JointBackground:
        channels = zip(self.parts, self.cut(frames), each_of(background), strict=True)
        first, second = (part.with_scales(pixels, own, threads) for part, pixels, own in channels)
        return JointBackground(first.images, first.landmarks, first.noise_share, second, scales=first.scales)

    def _in_second(self, pixels: NDArray[np.int32]) -> NDArray[np.int32]:
        first, second = (part.frame_shape for part in self.parts)
        return _pixels_of(self.psf.map(_centres_of(pixels, first)), second)

    def _unseen_in_first(self, in_first: NDArray[np.int32], in_second: NDArray[np.int32]) -> NDArray[np.int32]:
        """The first channel's pixels under those still emitters of the second that it has not found itself."""
        from scipy.spatial import KDTree

        first, second = (part.frame_shape for part in self.parts)
        places = self.psf.map.undo(_centres_of(in_second, second))
        distances, _ = KDTree(_centres_of(in_first, first)).query(places)
        return _pixels_of(places[distances > self.parts[0].reach / 2], first)

    def __call__(
        self, frames: Pixels, threads: int, background: Background | None = None, window: Window | None = None
    ) -> Detections:
        """It searches the whole of both channels, whatever the `window`."""
        return self._detections(joint.localize(self.core_job(frames, threads, background), threads))

    def fit_at(self, frames: Pixels, frame: NDArray[Any], places: Floats, threads: int) -> Detections:
        """A row for each place, which is an x and a y in pixels, fitted alone on a flat background."""
        job = self.core_job(frames, threads)
        return self._detections(joint.fit(job, frame.astype(np.int32), np.ascontiguousarray(places), threads))

    def cut(self, frames: Pixels) -> list[Pixels]:
        """A view of each channel."""
        regions = (channel.region for channel in self.psf.channels)
        return [frames[:, y : y + height, x : x + width] for x, y, width, height in regions]

    def core_job(self, frames: Pixels, threads: int, background: Background | None = None) -> joint.Job:
        backgrounds = each_of(background) if background else (None, None)
        channels = []
        for part, spline, pixels, own in zip(self.parts, self._splines, self.cut(frames), backgrounds, strict=True):
            arguments = part.core_arguments(pixels, threads, own)
            arguments["psf"] = spline
            channels.append(joint.Channel(**arguments))
        first, second = channels
        return joint.Job(first, second, self.psf.nodes, NODE_SPACING, self.reach, self.ratio, self.overlap is not None)

    def blink_channels(
        self, frames: Pixels, threads: int, backgrounds: list[tuple[int, Background]]
    ) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        channels = []
        for index, pixels in enumerate(self.cut(frames)):
            own = [(start, each_of(both)[index]) for start, both in backgrounds]
            (_, *others), _ = self.parts[index].blink_channels(pixels, threads, own)
            channels.append((self._splines[index], *others))
        return channels[0], (channels[1], self.psf.nodes, NODE_SPACING, self.ratio)

    @cached_property
    def _splines(self) -> list[_core.Spline]:
        """Each channel's PSF, with the z and the range that both share."""
        pixel_size = self.camera.pixel_size
        lowest, highest = (end / pixel_size for end in self.psf.z_range)
        return [
            joint.with_joint_z(cast(_core.Spline, part.emitter), channel.focus / pixel_size, lowest, highest)
            for part, channel in zip(self.parts, self.psf.channels, strict=True)
        ]

    def _detections(self, arrays: tuple[Any, ...]) -> Detections:
        names = ("frame", "top", "left", "values", "iterations", "status")
        return Detections(model=self.model, reach=self.reach, **dict(zip(names, arrays, strict=True)))


def _centres_of(pixels: NDArray[np.int32], shape: tuple[int, int]) -> Floats:
    return np.column_stack(np.unravel_index(pixels, shape)[::-1]).astype(np.float64) + 0.5


def _pixels_of(places: Floats, shape: tuple[int, int]) -> NDArray[np.int32]:
    """The flat indices of the places that lie within the frame."""
    columns, rows = places[((places >= 0) & (places < shape[::-1])).all(axis=1)].astype(np.int32).T
    return np.asarray(rows * shape[1] + columns, np.int32)


def each_of(background: Background) -> tuple[Background, Background]:
    assert isinstance(background, JointBackground)
    return background, background.second
