"""A PSF model and its numbers."""

from collections.abc import Mapping
from typing import Any

from punctum.errors import InputError
from punctum.gui.fields import Choice, FileChoice, Form, Number, row
from punctum.options.psf import PsfOptions

MODELS = {
    "Airy": "airy",
    "Gaussian": "gaussian",
    "Born-Wolf (3D)": "born-wolf",
    "Astigmatic (3D)": "astigmatic",
    "3D calibration": "file",
}

_ROWS = {  # the models that have it, and each field's name in a message and its hint
    "Wavelength, NA": (("airy", "born-wolf"), {"wavelength": ("the wavelength", "nm"), "na": ("the NA", "NA")}),
    "Refractive index": (("born-wolf",), {"index": ("the refractive index", "of the immersion")}),
    "Sigma (nm)": (
        ("gaussian", "astigmatic"),
        {"sigma": ("sigma", "in x"), "sigma_y": ("sigma in y", "in y, if other")},
    ),
    "Astigmatism (nm)": (
        ("astigmatic",),
        {"gamma": ("the focus in x", "focus in x"), "depth": ("the depth of focus", "depth of focus")},
    ),
    "Scale of z": (("file",), {"z_scale": ("the scale of z", "the file's")}),
}
_OPTIONAL = ("sigma_y", "z_scale")


class PsfForm(Form):
    """`first` holds further choices, which come before the `MODELS` and have no fields here."""

    def __init__(self, first: Mapping[str, str] | None = None) -> None:
        self.model, self.calibration = Choice({**(first or {}), **MODELS}), FileChoice("Open a 3D calibration")
        super().__init__({"PSF": self.model, "File": self.calibration})
        self.fields: dict[str, Number] = {}
        self._rows = {}
        for label, (_, fields) in _ROWS.items():
            for name, (words, hint) in fields.items():
                self.fields[name] = Number(hint=hint, tip=words.removeprefix("the "))
                self.fields[name].label = words
            self._rows[label] = row(*(self.fields[name] for name in fields))
            self.add(label, self._rows[label])
        self.model.changed.connect(self._arrange)
        self._arrange()

    @property
    def names(self) -> list[str]:
        """Of the fields that the chosen model has."""
        return [name for models, fields in _ROWS.values() if self.model.value in models for name in fields]

    @property
    def filled(self) -> bool:
        needed = (self.fields[name].text().strip() for name in self.names if name not in _OPTIONAL)
        return all(needed) and (self.model.value != "file" or self.calibration.value is not None)

    def flags(self) -> PsfOptions:
        numbers = {
            name: self.fields[name].value if name in _OPTIONAL else self.fields[name].needed() for name in self.names
        }
        if self.model.value != "file":
            return PsfOptions(self.model.value, **numbers)
        if self.calibration.value is None:
            raise InputError("Choose the file of a 3D calibration.")
        return PsfOptions(file=self.calibration.value, **numbers)

    def options(self) -> dict[str, Any]:
        """The `flags` for `commands.command`."""
        return {"psf" if name == "file" else name: value for name, value in vars(self.flags()).items()}

    def _arrange(self) -> None:
        self.show_row(self.calibration, self.model.value == "file")
        for label, fields in self._rows.items():
            self.show_row(fields, self.model.value in _ROWS[label][0])
