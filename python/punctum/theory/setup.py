"""A microscope and what it looks at, as one value that can be varied."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from punctum import _core
from punctum.errors import Argument, InputError, MissingArgument
from punctum.imaging.camera import Camera
from punctum.imaging.parameters import free_names
from punctum.psf import Psf
from punctum.psf.pair import FLAT
from punctum.support import checks
from punctum.theory.motion import blur_variance, blurred_psf, check_diffusion
from punctum.theory.profiles import check_depth, check_widths
from punctum.theory.record import SetupRecord

MOST_STEPS = 1000
_WIDEST_SCENE = 4096  # pixels
_CAMERA_VARIABLES = ("pixel_size", "read_noise", "em_gain")


def covering_box(psf: Psf, camera: Camera, z: ArrayLike = 0, distance: ArrayLike = 0) -> tuple[int, int]:
    """The smallest odd square of pixels that holds the spot, or both of a pair, wherever it is in the central pixel."""
    check_depth(psf, z)
    half = float(np.max(distance, initial=0)) / 2
    depths = (float(np.min(z)) - half, float(np.max(z)) + half) if psf.has_depth else (0,)
    radius = max(psf.spot_radius(depth, camera.pixel_size) for depth in depths) + half
    side = 2 * math.ceil(radius / camera.pixel_size) + 1
    if side > _WIDEST_SCENE:
        raise InputError(f"a scene {2 * radius:.6g} nm wide takes too many pixels of {camera.pixel_size:g} nm")
    return side, side


def sweep_values(name: str, values: ArrayLike) -> list[float]:
    steps = checks.numbers(name, values)
    if steps.ndim != 1 or not 0 < len(steps) <= MOST_STEPS:
        raise InputError(
            "a sweep of ", Argument(name), f" takes a list of 1 to {MOST_STEPS} values, not shape {steps.shape}"
        )
    return list(map(float, steps))


@dataclass(frozen=True)
class Setup:
    """One emitter, or a pair, in a square box of pixels.

    Parameters
    ----------
    photons, background : float
        In one exposure: the total of each emitter, and per pixel.
    box : int, optional
        Pixels along a side. By default, enough to hold the spot.
    x, y, z : float
        In nm from the centre of the box and from the focus; for a pair, of the midpoint.
    distance, angle, tilt : float, optional
        A `distance` in nm makes the emitter a pair. The angles are in radians: from +x towards +y, and from +z.
    exposure, magnification : float, optional
        Those at which the photons and the camera's pixel size hold. They are needed only in order to be varied.
    diffusion : float, optional
        The emitter's diffusion coefficient in µm²/s, which blurs its spot during the `exposure`. The limits are then
        those of its mean position.
    """

    psf: Psf
    camera: Camera
    photons: float = 1000
    background: float = 0
    box: int | None = None
    x: float = 0
    y: float = 0
    z: float = 0
    distance: float | None = None
    angle: float = 0
    tilt: float = FLAT
    exposure: float | None = None
    magnification: float | None = None
    diffusion: float | None = None

    def __post_init__(self) -> None:
        check_widths(self.psf, self.camera)
        for name in ("x", "y", "z", "angle", "tilt"):
            checks.number(name, getattr(self, name))
        for name in ("photons", "background", "distance"):
            checks.number(name, getattr(self, name) or 0, least=0)
        for name in ("exposure", "magnification"):
            if getattr(self, name) is not None:
                checks.number(name, getattr(self, name), above=0)
        if self.diffusion is not None:
            checks.number("diffusion", self.diffusion, least=0)
            check_diffusion(self.psf, self.exposure, self.distance)
        if self.box is not None:
            checks.whole("box", self.box, 2, _core.MAX_IMAGE_SIDE)
        check_depth(self.psf, self.z)
        if self.tilt != FLAT and not self.psf.has_depth:
            raise InputError("a ", Argument("tilt"), " needs a PSF that changes with depth (Born-Wolf or astigmatic)")
        if self.distance is None and (self.angle or self.tilt != FLAT):
            raise InputError("an angle or a tilt belongs to a pair: give its ", Argument("distance"), " too")
        for name in ("x", "y"):
            if abs(getattr(self, name)) > self.field / 2:
                raise InputError(
                    Argument(name, getattr(self, name)),
                    f" is from the centre of a box {self.field:g} nm wide, so outside it",
                )

    @property
    def shape(self) -> tuple[int, int]:
        return (self.box, self.box) if self.box else covering_box(self.spot, self.camera, self.z, self.distance or 0)

    @property
    def blur(self) -> float:
        """The variance in nm² that diffusion adds to the spot along one axis."""
        return blur_variance(self.diffusion or 0, self.exposure or 0)

    @property
    def spot(self) -> Psf:
        """The PSF, or for an emitter that diffuses the Gaussian that its image is on average."""
        return self.psf if self.diffusion is None else blurred_psf(self.psf, self.blur)

    @property
    def field(self) -> float:
        """The side of the box in nm."""
        return self.shape[0] * self.camera.pixel_size

    @property
    def parameters(self) -> dict[str, Any]:
        """The parameters as `expected_image` and `crlb` take them."""
        values = {"x": self.field / 2 + self.x, "y": self.field / 2 + self.y}
        values |= {"photons": self.photons, "background": self.background}
        if self.psf.has_depth:
            values["z"] = self.z
        if self.distance is not None:
            values |= {"distance": self.distance, "angle": self.angle}
            if self.psf.has_depth:
                values["tilt"] = self.tilt
        return values

    def unknowns(self, free: str | Iterable[str] | None = None, psf: Psf | None = None) -> tuple[str, ...]:
        """`free`, or by default what a fit finds, with the true PSF or with `psf`."""
        return free_names(free, psf or self.psf, self.distance is not None)

    def single(self) -> "Setup":
        """The same set-up with one emitter in place of a pair."""
        return replace(self, box=self.shape[0], distance=None, angle=0, tilt=FLAT)

    def still(self) -> "Setup":
        """The same set-up with an emitter at rest, whose PSF is this one's `spot`."""
        return replace(self, psf=self.spot, diffusion=None)

    def vary(self, name: str, value: float) -> "Setup":
        """Changes one number: a field of this class or of its PSF, "pixel_size", "read_noise" or "em_gain".

        A new pixel size or magnification keeps the width of the box, as nearly as whole pixels can, and the
        background per area. A box that was not given stays odd, so that the emitter keeps its place in the central
        pixel. A new exposure keeps the photons and the background per second.
        """
        checks.choice("the swept parameter", name, [*_scene_fields(), *_CAMERA_VARIABLES, *self.psf.variables])
        if name == "exposure":
            return self._with_exposure(checks.number(name, value, above=0))
        if name == "magnification":
            return self._with_magnification(checks.number(name, value, above=0))
        if name == "pixel_size":
            return self._with_pixel_size(checks.number(name, value, above=0))
        value = checks.number(name, value)
        change: dict[str, Any] = {name: int(value) if name == "box" and value.is_integer() else value}
        if name in _scene_fields():
            return replace(self, **change)
        if name in self.psf.variables:
            return replace(self, psf=self.psf.varied(name, value))
        return replace(self, camera=replace(self.camera, **change))

    def sweep(self, name: str, values: ArrayLike) -> list["Setup"]:
        """`vary` for each value. A box that was not given is the one that holds the spot in all of them."""
        setups = [self.vary(name, value) for value in sweep_values(name, values)]
        box = max(setup.shape[0] for setup in setups)
        return [replace(setup, box=setup.box or box) for setup in setups]

    def describe(self, steps: Iterable["Setup"] = ()) -> SetupRecord:
        """Plain values for a table's attrs. The box is that of the `steps` of a sweep, if they share it."""
        steps = list(steps)
        boxes = {step.shape[0] for step in steps}
        share_pixels = all(step.camera.pixel_size == self.camera.pixel_size for step in steps)
        box = boxes.pop() if share_pixels and len(boxes) == 1 else self.shape[0]
        scene = {name: getattr(self, name) for name in _scene_fields()} | {"box": box}
        return SetupRecord(psf=self.psf.describe(), camera=self.camera.describe(), scene=scene)

    def _with_exposure(self, exposure: float) -> "Setup":
        ratio = exposure / self._reference("exposure")
        return replace(self, exposure=exposure, photons=self.photons * ratio, background=self.background * ratio)

    def _with_magnification(self, magnification: float) -> "Setup":
        return self.vary("pixel_size", self.camera.pixel_size * self._reference("magnification") / magnification)

    def _with_pixel_size(self, pixel_size: float) -> "Setup":
        if not self.psf.has_density:
            raise InputError("this PSF is known on its camera's pixels only, so they cannot be varied")
        ratio = pixel_size / self.camera.pixel_size
        across = self.field / pixel_size
        return replace(
            self,
            camera=replace(self.camera, pixel_size=pixel_size),
            box=max(round(across), 2) if self.box else max(nearest_odd(across), 3),
            background=self.background * ratio**2,
            magnification=self.magnification and self.magnification / ratio,
        )

    def _reference(self, name: str) -> float:
        """The exposure or the magnification at which the other numbers hold."""
        value: float | None = getattr(self, name)
        if value is None:
            raise MissingArgument("to vary the ", Argument(name), ", give the one at which the other numbers hold")
        return value


def nearest_odd(number: float) -> int:
    return 2 * round((number - 1) / 2) + 1


def _scene_fields() -> list[str]:
    return [field.name for field in fields(Setup) if field.name not in ("psf", "camera")]
