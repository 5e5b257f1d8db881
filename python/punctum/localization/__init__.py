"""From a movie to a table of localizations.

A `Job` has a `Run` for each channel. A run first measures the camera and the PSF (`survey/`), and then passes blocks of
frames from its `Source` through a `Localizer`, whose `Search` calls the core.
"""

from punctum.localization.whole_movie import localize

__all__ = ["localize"]
