"""Movies on disk, read lazily as (frames, rows, columns).

A format's reader returns a `Recording`: every image in the files, with its place in time, channel, position and z.
`open_movie` picks one time series out of it. To add a format, write such a reader and list it in `formats.py`.
"""

from punctum.io.movies.info import MovieInfo
from punctum.io.movies.movie import Movie
from punctum.io.movies.opening import open_movie

__all__ = ["Movie", "MovieInfo", "open_movie"]
