"""Single-molecule localization at the Cramér-Rao bound, with honest error bars.

Lengths are nanometres in the sample, times are seconds and signals are photons. Arrays are
``[..., row, column]``, and the origin is the corner of the first pixel.
"""

import lazy_loader

__version__ = "0.1.0"

# The public names are listed in __init__.pyi. Each loads its module on first use, so this import costs nothing.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
