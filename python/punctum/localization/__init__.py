"""From a movie to a table of localizations.

A `Job` has a `Run` for each channel. A run first measures the camera and the PSF (`survey/`), and then passes blocks of
frames from its `Source` through a `Localizer`, whose `Search` calls the core.
"""

import lazy_loader

# The public names are listed in __init__.pyi. Those who need only a part of this package do not load the rest.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
