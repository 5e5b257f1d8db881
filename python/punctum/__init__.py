"""Single-molecule localization at the Cramér-Rao bound, with honest error bars.

Lengths are nanometres in the sample, times are seconds and signals are photons. Arrays are
``[..., row, column]``, and the origin is the corner of the first pixel.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from punctum.bounds import crlb as crlb
    from punctum.bounds import fisher_information as fisher_information
    from punctum.calibration import calibrate as calibrate
    from punctum.camera import Camera as Camera
    from punctum.channels import Channel as Channel
    from punctum.channels import split_movie as split_movie
    from punctum.clustering import cluster as cluster
    from punctum.drift import undrift as undrift
    from punctum.fitting import fit as fit
    from punctum.fitting import fit_pair as fit_pair
    from punctum.io.movies import open_movie as open_movie
    from punctum.io.psfs import load_psf as load_psf
    from punctum.io.psfs import save_psf as save_psf
    from punctum.io.tables import read as read
    from punctum.io.tables import write as write
    from punctum.localization import localize as localize
    from punctum.merging import merge as merge
    from punctum.noise import log_likelihood as log_likelihood
    from punctum.pipelines import Live as Live
    from punctum.pipelines import localize_to_file as localize_to_file
    from punctum.psf import Airy as Airy
    from punctum.psf import Astigmatic as Astigmatic
    from punctum.psf import BornWolf as BornWolf
    from punctum.psf import Gaussian as Gaussian
    from punctum.psf import Spline as Spline
    from punctum.registration import load_map as load_map
    from punctum.registration import register as register
    from punctum.rendering import render as render
    from punctum.reporting import report as report
    from punctum.resolution import frc as frc
    from punctum.resolution import nena as nena
    from punctum.simulation import expected_image as expected_image
    from punctum.simulation import simulate_spots as simulate_spots

__version__ = "0.1.0"

# Each name loads its module on first use, so that importing the package costs nothing.
_MODULES = {
    "Airy": "psf",
    "Astigmatic": "psf",
    "BornWolf": "psf",
    "Camera": "camera",
    "Channel": "channels",
    "Gaussian": "psf",
    "Live": "pipelines",
    "Spline": "psf",
    "calibrate": "calibration",
    "cluster": "clustering",
    "crlb": "bounds",
    "expected_image": "simulation",
    "fisher_information": "bounds",
    "fit": "fitting",
    "fit_pair": "fitting",
    "frc": "resolution",
    "load_map": "registration",
    "load_psf": "io.psfs",
    "localize": "localization",
    "localize_to_file": "pipelines",
    "log_likelihood": "noise",
    "merge": "merging",
    "nena": "resolution",
    "open_movie": "io.movies",
    "read": "io.tables",
    "register": "registration",
    "render": "rendering",
    "report": "reporting",
    "save_psf": "io.psfs",
    "simulate_spots": "simulation",
    "split_movie": "channels",
    "undrift": "drift",
    "write": "io.tables",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        if not name.startswith("_") and find_spec(f"punctum.{name}"):
            return import_module(f"punctum.{name}")
        raise AttributeError(f"module 'punctum' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"punctum.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
