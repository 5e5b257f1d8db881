"""From a movie to a table of localizations.

`whole_movie.localize` starts a `Job`, which has a `Run` for each channel. A run first measures the camera and the PSF
(`survey/`), and then passes blocks of frames from its `Source` through a `Localizer`, whose `Search` calls the core.
"""
