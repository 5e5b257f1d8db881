"""The camera: how photons become counts."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from punctum.errors import Argument, InputError
from punctum.imaging.sensor import Sensor
from punctum.support import checks
from punctum.support.types import Floats
from punctum.tables.record import CameraRecord

MAPS = ("offset", "electrons_per_count", "read_noise")
"""The numbers that may differ from pixel to pixel."""
NUMBERS = ("pixel_size", *MAPS, "em_gain", "saturation")

USUAL_EM_GAIN = 100.0
"""Is assumed of an EMCCD whose setting is not known. Only the ratio of its two gains matters."""

_SMALLEST_PIXEL = 0.5  # nm; micrometres typed by mistake lie below it


@dataclass(frozen=True, eq=False)
class Camera:
    """``counts = offset + em_gain * photons / electrons_per_count``, plus noise.

    None means "not known". `localize` then takes the number from the file or measures it on the movie;
    everywhere else it stands for an ideal camera's 0, 1, 0 and 1.

    Parameters
    ----------
    pixel_size : float
        Side of a pixel in the sample, in nm.
    offset : float or array_like, optional
        Counts in the dark. This and the next two may be per-pixel maps.
    electrons_per_count : float or array_like, optional
        At the output amplifier. Some makers state its inverse, in counts per electron.
    read_noise : float or array_like, optional
        Electrons rms at the output amplifier, so an EMCCD's is ``read_noise / em_gain`` in photons.
    em_gain : float, optional
        Gain of an EMCCD's multiplication register; 1 if there is none, or it is off.
    saturation : float, optional
        Pixels with this many counts or more are left out of fits. The largest value of an integer
        pixel type always is.

    Attributes
    ----------
    sensor : Sensor or None
        The calibration behind a camera of `load_camera`. By it, the maps are cut to a movie.
    """

    pixel_size: float
    offset: ArrayLike | None = None
    electrons_per_count: ArrayLike | None = None
    read_noise: ArrayLike | None = None
    em_gain: float | None = None
    saturation: float | None = None
    sensor: Sensor | None = field(default=None, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        checked: dict[str, Any] = {"pixel_size": checks.number("pixel_size", self.pixel_size, above=0)}
        if self.pixel_size < _SMALLEST_PIXEL:
            pixel_size = Argument("pixel_size", self.pixel_size)
            raise InputError(pixel_size, " is in nm; if you meant micrometres, multiply by 1000")
        if self.offset is not None:
            checked["offset"] = _number_or_map("offset", self.offset)
        if self.electrons_per_count is not None:
            checked["electrons_per_count"] = _number_or_map("electrons_per_count", self.electrons_per_count, above=0)
        if self.read_noise is not None:
            checked["read_noise"] = _number_or_map("read_noise", self.read_noise, least=0)
        if self.em_gain is not None:
            checked["em_gain"] = checks.number("em_gain", self.em_gain, least=1)
        if self.saturation is not None:
            checked["saturation"] = checks.number("saturation", self.saturation, above=0)
        for name, checked_value in checked.items():
            object.__setattr__(self, name, checked_value)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Camera) or self.sensor != other.sensor:
            return False
        return all(np.array_equal(getattr(self, name), getattr(other, name)) for name in NUMBERS)

    def with_sensor(self, sensor: Sensor) -> "Camera":
        """The camera with a calibration's numbers in place of those that it lacks."""
        sensor.check_setting(self.em_gain)
        em_gain = self.em_gain or sensor.em_gain
        if em_gain is None and sensor.multiplies is not None:
            em_gain = USUAL_EM_GAIN if sensor.multiplies else 1
        conversion = self.electrons_per_count
        if conversion is None and sensor.gain is not None:
            conversion = (em_gain or 1) / sensor.gain
        read_noise = self.read_noise
        if read_noise is None and conversion is not None:
            read_noise = sensor.read_noise * np.asarray(conversion)
        offset = sensor.offset if self.offset is None else self.offset
        saturation = self.saturation or sensor.saturation
        return Camera(self.pixel_size, offset, conversion, read_noise, em_gain, saturation, sensor=sensor)

    @property
    def excess(self) -> float:
        """Variance over mean of the signal in photons: 2 behind a multiplication register, else 1."""
        return 2.0 if (self.em_gain or 1) > 1 else 1.0

    @property
    def dark_counts(self) -> Floats:
        return self._known("offset", 0)

    @property
    def photons_per_count(self) -> Floats:
        return self._known("electrons_per_count", 1) / (self.em_gain or 1)

    @property
    def read_variance(self) -> Floats:
        """The variance of the read noise, in photons squared."""
        return (self._known("read_noise", 0) / (self.em_gain or 1)) ** 2

    @property
    def maps(self) -> dict[str, Floats]:
        """The numbers that were given per pixel."""
        return {name: getattr(self, name) for name in MAPS if isinstance(getattr(self, name), np.ndarray)}

    @property
    def hot_pixels(self) -> NDArray[np.int32]:
        """The flat indices of the pixels that a calibration leaves out."""
        return np.flatnonzero(self.sensor.hot_pixels if self.sensor else ()).astype(np.int32)

    def typical(self) -> "Camera":
        """The camera with one number in place of each map. All the parts of a calibrated sensor give the same one."""
        numbers: dict[str, Any] = {name: float(np.median(values)) for name, values in self.maps.items()}
        if self.sensor and "offset" in numbers:
            numbers["offset"] = self.sensor.typical_offset
        if self.sensor and self.sensor.typical_gain and "electrons_per_count" in numbers:
            numbers["electrons_per_count"] = (self.em_gain or 1) / self.sensor.typical_gain
        return replace(self, **numbers, sensor=None)

    def to_photons(self, counts: ArrayLike) -> Floats:
        counts = np.asarray(counts)
        self.check_maps(counts.shape)
        return np.asarray((counts - self.dark_counts) * self.photons_per_count)

    def crop(self, x: int, y: int, width: int, height: int) -> "Camera":
        """The camera for a part of the sensor, whose first pixel is in column `x` and row `y` of the maps."""
        for name, value in self.maps.items():
            if min(x, y) < 0 or y + height > value.shape[-2] or x + width > value.shape[-1]:
                raise InputError(
                    f"{height} x {width} pixels at x={x}, y={y} do not lie within the ",
                    Argument(name),
                    f" map of shape {value.shape}",
                )
        return self.rearranged(lambda values: values[..., y : y + height, x : x + width])

    def rearranged(self, view: Callable[[NDArray[Any]], NDArray[Any]]) -> "Camera":
        """The camera with each map cut or mirrored by `view`."""
        if not self.maps and not self.sensor:
            return self
        maps: dict[str, Any] = {name: view(values) for name, values in self.maps.items()}
        return replace(self, **maps, sensor=self.sensor.rearranged(view) if self.sensor else None)

    def check_maps(self, shape: tuple[int, ...]) -> None:
        """Raises unless each map serves images of this shape, as one image or as one map an image."""
        for name, value in self.maps.items():
            if value.shape not in (shape[-2:], (1, *shape[-2:]), shape):
                raise InputError(
                    "the ",
                    Argument(name),
                    f" map has shape {value.shape}, but the images have {shape}; "
                    "cut it to size with camera.crop(x, y, width, height)",
                )

    def describe(self) -> CameraRecord:
        """Plain values for a table's attrs. A map is given by its median, and named under "maps"."""
        record = {name: getattr(self, name) for name in NUMBERS}
        for name, value in self.maps.items():
            record[name] = float(np.median(value))
        if self.maps:
            record["maps"] = list(self.maps)
        if self.sensor:
            record["file"] = self.sensor.name
        return cast(CameraRecord, record)

    def _known(self, name: str, ideal: float) -> Floats:
        value = getattr(self, name)
        return np.asarray(ideal if value is None else value, np.float64)


def _number_or_map(name: str, value: ArrayLike, above: float | None = None, least: float | None = None) -> Any:
    array = checks.numbers(name, value, above=above, least=least)
    if array.ndim == 1 or array.size == 0:
        raise InputError(Argument(name), f" has shape {array.shape}, but a map needs rows and columns")
    return array.copy() if array.ndim else float(array)
