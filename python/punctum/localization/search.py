"""Detection and fitting in a block of frames, with everything about the camera and the PSF known."""

import math
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from punctum import _core, _parameters
from punctum.camera import Camera
from punctum.fitting import core_settings, to_columns
from punctum.localization.source import Frames
from punctum.noise import Law, choose_law
from punctum.psf import Gaussian, Model, Psf
from punctum.psf.base import Scope
from punctum.simulation import expected_image

FALSE_RATE = 1e-6

_WIDEST_REACH = 24  # of a box that is chosen from the images of a PSF


@dataclass(frozen=True)
class Detections:
    """The core's rows, in pixels and in the order of the model's parameters, whatever their status."""

    model: Model
    reach: int
    """Pixels from the centre of a box to its edge."""
    frame: NDArray[np.int32]
    top: NDArray[np.int32]
    left: NDArray[np.int32]
    values: NDArray[np.float32]
    iterations: NDArray[np.int32]
    status: NDArray[np.int8]

    def value(self, name: str) -> NDArray[np.float32]:
        return np.asarray(self.values[2 * self.model.names.index(name)])

    def error(self, name: str) -> NDArray[np.float32]:
        return np.asarray(self.values[2 * self.model.names.index(name) + 1])

    @property
    def p_value(self) -> NDArray[np.float32]:
        return np.asarray(self.values[-1])

    @property
    def x(self) -> NDArray[np.float64]:
        """From the frame's corner. In float32, the far side of a large frame would lose digits that count."""
        return np.add(self.left, self.value("x"), dtype=np.float64)

    @property
    def y(self) -> NDArray[np.float64]:
        return np.add(self.top, self.value("y"), dtype=np.float64)

    def has(self, status: _core.Status) -> NDArray[np.bool_]:
        return np.equal(self.status, status.value)

    def only(self, status: _core.Status) -> "Detections":
        return self.where(self.has(status))

    def where(self, keep: NDArray[np.bool_]) -> "Detections":
        members: tuple[Any, ...] = (self.frame, self.top, self.left, self.values, self.iterations, self.status)
        rows = np.flatnonzero(keep)
        return Detections(self.model, self.reach, *(member.take(rows, axis=-1) for member in members))

    def to_columns(self, first_frame: int) -> dict[str, Any]:
        """The table's columns, in our units. This uses the rows up."""
        place = {"x": self.x * self.model.pixel_size, "y": self.y * self.model.pixel_size}
        frame = np.add(self.frame, first_frame, dtype=np.int64)
        return {"frame": frame} | to_columns(self.model, self.values, self.iterations, self.status) | place


@dataclass(frozen=True)
class Singles:
    """What is known of single emitters, to tell two that are close from one that is misshapen."""

    typical_photons: float = 0
    photon_spread: float = 1
    """The standard deviation of their logarithm."""
    split_odds: float = -4
    """How much likelier an elongated spot is two emitters than one, as twice a log-likelihood."""


@dataclass(frozen=True)
class Search:
    camera: Camera
    psf: Psf
    frame_shape: tuple[int, int]
    widths_to_fit: tuple[str, ...] = ()
    box: int | None = None
    false_rate: float = FALSE_RATE
    narrowest: float | None = None
    """In pixels: a sharper peak is a hot pixel or a cosmic ray. By default, well under the PSF's width."""
    bad_pixels: NDArray[np.int32] = field(default_factory=lambda: np.empty(0, np.int32))
    """Flat indices, rising."""
    lowest_background: float = 0
    overlap: Singles | None = None
    """None fits every spot as if it were alone."""
    max_iterations: int = _core.MAX_ITERATIONS

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the core's objects, which are built again where they are needed."""
        return Search, tuple(getattr(self, member.name) for member in fields(self))

    @property
    def free(self) -> tuple[str, ...]:
        return (*_parameters.BASIC, *("z",) * ("z" in self.psf.own_names), *self.widths_to_fit)

    @cached_property
    def model(self) -> Model:
        # The farthest is a neighbour of a group, seen from the other side of the group's box.
        scope = Scope((4.2 * self.reach + 5) * self.camera.pixel_size, fitted=self.free)
        return _parameters.choose_model(self.psf, self.camera, self.free, scope)

    @cached_property
    def law(self) -> Law:
        return choose_law("excess_noise" if self.camera.excess > 1 else "shifted_poisson", self.camera)

    @property
    def widths(self) -> tuple[float, float]:
        """Of a Gaussian PSF, in pixels."""
        assert isinstance(self.psf, Gaussian)
        return self.psf.sigma_x / self.camera.pixel_size, self.psf.sigma_y / self.camera.pixel_size

    @cached_property
    def reach(self) -> int:
        if self.box is not None:
            return self.box // 2
        if isinstance(self.psf, Gaussian):  # a free width needs more background around the spot
            return min(max(round((3.0 if self.widths_to_fit else 2.5) * max(self.widths)), 3), _core.MAX_REACH)
        images = self._images[2:-2]
        rows, columns = np.nonzero((images > 0.1 * images.max(axis=(1, 2), keepdims=True)).any(axis=0))
        return max(int(np.abs(np.concatenate([rows, columns]) - _WIDEST_REACH).max()) + 1, 3)

    @cached_property
    def _narrowest(self) -> float:
        if self.narrowest is not None:
            return self.narrowest
        if isinstance(self.psf, Gaussian):
            return 0.6 * min(self.widths)
        curvature = max(
            float(np.max(-np.diff(self._images, 2, axis).min((1, 2)) / self._images.max((1, 2)))) for axis in (1, 2)
        )
        return 0.6 * math.sqrt(max(1 / curvature - 0.6, 0.1))

    @cached_property
    def _images(self) -> NDArray[np.float64]:
        """Of one emitter, over the range of z."""
        z = np.linspace(*_parameters.choose_model(self.psf, self.camera, self.free).z_range, 11)
        shape = (2 * _WIDEST_REACH + 1,) * 2
        return expected_image(self.psf, self.camera, shape, photons=np.ones(len(z)), z=z)

    def __call__(self, frames: Frames, threads: int, top: int = 0, left: int = 0) -> Detections:
        """`frames` may be a part of the frames whose first pixel is at row `top` and column `left`."""
        rows, columns = frames.shape[1:]
        bad_rows, bad_columns = np.divmod(self.bad_pixels, self.frame_shape[1])
        bad_rows, bad_columns = bad_rows - top, bad_columns - left
        within = (bad_rows >= 0) & (bad_rows < rows) & (bad_columns >= 0) & (bad_columns < columns)
        singles = self.overlap or Singles()
        frame, box_top, box_left, *fits = _core.localize(
            self.model.core,
            frames,
            self._core_camera(frames.dtype, (left, top, columns, rows)),
            _core.Detection(self.reach, self.false_rate, self._narrowest, "z" in self.free),
            (bad_rows * columns + bad_columns)[within].astype(np.int32),
            core_settings(self.model, self.free, "mle", _core.TOLERANCE, self.max_iterations, self.lowest_background),
            _core.Overlap(self.overlap is not None, singles.typical_photons, singles.photon_spread, singles.split_odds),
            threads,
        )
        return Detections(self.model, self.reach, frame, box_top + top, box_left + left, *fits)  # type: ignore[arg-type]

    def _core_camera(self, dtype: np.dtype[Any], region: tuple[int, int, int, int]) -> _core.Camera:
        """Converted once, since maps are large."""
        if (dtype, region) not in self._core_cameras:
            law = choose_law(self.law.name, self.camera.crop(*region))
            self._core_cameras[dtype, region] = law.core_camera((region[3], region[2]), dtype)
        return self._core_cameras[dtype, region]

    @cached_property
    def _core_cameras(self) -> dict[Any, _core.Camera]:
        return {}
