"""The options that describe a PSF. A command takes them as one parameter, through `option_groups`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from punctum.psf import Psf

MODELS = ("gaussian", "airy", "born-wolf", "astigmatic")

_OPTICS = ("wavelength", "na", "index")
_TAKES = {
    "gaussian": ("sigma", "sigma_y"),
    "airy": _OPTICS,
    "born-wolf": _OPTICS,
    "astigmatic": ("sigma", "sigma_y", "gamma", "depth"),
}


@dataclass(frozen=True)
class PsfFlags:
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help=f"The PSF: {', '.join(MODELS)}. [default: gaussian with --sigma, and else airy]"
        ),
    ] = None
    sigma: Annotated[
        float | None,
        typer.Option(metavar="NM", help="Of a Gaussian. [default: 0.21 wavelength / NA]"),
    ] = None
    sigma_y: Annotated[float | None, typer.Option(metavar="NM", help="If it differs from --sigma.")] = None
    wavelength: Annotated[float | None, typer.Option(metavar="NM", help="Of the emitted light.")] = None
    na: Annotated[float | None, typer.Option("--na", metavar="NA", help="The objective's numerical aperture.")] = None
    index: Annotated[float | None, typer.Option(metavar="N", help="Refractive index of the immersion medium.")] = None
    gamma: Annotated[float | None, typer.Option(metavar="NM", help="Astigmatism: z of the focus in x.")] = None
    depth: Annotated[float | None, typer.Option(metavar="NM", help="Astigmatism: the depth of focus.")] = None
    file: Annotated[
        Path | None,
        typer.Option("--psf", metavar="FILE", help="A 3D calibration: ours, Picasso's, ThunderSTORM's or SMAP's."),
    ] = None
    z_scale: Annotated[
        float | None, typer.Option(metavar="FACTOR", help="For index mismatch, with --psf. [default: the file's]")
    ] = None

    @property
    def kind(self) -> str:
        if self.model is not None:
            return model_name("--model", self.model)
        return "astigmatic" if self.gamma is not None else "gaussian" if self.sigma is not None else "airy"

    def psf(self) -> "Psf":
        """Raises if an option is missing, impossible, or of no use to the model."""
        from punctum import _checks
        from punctum.psf import Airy, Astigmatic, BornWolf, Gaussian

        if self.file is not None:
            return self._load(self.file)
        takes = self._takes()
        for name, value in vars(self).items():
            if value is not None and name not in ("model", *takes):
                model = f"{self.kind} model{' with --sigma' if name in _OPTICS else ''}"
                raise ValueError(f"--{name.replace('_', '-')} {value:g} is of no use to the {model}")
        if "wavelength" in takes:
            wavelength, na = self._needs("wavelength", "na")
            if self.kind == "born-wolf":
                return BornWolf(wavelength, na, self._needs("index")[0])
            if self.index is not None:
                BornWolf(wavelength, na, self.index)  # the NA must be possible in this medium
            airy = Airy(wavelength, na)
            if self.kind == "airy":
                return airy
        if self.sigma is None:
            from punctum.theory.profiles import AIRY_SIGMA

            sigma = AIRY_SIGMA / airy.alpha
        else:
            sigma = _checks.number("sigma", self.sigma, above=0)
        widths = sigma, sigma if self.sigma_y is None else _checks.number("sigma_y", self.sigma_y, above=0)
        if self.kind == "astigmatic":
            return Astigmatic(*widths, *self._needs("gamma", "depth"))
        return Gaussian(sigma if self.sigma_y is None else widths)

    def only(self, model: str) -> "PsfFlags":
        """Those of the options that this model can use."""
        flags = replace(self, model=model)
        return PsfFlags(model, **{name: getattr(self, name) for name in flags._takes()})

    def _load(self, file: Path) -> "Psf":
        from punctum.io.psfs import load_psf

        for name, value in vars(self).items():
            if value is not None and name not in ("file", "z_scale"):
                raise ValueError(f"--{name.replace('_', '-')} {value} is of no use with --psf, which holds the model")
        return load_psf(file, z_scale=self.z_scale)

    def _takes(self) -> tuple[str, ...]:
        return _TAKES[self.kind] + (_OPTICS if self.sigma is None else ())

    def _needs(self, *names: str) -> list[float]:
        if missing := [f"--{name}" for name in names if getattr(self, name) is None]:
            other = ", or --sigma for a Gaussian" if "na" in names and self.model is None else ""
            other = other or (", or --sigma" if "na" in names and "sigma" in _TAKES[self.kind] else "")
            raise ValueError(f"the {self.kind} model needs {' and '.join(missing)}{other}")
        return [getattr(self, name) for name in names]


def model_name(option: str, text: str) -> str:
    """One of `MODELS`, however it was spelled."""
    names = {name.replace("-", ""): name for name in MODELS}
    if (key := "".join(filter(str.isalpha, text.lower()))) not in names:
        raise ValueError(f"{option} {text!r} must be one of {', '.join(MODELS)}")
    return names[key]
