"""Detection and fitting in a block of frames, with everything about the camera and the PSF known."""

from dataclasses import KW_ONLY, dataclass, field, fields, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from punctum import _core
from punctum.fitting import core_settings
from punctum.imaging.camera import Camera
from punctum.imaging.noise import Law, choose_law
from punctum.imaging.parameters import BASIC_PARAMETERS, choose_model
from punctum.io.movies.views import Window
from punctum.localization.detections import Detections
from punctum.options.localizing import LocalizeSettings
from punctum.psf import Model, Psf, Scope
from punctum.psf.footprint import Footprint
from punctum.support.types import Pixels

# A model must reach from a group's neighbour to the far side of the group's box: this many reaches, and pixels.
_SCOPE_IN_REACHES = 4.2
_SCOPE_SPARE_PIXELS = 5
_BLURRED_REACH = 1.5  # times the usual one; the longest paths are that much longer than the typical blur


@dataclass(frozen=True, kw_only=True)
class Singles:
    """What is known of single emitters, to tell two that are close from one that is misshapen."""

    typical_photons: float = 0
    photon_spread: float = 1
    """The standard deviation of their logarithm."""
    split_odds: float = -4
    """How much likelier an elongated spot is two emitters than one, as twice a log-likelihood."""
    are_blurred: bool = False
    """Whether each has a shape of its own, as when molecules move within a frame."""


@dataclass(frozen=True, eq=False)
class Background:
    """The light that lies under the spots of a stretch of frames. Each frame sums its images in its own way."""

    images: NDArray[np.float32]
    """The mean in photons, and then the ways in which it changes."""
    landmarks: NDArray[np.int32]
    """The places at which a frame is compared with the images."""
    noise_share: float
    """The variance of its own error, over a frame's."""
    scales: NDArray[np.float32] | None = field(default=None, kw_only=True)
    """The factors with which certain frames show the images. With them, it serves only those frames."""

    def for_frames(self, frames: slice) -> "Background":
        """For some of the frames whose scales it has."""
        assert self.scales is not None
        return replace(self, scales=np.ascontiguousarray(self.scales[frames]))


@dataclass(frozen=True)
class Search:
    camera: Camera
    psf: Psf
    frame_shape: tuple[int, int]
    _: KW_ONLY
    shape_parameters: tuple[str, ...] = ()
    """What is fitted besides the position, the photons and the background."""
    box: int | None = None
    false_rate: float = LocalizeSettings.false_rate
    noise_factor: float = 1
    """How much more a filtered frame scatters than the camera predicts. The threshold of detection rises with it."""
    narrowest: float | None = None
    """A peak sharper than this many pixels is a hot pixel or a cosmic ray. By default, the PSF's footprint says."""
    bad_pixels: NDArray[np.int32] = field(default_factory=lambda: np.empty(0, np.int32))
    """Flat indices, rising."""
    lowest_background: float = 0
    overlap: Singles | None = None
    """None fits every spot as if it were alone."""
    fits_shapes: bool = False
    """Whether, after the joint fits, spots that are not shaped like the PSF are fitted with a shape of their own."""
    max_iterations: int = _core.MAX_ITERATIONS

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out the core's objects, which are built again where they are needed."""
        return {member.name: getattr(self, member.name) for member in fields(self)}

    @property
    def free(self) -> tuple[str, ...]:
        depth = ("z",) if self.psf.has_depth else ()
        return (*BASIC_PARAMETERS, *depth, *self.shape_parameters)

    @cached_property
    def model(self) -> Model:
        farthest = (_SCOPE_IN_REACHES * self.reach + _SCOPE_SPARE_PIXELS) * self.camera.pixel_size
        return choose_model(self.psf, self.camera, self.free, Scope(farthest, fitted=self.free))

    @property
    def emitter(self) -> _core.Emitter:
        """The model as the core takes it. It is never that of a pair."""
        return cast(_core.Emitter, self.model.core)

    @property
    def can_blur(self) -> bool:
        """Whether a Gaussian of any shape holds the model as a special case."""
        return isinstance(self.emitter, _core.FixedGaussian)

    @property
    def width(self) -> float:
        """The standard deviation, in pixels, of a Gaussian that resembles the PSF in focus."""
        return _core.width_of(self.emitter)

    @cached_property
    def law(self) -> Law:
        return choose_law("excess_noise" if self.camera.excess > 1 else "shifted_poisson", self.camera)

    @property
    def reach(self) -> int:
        """Pixels from the centre of a box to its edge."""
        if self.box is not None:
            return self.box // 2
        if self.overlap and self.overlap.are_blurred:
            return min(round(_BLURRED_REACH * self._footprint.reach), _core.MAX_REACH)
        return self._footprint.reach

    def learn_background(self, frames: Pixels, threads: int) -> Background:
        return self.learn_beside(frames, threads, np.empty(0, np.int32))[0]

    def learn_beside(
        self, frames: Pixels, threads: int, vouched: NDArray[np.int32]
    ) -> tuple[Background, NDArray[np.int32]]:
        """Also gives the flat indices of the emitters that stay lit. `vouched` has those that another channel shows."""
        images, landmarks, noise_share, still_emitters = _core.learn_pattern(
            psf=self.emitter,
            frames=frames,
            camera=self._core_camera(frames.dtype, self._whole_frame),
            detection=self._detection(),
            bad_pixels=self.bad_pixels,
            settings=self._fit_settings(),
            vouched=vouched,
            threads=threads,
        )
        return Background(images, landmarks, noise_share), still_emitters

    def background_in(self, frames: Pixels, background: Background, threads: int) -> NDArray[np.float32]:
        """The photons of the background in each frame. A level that is even over a frame may be missing from them."""
        return np.asarray(np.einsum("fi,iyx->fyx", self._scales(frames, background, threads), background.images))

    def mean_background(self, frames: Pixels, background: Background, threads: int) -> NDArray[np.float32]:
        return np.asarray(np.tensordot(self._scales(frames, background, threads).mean(axis=0), background.images, 1))

    def with_scales(self, frames: Pixels, background: Background, threads: int) -> Background:
        """The background for these very frames, which are then not compared with it again in each search."""
        return replace(background, scales=self._scales(frames, background, threads))

    def _scales(self, frames: Pixels, background: Background, threads: int) -> NDArray[np.float32]:
        """The factors with which each frame shows the background's images."""
        if background.scales is not None:
            return background.scales
        return _core.pattern_scales(
            frames=frames,
            camera=self._core_camera(frames.dtype, self._whole_frame),
            detection=self._detection(),
            bad_pixels=self.bad_pixels,
            pattern=background.images,
            landmarks=background.landmarks,
            threads=threads,
        )

    def __call__(
        self, frames: Pixels, threads: int, background: Background | None = None, window: Window | None = None
    ) -> Detections:
        """Searches whole frames, or only a `window` of them. Without a `background`, each box's is taken as flat."""
        window = window or self._whole_frame
        left, top, _, _ = window
        singles = self.overlap or Singles()
        frame, box_top, box_left, values, iterations, status = _core.localize(
            **self.core_arguments(frames, threads, background, window),
            overlap=_core.Overlap(
                modelled=self.overlap is not None,
                typical_photons=singles.typical_photons,
                photon_spread=singles.photon_spread,
                split_odds=singles.split_odds,
                fits_shapes=self.fits_shapes,
                are_blurred=singles.are_blurred,
            ),
            threads=threads,
        )
        return Detections(
            model=self.model,
            reach=self.reach,
            frame=frame,
            top=box_top + top,
            left=box_left + left,
            values=values,
            iterations=iterations,
            status=status,
        )

    def core_arguments(
        self, frames: Pixels, threads: int, background: Background | None = None, window: Window | None = None
    ) -> dict[str, Any]:
        """The frames, the PSF, the camera and the background, as every search of the core takes them."""
        window = window or self._whole_frame
        left, top, width, height = window
        searched = np.s_[:, top : top + height, left : left + width]
        return {
            "psf": self.emitter,
            "frames": frames[searched],
            "camera": self._core_camera(frames.dtype, window),
            "detection": self._detection(),
            "bad_pixels": self._bad_pixels_in(window),
            "settings": self._fit_settings(),
            "pattern": background.images[searched] if background else None,
            "scales": self._scales(frames, background, threads) if background else None,
            "noise_share": background.noise_share if background else 0,
        }

    def fit_blinks(
        self,
        frames: Pixels,
        threads: int,
        *,
        backgrounds: list[tuple[int, Background]],
        windows: list[list[int]],
        start: Detections,
        spikes: Detections,
        molecules: _core.Molecules,
        as_blinks: bool,
        region: Window,
    ) -> Detections:
        """Fits the frames of each window together. Each background comes with the frame from which it holds."""
        first, second = self.blink_channels(frames, threads, backgrounds)
        (frame, top, left, values, iterations, status), last_frame, detections = _core.fit_blinks(
            first=first,
            second=second,
            windows=windows,
            start_frames=start.frame,
            start_parameters=start.parameters(),
            spikes=np.column_stack([spikes.frame, spikes.top + spikes.reach, spikes.left + spikes.reach]),
            molecules=molecules,
            as_blinks=as_blinks,
            region=region,
            threads=threads,
        )
        return Detections(
            model=self.model,
            reach=self.reach,
            frame=frame,
            top=top,
            left=left,
            values=values,
            iterations=iterations,
            status=status,
            last_frame=last_frame if as_blinks else None,
            detections=detections if as_blinks else None,
        )

    def blink_channels(
        self, frames: Pixels, threads: int, backgrounds: list[tuple[int, Background]]
    ) -> tuple[tuple[Any, ...], tuple[Any, ...] | None]:
        """This channel as the core's fit of blinks takes it, and any second one that shows the same molecules."""
        stops = [first for first, _ in backgrounds[1:]] + [len(frames)]
        known = [
            (first, own.images, self._scales(frames[first:stop], own, threads), own.noise_share)
            for (first, own), stop in zip(backgrounds, stops, strict=False)
        ]
        camera = self._core_camera(frames.dtype, self._whole_frame)
        return (self.emitter, frames, camera, self._detection(), self.bad_pixels, known), None

    @property
    def _whole_frame(self) -> Window:
        return 0, 0, self.frame_shape[1], self.frame_shape[0]

    def _detection(self) -> _core.Detection:
        return _core.Detection(
            reach=self.reach,
            false_rate=self.false_rate,
            narrowest=self._footprint.narrowest if self.narrowest is None else self.narrowest,
            has_z="z" in self.free,
            noise_factor=self.noise_factor,
        )

    def _fit_settings(self) -> _core.FitSettings:
        return core_settings(self.model, self.free, "mle", _core.TOLERANCE, self.max_iterations, self.lowest_background)

    @cached_property
    def _footprint(self) -> Footprint:
        return self.psf.footprint(self.camera.pixel_size, self.free)

    def _bad_pixels_in(self, window: Window) -> NDArray[np.int32]:
        left, top, width, height = window
        rows, columns = np.divmod(self.bad_pixels, self.frame_shape[1])
        rows -= top
        columns -= left
        within = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        return np.asarray((rows * width + columns)[within], np.int32)

    def _core_camera(self, dtype: np.dtype[Any], window: Window) -> _core.Camera:
        """It is converted once, since maps are large."""
        if (dtype, window) not in self._core_cameras:
            _, _, width, height = window
            law = choose_law(self.law.name, self.camera.crop(*window))
            self._core_cameras[dtype, window] = law.core_camera((height, width), dtype)
        return self._core_cameras[dtype, window]

    @cached_property
    def _core_cameras(self) -> dict[tuple[np.dtype[Any], Window], _core.Camera]:
        return {}
