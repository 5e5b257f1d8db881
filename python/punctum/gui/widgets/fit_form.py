"""The choices that go into a fit: the model, the estimator and which parameters are free."""

import math
from typing import Any

import pandas as pd

from punctum.gui.widgets.fields import Check, Choice, Form, Number, Text
from punctum.gui.widgets.psf_form import OwnChoice, PsfForm
from punctum.imaging.noise import LAWS
from punctum.imaging.parameters import free_names
from punctum.options.declaration import as_typed
from punctum.psf import Psf

_USUAL = "usual"
_WIDTHS = ("sigma", "sigma_x", "sigma_y", "alpha")
_PARAMETERS = ("x", "y", "z", "distance", "angle", "tilt", "imbalance", "photons", "background", *_WIDTHS)
_USUALLY_FIXED = ("imbalance", *_WIDTHS)
_PARAMETERS_OF_MODEL = {"gaussian": ("sigma", "sigma_x", "sigma_y"), "airy": ("alpha",), "born-wolf": ("z", "alpha")}
_UNITS = {
    **dict.fromkeys(("x", "y", "z", "distance", "sigma", "sigma_x", "sigma_y"), "nm"),
    "alpha": "1/nm",
    "angle": "rad",
    "tilt": "rad",
    "background": "per pixel",
}
_SMALLEST_P = 1e-9  # below this, the digits of a p-value tell nothing more


def noise_choice() -> Choice:
    """Offers every noise law, after None for the one that suits the camera."""
    return Choice({"the camera's": None} | {law.replace("_", " "): law for law in LAWS})


class FitForm(Form):
    """With `usual`, the first model has that label, and stands for the PSF given to `offer`."""

    def __init__(self, usual: str | None = None) -> None:
        super().__init__()
        self._usual: Psf | None = None
        self.profile = PsfForm(OwnChoice(_USUAL, usual) if usual else None)
        self.model = self.profile.model
        self.method = Choice({"maximum likelihood": "mle", "least squares": "lsq"})
        self.noise = noise_choice()
        self.pair = Check("Two emitters, and their distance")
        self.free = {name: Check(name, name not in _USUALLY_FIXED, tip="Untick to fix it") for name in _PARAMETERS}
        self.values = {name: Number(called=f"the value of {name}") for name in _PARAMETERS}

        self.add("", self.profile)
        self.add("Estimator", self.method)
        self.add("Noise law", self.noise)
        self.add("", self.pair)
        self.add("", Text("Ticked parameters are fitted, and the others fixed:"))
        for name, field in self.values.items():
            self._layout.addRow(self.free[name], field)
            self.free[name].changed.connect(self.changed)
        self.changed.connect(self._arrange)
        self._arrange()

    def offer(self, usual: Psf) -> None:
        self._usual = usual
        self._arrange()

    def psf(self) -> Psf:
        if self.model.value == _USUAL:
            assert self._usual is not None
            return self._usual
        return self.profile.options().psf()

    def settings(self) -> dict[str, Any]:
        """The other arguments of `fit_stack`. Those that are as by default are None."""
        names = self._parameter_names()
        free = tuple(name for name in names if self.free[name].value)
        initial = {}
        for name in names:
            has_default = name in free or name in _USUALLY_FIXED
            value = self.values[name].value if has_default else self.values[name].needed()
            if value is not None:
                initial[name] = value
        return {
            "pair": self.pair.value,
            "free": None if free == free_names(None, self.psf(), self.pair.value) else free,
            "method": self.method.value,
            "noise": self.noise.value,
            "initial": initial,
        }

    def as_typed(self) -> dict[str, Any]:
        """The PSF and the settings, as options of ``punctum fit``."""
        settings = self.settings()
        settings["initial"] = [f"{name}={value!r}" for name, value in settings["initial"].items()]
        if settings["method"] == "mle":
            del settings["method"]
        return as_typed(self.profile.options()) | settings

    def _parameter_names(self) -> list[str]:
        """The parameters that the chosen model has."""
        names = {"x", "y", "photons", "background"}
        if self.model.value != _USUAL:
            names.update(_PARAMETERS_OF_MODEL.get(self.model.value, ("z",)))
        elif self._usual is not None:
            names.update(self._usual.own_names)
        if self.pair.value:
            names.update(("distance", "angle", "imbalance"))
            if "z" in names:
                names.add("tilt")
        return [name for name in _PARAMETERS if name in names]

    def _arrange(self) -> None:
        names = self._parameter_names()
        for name, field in self.values.items():
            self.show_row(field, name in names)
            field.setPlaceholderText(_hint(name, is_free=self.free[name].value))


def _hint(name: str, *, is_free: bool) -> str:
    unit = f" ({_UNITS[name]})" if name in _UNITS else ""
    if is_free:
        return f"start{unit}"
    if name in _WIDTHS:
        return "the profile's"
    return "0" if name == "imbalance" else f"value{unit}"


def describe_fit(fit: "pd.Series[Any]") -> str:
    """Lists each fitted parameter with its error, and then the verdicts on the fit."""
    phrases = []
    for name in dict.fromkeys(("distance", *_PARAMETERS, "counts")):
        if name in fit and math.isfinite(fit[name]):
            phrases.append(_describe_parameter(name, fit[name], fit[f"{name}_error"]))
    phrases.append("p < 1e-9" if fit["p_value"] < _SMALLEST_P else f"p = {fit['p_value']:.2g}")
    phrases = [phrase.replace(" ", "\u00a0") for phrase in phrases]  # so that lines break only between them
    if fit["status"] != "ok":
        phrases.append(str(fit["status"]).replace("_", " "))
    if "resolved" in fit and not fit["resolved"]:
        phrases.append("one emitter could have made this image")
    return ",  ".join(phrases)


def _describe_parameter(name: str, value: float, error: float) -> str:
    """The value is given to the second digit of its error."""
    if 0 < error < math.inf:
        decimals = max(1 - math.floor(math.log10(error)), 0)
        words = [name, f"{value:.{decimals}f} \u00b1 {error:.{decimals}f}"]
    else:
        words = [name, f"{value:.6g}"]
    if name in _UNITS:
        words.append(_UNITS[name])
    if error == 0:
        words.append("(fixed)")
    return " ".join(words)
