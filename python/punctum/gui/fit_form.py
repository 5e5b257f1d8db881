"""The choices that go into a fit: the model, the estimator and which parameters are free."""

import math
from typing import Any

import pandas as pd

from punctum.fitting.stack import with_accuracy
from punctum.gui.fields import Check, Choice, Form, Number, Text
from punctum.gui.psf_form import PsfForm
from punctum.imaging.noise import LAWS
from punctum.imaging.parameters import free_names
from punctum.psf import Psf

UNITS = dict.fromkeys(("x", "y", "z", "distance", "sigma", "sigma_x", "sigma_y"), "nm") | {
    "alpha": "1/nm",
    "angle": "rad",
    "tilt": "rad",
    "background": "per pixel",
}

_INTEGRATED = ("airy", "born-wolf")
_OWN = {"gaussian": ("sigma", "sigma_x", "sigma_y"), "airy": ("alpha",), "born-wolf": ("z", "alpha")}
_USUAL = "usual"
_WIDTHS = ("sigma", "sigma_x", "sigma_y", "alpha")
_PARAMETERS = ("x", "y", "z", "distance", "angle", "tilt", "imbalance", "photons", "background", *_WIDTHS)
_USUALLY_FIXED = ("imbalance", *_WIDTHS)


class FitForm(Form):
    """With `usual`, the first model has that label, and stands for the PSF given to `offer`."""

    def __init__(self, usual: str | None = None) -> None:
        self._usual: Psf | None = None
        self.profile = PsfForm({usual: _USUAL} if usual else None)
        self.model = self.profile.model
        self.accuracy = Number(hint="1e-6 of the peak")
        self.method = Choice({"maximum likelihood": "mle", "least squares": "lsq"})
        self.noise = Choice({"the camera's": None} | {law.replace("_", " "): law for law in LAWS})
        self.pair = Check("Two emitters, and their distance")
        self.free = {name: Check(name, name not in _USUALLY_FIXED, tip="Untick to fix it") for name in _PARAMETERS}
        self.values = {name: Number() for name in _PARAMETERS}
        super().__init__({"": self.profile, "Integration accuracy": self.accuracy})
        self.add("Estimator", self.method)
        self.add("Noise law", self.noise)
        self.add("", self.pair)
        self.add("", Text("Ticked parameters are fitted, and the others fixed:"))
        for name, field in self.values.items():
            field.label = f"the value of {name}"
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
        return with_accuracy(self.profile.flags().psf(), self._accuracy())

    def settings(self) -> dict[str, Any]:
        """The other arguments of `fit_stack`. Those that are as by default are None."""
        names = self._names()
        free = tuple(name for name in names if self.free[name].value)
        initial = {
            name: self.values[name].value if name in (*free, *_USUALLY_FIXED) else self.values[name].needed()
            for name in names
        }
        return {
            "pair": self.pair.value,
            "free": None if free == free_names(None, self.psf(), self.pair.value) else free,
            "method": self.method.value,
            "noise": self.noise.value,
            "initial": {name: value for name, value in initial.items() if value is not None},
        }

    def options(self) -> dict[str, Any]:
        """The same as options of ``punctum fit``."""
        settings = self.settings()
        initial = [f"{name}={value!r}" for name, value in settings["initial"].items()]
        settings |= {"initial": initial, "method": self.method.value == "lsq" and "lsq"}
        return self.profile.options() | {"accuracy": self._accuracy()} | settings

    def _accuracy(self) -> Any:
        return self.accuracy.value if self.model.value in _INTEGRATED else None

    def _names(self) -> list[str]:
        """The parameters that this model has."""
        own = (_OWN | {_USUAL: getattr(self._usual, "own_names", ())}).get(self.model.value, ("z",))
        pair = ("distance", "angle", "imbalance", *["tilt"] * ("z" in own)) * self.pair.value
        return [name for name in _PARAMETERS if name in ("x", "y", "photons", "background", *own, *pair)]

    def _arrange(self) -> None:
        self.show_row(self.accuracy, self.model.value in _INTEGRATED)
        names = self._names()
        for name, field in self.values.items():
            self.show_row(field, name in names)
            unit = f" ({UNITS[name]})" if name in UNITS else ""
            fixed = "the profile's" if name in _WIDTHS else "0" if name == "imbalance" else f"value{unit}"
            field.setPlaceholderText(f"start{unit}" if self.free[name].value else fixed)


def describe_fit(fit: "pd.Series[Any]") -> str:
    """Each fitted parameter with its error, to the digits that the error leaves."""
    parts = []
    for name in ("distance", *(name for name in _PARAMETERS if name != "distance"), "counts"):
        if name in fit and math.isfinite(value := fit[name]):
            error = fit[f"{name}_error"]
            digits = max(1 - math.floor(math.log10(error)), 0) if 0 < error < math.inf else None
            number = f"{value:.6g}" if digits is None else f"{value:.{digits}f} \u00b1 {error:.{digits}f}"
            words = [name, number, UNITS.get(name, ""), "(fixed)" * bool(error == 0)]
            parts.append(" ".join(filter(None, words)).replace(" ", "\u00a0"))
    verdicts = [
        "p\u00a0<\u00a01e-9" if fit["p_value"] < 1e-9 else f"p\u00a0=\u00a0{fit['p_value']:.2g}",
        *[str(fit["status"]).replace("_", " ")] * (fit["status"] != "ok"),
    ]
    if "resolved" in fit and not fit["resolved"]:
        verdicts.append("one emitter could have made this image")
    return ",  ".join(parts + verdicts)
