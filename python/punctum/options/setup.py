"""The options of `limits` and `study` that describe a camera and what it looks at."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

from punctum.errors import InputError
from punctum.options.camera import EmGain, PixelSize, ReadNoise
from punctum.options.declaration import Option
from punctum.options.psf import PsfOptions

if TYPE_CHECKING:
    import pandas as pd

    from punctum.psf import Psf
    from punctum.theory import Setup

_Number = float | None

_DEGREES = ("angle", "tilt")
_CONVERTED = {  # what each stands for, and the option that it takes
    "photon_rate": ("photons", "exposure"),
    "background_rate": ("background", "exposure"),
    "pitch": ("pixel_size", "magnification"),
}


@dataclass(frozen=True)
class SetupOptions:
    pixel_size: PixelSize = None
    pitch: Annotated[_Number, Option("Side of a pixel on the sensor, in micrometres.", metavar="UM")] = None
    magnification: Annotated[_Number, Option("With --pitch, gives the pixel size.", metavar="M")] = None
    read_noise: ReadNoise = None
    em_gain: EmGain = None
    photons: Annotated[_Number, Option("Detected from one emitter.", metavar="N", unset="1000")] = None
    background: Annotated[_Number, Option("Photons per pixel.", metavar="N", unset="0")] = None
    photon_rate: Annotated[_Number, Option("Detected photons per second.", metavar="N/S")] = None
    background_rate: Annotated[_Number, Option("Photons per pixel and second.", metavar="N/S")] = None
    exposure: Annotated[_Number, Option("Seconds; turns the rates into photons.", metavar="S")] = None
    box: Annotated[int | None, Option("Side of the image.", metavar="PIXELS", unset="the spot's")] = None
    x: Annotated[float, Option("From the centre of the box.", metavar="NM")] = 0
    y: Annotated[float, Option("From the centre of the box.", metavar="NM")] = 0
    z: Annotated[float, Option("From the focus.", metavar="NM")] = 0
    distance: Annotated[_Number, Option("To a second emitter, as bright.", metavar="NM")] = None
    angle: Annotated[float, Option("Of the pair, from +x towards +y.", metavar="DEGREES")] = 0
    tilt: Annotated[float, Option("Of the pair, from the optical axis.", metavar="DEGREES")] = 90

    def setup(self, psf: "Psf") -> "Setup":
        from punctum.imaging.camera import Camera
        from punctum.theory import Setup

        return Setup(
            psf,
            Camera(self._pixel_size(), read_noise=self.read_noise, em_gain=self.em_gain),
            self._count("photons", "photon_rate", 1000),
            self._count("background", "background_rate", 0),
            *(self.box, self.x, self.y, self.z, self.distance, math.radians(self.angle), math.radians(self.tilt)),
            *(self.exposure, self.magnification),
        )

    def _pixel_size(self) -> float:
        from punctum.support.checks import number

        if self.pixel_size is not None and self.pitch is None:
            return self.pixel_size
        if self.pixel_size is not None or self.pitch is None or self.magnification is None:
            raise InputError("give either --pixel-size in nm, or --pitch in micrometres with --magnification")
        if not 0.1 <= self.pitch <= 1000:
            raise InputError(f"--pitch {self.pitch:g} must be in micrometres, such as 6.5 or 16")
        return 1000 * self.pitch / number("magnification", self.magnification, above=0)

    def _count(self, name: str, rate_name: str, default: float) -> float:
        from punctum.support.checks import number

        count, rate, option = getattr(self, name), getattr(self, rate_name), f"--{rate_name.replace('_', '-')}"
        if rate is None:
            return default if count is None else float(count)
        if count is not None or self.exposure is None:
            raise InputError(f"give either --{name}, or {option} with --exposure in seconds")
        return number(rate_name, rate, least=0) * number("exposure", self.exposure, above=0)


def names(text: str | None) -> list[str] | None:
    return None if text is None else text.lower().replace(",", " ").replace("-", "_").split()


@dataclass(frozen=True)
class Swept:
    """A sweep as `Setup.vary` takes it, and as it was typed."""

    name: str
    values: Any
    typed_name: str
    typed_values: Any

    def as_typed(self, table: "pd.DataFrame") -> "pd.DataFrame":
        typed = table[self.name].map(dict(zip(self.values, self.typed_values, strict=True)))
        return table.assign(**{self.name: typed}).rename(columns={self.name: self.typed_name})


def parse_sweep(text: str, optics: PsfOptions, flags: SetupOptions) -> Swept:
    import numpy as np

    from punctum.support import checks
    from punctum.theory.profiles import gaussian_widths
    from punctum.theory.setup import MOST_STEPS

    name, _, listed = (part.strip() for part in text.lower().partition("="))
    name = name.lstrip("-").replace("-", "_")
    spaced = listed.removesuffix(":log")
    try:
        numbers = [float(part) for part in spaced.split(":" if ":" in listed else ",")]
        if not np.isfinite(numbers).all() or (":" in listed and len(numbers) not in (2, 3)):
            raise ValueError
    except ValueError:
        raise InputError(f"--sweep {text!r} must be like photons=100,300,1000 or photons=100:1000:10[:log]") from None
    values = np.array(numbers)
    if ":" in listed:
        first, last, steps = (*numbers, 21.0)[:3]
        count = checks.whole("the steps of --sweep", int(steps) if steps.is_integer() else steps, 2, MOST_STEPS)
        if spaced != listed and min(first, last) <= 0:
            raise InputError(f"--sweep {text!r} is logarithmic, so both of its ends must be above 0")
        values = np.linspace(first, last, count).round(9) if spaced == listed else np.geomspace(first, last, count)
    if name == "na" and optics.index is not None:  # an Airy pattern does not keep the index that bounds its NA
        replace(optics, na=float(values.max())).psf()
    if name in ("wavelength", "na") and optics.kind == "gaussian" and optics.sigma is None:
        changes: list[dict[str, Any]] = [{name: float(value)} for value in values]
        sigmas = np.array([gaussian_widths(replace(optics, **change).psf())[0] for change in changes])
        return Swept("sigma" if optics.sigma_y is None else "sigma_x", sigmas, name, values)
    if name == "sigma" and optics.kind == "gaussian" and optics.sigma_y is not None:
        return Swept("sigma_x", values, name, values)
    if name in _DEGREES:
        return Swept(name, np.radians(values), f"{name}_degrees", values)
    if name not in _CONVERTED:
        return Swept("n" if name == "index" else name, values, name, values)
    target, needs = _CONVERTED[name]
    if (other := getattr(flags, needs)) is None:
        raise InputError(f"--sweep {text!r} needs --{needs}")
    return Swept(target, values * (1000 / other if name == "pitch" else other), name, values)


def describe(setup: "Setup") -> str:
    """The set-up in two lines."""
    camera = setup.camera
    facts = [f"{setup.shape[0]} x {setup.shape[1]} pixels of {camera.pixel_size:.5g} nm"]
    facts += [f"read noise {camera.read_noise or 0:g}", *([f"EM gain {camera.em_gain:g}"] if camera.excess > 1 else [])]
    facts += [f"{setup.photons:g} photons on {setup.background:g} a pixel"]
    facts += [f"{name} {getattr(setup, name):g} nm" for name in ("x", "y", "z", "distance") if getattr(setup, name)]
    return f"{describe_psf(setup.psf)}\n{', '.join(facts)}"


def describe_psf(psf: "Psf") -> str:
    hidden = ("type", "accuracy", "z_range", "sha256", "x", "y")
    numbers = {
        name: value
        for name, value in psf.describe().items()
        if name not in hidden and value and (name, value) != ("z_scale", 1)
    }
    listed = (
        f"{name} {value:.5g}" if isinstance(value, float) else f"{name} {value}" for name, value in numbers.items()
    )
    return f"{type(psf).__name__} PSF: {', '.join(listed)}"
