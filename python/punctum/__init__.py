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
    from punctum.camera import Camera as Camera
    from punctum.fitting import fit as fit
    from punctum.fitting import fit_pair as fit_pair
    from punctum.io.movies import open_movie as open_movie
    from punctum.io.tables import read as read
    from punctum.io.tables import write as write
    from punctum.localization import localize as localize
    from punctum.noise import log_likelihood as log_likelihood
    from punctum.psf import Airy as Airy
    from punctum.psf import Astigmatic as Astigmatic
    from punctum.psf import BornWolf as BornWolf
    from punctum.psf import Gaussian as Gaussian
    from punctum.simulation import expected_image as expected_image
    from punctum.simulation import simulate_spots as simulate_spots

__version__ = "0.1.0"

# Each name loads its module on first use, so that importing the package costs nothing.
_MODULES = {
    "Airy": "psf",
    "Astigmatic": "psf",
    "BornWolf": "psf",
    "Camera": "camera",
    "Gaussian": "psf",
    "crlb": "bounds",
    "expected_image": "simulation",
    "fisher_information": "bounds",
    "fit": "fitting",
    "fit_pair": "fitting",
    "localize": "localization",
    "log_likelihood": "noise",
    "open_movie": "io.movies",
    "read": "io.tables",
    "simulate_spots": "simulation",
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
