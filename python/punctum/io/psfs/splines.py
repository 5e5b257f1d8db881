"""The spline calibrations of Picasso and SMAP, which hold 64 coefficients a voxel."""

import json
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from punctum.errors import InputError
from punctum.io.matlab import read_variables
from punctum.io.sizes import read_dataset
from punctum.psf import Spline
from punctum.support.types import Floats

_MAX_COEFFICIENTS = 2**28  # a gigabyte in single precision, and far more than any PSF needs


def read_picasso(file: h5py.File) -> Spline:
    settings = json.loads(file.attrs["metadata"])
    if "coefficients" not in file or not isinstance(settings, dict):
        raise InputError("this file of Picasso's holds no spline calibration")
    if settings.get("model") != "spline-3d" or settings.get("oversampling", 1) != 1:
        raise InputError(f"its model is {settings.get('model')!r}; only Picasso's one-channel 'spline-3d' is supported")
    _, columns, rows, slices = file["coefficients"].shape  # the shape is only nominal
    samples = _samples(_read(file["coefficients"]).reshape(slices, rows, columns, 4, 4, 4))
    step = settings["z_step_nm"]
    focus_slice = settings["z_center"]
    if not settings.get("correct_z_bias"):
        focus_slice = settings.get("z_init", focus_slice)
    psf = Spline(samples / settings.get("photon_scale", _total(samples)), z_step=step, first_z=-step * focus_slice)
    return psf.with_z_scale(settings.get("magnification_factor", 1))


def read_smap(path: Path) -> Spline:
    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            return _smap(_Matlab73(file))
    return _smap(read_variables(path, "SXY", "cspline"))


def _smap(variables: Any) -> Spline:
    entry = _only(variables["SXY"], "channels or regions") if "SXY" in variables else variables
    if "cspline" not in entry:
        raise InputError("this MATLAB file has no cspline, so it is not a spline calibration of SMAP")
    spline = entry["cspline"]
    cells = np.asarray(_only(spline["coeff"], "channels"))
    if cells.ndim != 4 or cells.shape[3] != 64:
        raise InputError(f"its coefficients have the shape {cells.shape}, not (rows, columns, slices, 64)")
    # The powers come in the order z, column, row.
    samples = _samples(cells.reshape(*cells.shape[:3], 4, 4, 4).transpose(2, 0, 1, 3, 5, 4))
    x = y = float(spline["x0"]) - 0.5 if "x0" in spline else samples.shape[2] / 2
    if "EMon" in entry and np.any(entry["EMon"]):  # SMAP mirrored the beads
        samples = samples[..., ::-1]
        x = samples.shape[2] - x
    step = float(spline["dz"])
    return Spline(samples / _total(samples), z_step=step, first_z=-float(spline["z0"]) * step, centre=(x, y))


def _only(value: Any, what: str) -> Any:
    """The content of a list or a cell array of one entry. Any other value is returned as it is."""
    if isinstance(value, list) or getattr(value, "dtype", None) == np.dtype(object):
        if len(value) != 1:
            raise InputError(f"it calibrates {len(value)} {what}; only a calibration of one is supported")
        return value[0]
    return value


class _Matlab73:
    """A struct in an HDF5 file, seen as `loadmat` shows one in the older format."""

    def __init__(self, group: h5py.Group) -> None:
        self._group = group

    def __contains__(self, name: str) -> bool:
        return name in self._group

    def __getitem__(self, name: str) -> Any:
        return self._value(self._group[name])

    def _value(self, node: Any) -> Any:
        if isinstance(node, h5py.Group):
            return _Matlab73(node)
        if h5py.check_dtype(ref=node.dtype):
            return self._value(self._group[_only(list(_read(node).flat), "channels or regions")])
        return np.zeros(0) if "MATLAB_empty" in node.attrs else _read(node).T.squeeze()


def _read(dataset: h5py.Dataset) -> NDArray[Any]:
    if dataset.size > _MAX_COEFFICIENTS:
        raise InputError(f"{dataset.name} has the shape {dataset.shape}, which is too large for a PSF")
    return np.asarray(read_dataset(dataset))


def _samples(cells: NDArray[Any]) -> Floats:
    """The values at the knots, from [slice, row, column, power of z, of y, of x]."""
    # A voxel's constant term is the value at its first knot, and the sum of its terms is the value at its last.
    for axis in (2, 1, 0):
        last_knots = np.take(cells, [-1], axis).sum(axis=-1, dtype=np.float64)
        cells = np.concatenate([cells[..., 0], last_knots], axis)
    return cells


def _total(samples: Floats) -> float:
    """The light in the brightest slice."""
    total = float(samples.sum(axis=(1, 2)).max())
    if not total > 0:
        raise InputError("its spline holds no light")
    return total
