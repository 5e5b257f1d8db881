"""Opens a calibration, and tells by its content which program wrote it."""

import os
from pathlib import Path

import h5py

from punctum.io.movies.errors import reading
from punctum.io.psfs import native, splines
from punctum.psf import DepthPsf
from punctum.psf.depth import check_z_scale


def load_psf(path: str | os.PathLike[str], *, z_scale: float | None = None) -> DepthPsf:
    """Read a 3D PSF.

    Whichever program made it, z rises with the slice number of the bead stack. That is ThunderSTORM's sign, and
    the opposite of Picasso's and SMAP's.

    Parameters
    ----------
    path : path
        A file of `save_psf` or ``punctum calibrate``, Picasso's astigmatic YAML or spline HDF5, ThunderSTORM's YAML,
        or SMAP's ``_3dcal.mat``.
    z_scale : float, optional
        The factor for refractive-index mismatch, in place of the file's own. Only our files and Picasso's hold one.
    """
    if z_scale is not None:
        z_scale = check_z_scale(z_scale)
    path = Path(path).expanduser()
    with path.open("rb") as file:
        is_matlab = file.read(6) == b"MATLAB"
    with reading(path):
        psf = splines.read_smap(path) if is_matlab else _read_hdf5_or_yaml(path)
    return psf if z_scale is None else psf.with_z_scale(z_scale)


def _read_hdf5_or_yaml(path: Path) -> DepthPsf:
    if not h5py.is_hdf5(path):
        from punctum.io.psfs import curves  # with a parser of YAML, which our own files do not need

        return curves.read(path)
    with h5py.File(path) as file:
        return splines.read_picasso(file) if "metadata" in file.attrs else native.read(file)
