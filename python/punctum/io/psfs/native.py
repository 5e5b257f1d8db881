"""Our PSF file: HDF5, with the parameters as JSON in an attribute and a spline's samples as a dataset.

A joint PSF has a group of that form for each channel.
"""

import json
import os
from dataclasses import asdict, fields
from typing import Any

import h5py
import numpy as np

from punctum import __version__
from punctum.errors import InputError
from punctum.io.output import whole_file
from punctum.io.sizes import read_dataset
from punctum.io.versions import check_format_version
from punctum.psf import Astigmatic, DepthPsf, JointPsf, Optics, Spline, Vectorial, WidthCurves
from punctum.psf.joint import JointChannel
from punctum.psf.spline import MAX_SIDE, MAX_SLICES
from punctum.support import checks
from punctum.support.polynomial import Polynomial

FORMAT = "punctum-psf"
VERSION = 2

# The names of these classes' fields are keys in stored files.
_KINDS: dict[str, Any] = {
    "astigmatic": Astigmatic,
    "spline": Spline,
    "width_curves": WidthCurves,
    "vectorial": Vectorial,
    "joint": JointPsf,
}
_KINDS_OF_VERSION_1 = ("astigmatic", "spline", "width_curves")
_CHANNEL_GROUPS = ("first", "second")


def save_psf(psf: DepthPsf, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write a 3D PSF for `load_psf` and the commands. One from `calibrate` keeps its table of beads, as a record."""
    checks.instance("psf", psf, DepthPsf, "the result of calibrate()")
    with whole_file(path, overwrite) as partial, h5py.File(partial, "w") as file:
        _write_group(psf, file)
        file.attrs.update(format=FORMAT, version=_version_of(file.attrs["type"]), punctum=__version__)
        if psf.calibration:
            file["beads"] = psf.calibration.beads.to_json(orient="records")


def _write_group(psf: DepthPsf, group: h5py.Group) -> None:
    kind = psf.describe()["type"]
    parameters = {field.name: getattr(psf, field.name) for field in fields(_KINDS[kind])}
    if "samples" in parameters:
        group.create_dataset("samples", data=parameters.pop("samples"), fletcher32=True)
    if isinstance(psf, JointPsf):
        for name, channel in zip(_CHANNEL_GROUPS, psf.channels, strict=True):
            _write_group(channel.psf, group.create_group(name))
        parameters["channels"] = [{"name": own.name, "region": own.region, "focus": own.focus} for own in psf.channels]
        parameters["map"] = {name: part.tolist() for name, part in asdict(psf.map).items()}
    group.attrs.update(type=kind, parameters=json.dumps(parameters, default=asdict))


def _version_of(kind: str) -> int:
    """A file states the version in which its kind last changed, so that earlier releases open all that they can."""
    return 1 if kind in _KINDS_OF_VERSION_1 else VERSION


def read(file: h5py.File) -> DepthPsf:
    if str(file.attrs.get("format")) != FORMAT:
        raise InputError("this HDF5 file is not a PSF of punctum or Picasso")
    check_format_version(file.attrs["version"], _version_of(str(file.attrs.get("type"))))
    parameters = _parameters_in(file)
    if "channels" in parameters:
        parameters["channels"] = [
            JointChannel(**own, psf=_KINDS[file[name].attrs["type"]](**_parameters_in(file[name])))
            for name, own in zip(_CHANNEL_GROUPS, parameters["channels"], strict=True)
        ]
        parameters["map"] = Polynomial(**{name: np.array(part, float) for name, part in parameters["map"].items()})
    psf: DepthPsf = _KINDS[file.attrs["type"]](**parameters)
    return psf


def _parameters_in(group: h5py.Group) -> dict[str, Any]:
    parameters: dict[str, Any] = json.loads(group.attrs["parameters"])
    if "samples" in group:
        if group["samples"].size > MAX_SLICES * MAX_SIDE**2:
            raise InputError(f"its samples have the shape {group['samples'].shape}, which is too large for a PSF")
        parameters["samples"] = read_dataset(group["samples"])
    if "optics" in parameters:
        parameters["optics"] = Optics(**parameters["optics"])
    return parameters
