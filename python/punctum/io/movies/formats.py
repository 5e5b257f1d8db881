"""Which reader a file goes to."""

from collections.abc import Callable
from pathlib import Path

from punctum.errors import InputError
from punctum.io.movies.arrays import read_npy, read_npz
from punctum.io.movies.headerless import read_dax, read_raw
from punctum.io.movies.micromanager import NDTIFF_INDEX
from punctum.io.movies.names import contents, is_tiff
from punctum.io.movies.recording import Recording
from punctum.io.movies.tiff import read_tiff
from punctum.io.movies.vendors.andor import read_sif
from punctum.io.movies.vendors.nikon import read_nd2
from punctum.io.movies.vendors.ome_zarr import read_zarr
from punctum.io.movies.vendors.princeton import read_spe
from punctum.io.movies.vendors.zeiss import read_czi

_READERS: dict[str, Callable[[Path], Recording]] = {
    ".czi": read_czi,
    ".dax": read_dax,
    ".nd2": read_nd2,
    ".npy": read_npy,
    ".npz": read_npz,
    ".raw": read_raw,
    ".sif": read_sif,
    ".spe": read_spe,
    ".zarr": read_zarr,
}

_BIO_FORMATS = "convert it to OME-TIFF with Fiji's Bio-Formats or bfconvert"
_UNSUPPORTED = {
    ".lsm": ("Zeiss LSM", _BIO_FORMATS),
    ".lif": ("Leica LIF", _BIO_FORMATS),
    ".dcimg": ("Hamamatsu DCIMG", "export it as TIFF from the program that recorded it"),
}
_PACKED = {".gz": "gzip", ".bz2": "bzip2", ".xz": "xz", ".zip": "ZIP"}


def is_movie(path: Path) -> bool:
    """Whether the file is named as a movie, be it of a kind that is not read."""
    suffix = path.suffix.lower()
    if suffix in _PACKED:
        return is_movie(path.with_suffix(""))
    return is_tiff(path) or suffix in _READERS or suffix in _UNSUPPORTED


def read_file(path: Path, *, all_positions: bool) -> Recording:
    """Reads the recording that a file is part of; `all_positions` brings in positions that have files of their own."""
    suffix = path.suffix.lower()
    if path.name.lower() == NDTIFF_INDEX.lower():
        tiffs = [other for other in contents(path.parent) if is_tiff(other)]
        if tiffs:
            return read_tiff(tiffs[0], all_positions=all_positions)
    if is_tiff(path):
        return read_tiff(path, all_positions=all_positions)
    if suffix in _READERS:
        return _READERS[suffix](path)
    if suffix in _PACKED:
        raise InputError(f"{_PACKED[suffix]} ({suffix}) files are not read; unpack it first")
    name, advice = _UNSUPPORTED.get(suffix, (suffix or "extensionless", "convert it to TIFF, or to raw, dax or npy"))
    raise InputError(f"{name} files are not read as movies; {advice}")
