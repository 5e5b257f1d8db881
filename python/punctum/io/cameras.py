"""Our camera file: HDF5, with a sensor's maps as datasets and its numbers as JSON in an attribute."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from punctum import __version__
from punctum.errors import InputError
from punctum.imaging.camera import Camera
from punctum.imaging.sensor import ARRAYS, Sensor
from punctum.io.movies.errors import reading
from punctum.io.output import whole_file
from punctum.io.sizes import read_datasets
from punctum.io.versions import check_format_version
from punctum.support import checks

FORMAT = "punctum-camera"
VERSION = 1

_SETTINGS = ("multiplies", "em_gain", "saturation", "corner")  # keys in stored files, as are the names of the arrays
_MOST_PIXELS = 2**28


def load_camera(path: str | os.PathLike[str], pixel_size: float) -> Camera:
    """Read a file of `calibrate_camera` or ``punctum camera``.

    Parameters
    ----------
    path : path
    pixel_size : float
        Side of a pixel in the sample, in nm. It belongs to the microscope, so the file does not hold it.

    Returns
    -------
    Camera
        With the maps of the whole calibrated region. `localize` cuts them to each movie.
    """
    return Camera(pixel_size).with_sensor(read_sensor(path))


def write_sensor(sensor: Sensor, path: Path, *, record: Mapping[str, Any], overwrite: bool) -> None:
    """`record` tells people how it was measured, and is not read back."""
    with whole_file(path, overwrite) as partial, h5py.File(partial, "w") as file:
        file.attrs.update(format=FORMAT, version=VERSION, punctum=__version__, record=json.dumps(record))
        file.attrs["settings"] = json.dumps({name: getattr(sensor, name) for name in _SETTINGS})
        for name in ARRAYS:
            if (values := getattr(sensor, name)) is not None:
                stored = np.asarray(values, np.uint8 if name == "hot_pixels" else np.float32)
                file.create_dataset(name, data=stored, fletcher32=stored.ndim > 0)


def read_sensor(path: str | os.PathLike[str]) -> Sensor:
    path = Path(path).expanduser()
    path.open("rb").close()  # a missing file gets the system's own error
    with reading(path):
        if not h5py.is_hdf5(path):
            raise InputError("this is not a camera file; make one from dark frames with `punctum camera`")
        with h5py.File(path) as file:
            if str(file.attrs.get("format")) != FORMAT:
                raise InputError("this HDF5 file is not a camera file of punctum")
            check_format_version(file.attrs["version"], VERSION)
            datasets = {name: file[name] for name in ARRAYS if name in file}
            if any(dataset.size > _MOST_PIXELS for dataset in datasets.values()):
                raise InputError(f"its maps have over {_MOST_PIXELS:,} pixels, which is too many for a camera")
            return _checked(read_datasets(datasets), json.loads(file.attrs["settings"]), path.name)


def _checked(arrays: Mapping[str, Any], settings: Mapping[str, Any], name: str) -> Sensor:
    offset = checks.numbers("offset", arrays["offset"])
    if offset.ndim != 2 or not offset.size or any(np.shape(own) not in ((), offset.shape) for own in arrays.values()):
        raise InputError("its maps are not images of one size; the file is damaged")
    gain = checks.numbers("gain", arrays["gain"], above=0) if "gain" in arrays else None
    multiplies, em_gain, saturation, corner = (settings[key] for key in _SETTINGS)
    if corner is not None:
        x, y = corner
        corner = checks.whole("corner", x, 0), checks.whole("corner", y, 0)
    return Sensor(
        offset=offset,
        read_noise=checks.numbers("read_noise", arrays["read_noise"], least=0),
        gain=gain,
        hot_pixels=np.broadcast_to(arrays["hot_pixels"], offset.shape) != 0,
        typical_offset=float(np.median(offset)),
        typical_gain=None if gain is None else float(np.median(gain)),
        multiplies=None if multiplies is None else bool(multiplies),
        em_gain=None if em_gain is None else checks.number("em_gain", em_gain, least=1),
        saturation=None if saturation is None else checks.number("saturation", saturation, above=0),
        corner=corner,
        name=name,
    )
