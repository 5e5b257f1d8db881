"""From a movie to a table of localizations."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from punctum.camera import Camera
from punctum.channels.layout import Split
from punctum.localization.localizer import to_table
from punctum.localization.run import Progress, Run, Span
from punctum.localization.scheduler import supplier
from punctum.localization.search import FALSE_RATE
from punctum.psf import Psf

__all__ = ["Run", "localize", "to_table"]


def localize(
    movie: Any,
    camera: Camera | Sequence[Camera | None] | None = None,
    psf: Psf | Sequence[Psf | None] | None = None,
    threads: int | None = None,
    *,
    split: Split | None = None,
    free: str | Iterable[str] | None = None,
    frames: Span | None = None,
    region: tuple[int, int, int, int] | None = None,
    false_rate: float = FALSE_RATE,
    box: int | None = None,
    overlap: bool = True,
    check_camera: bool = True,
    measure_on: Any = None,
    scheduler: Any = None,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Find and fit the emitters in every frame of a movie.

    Parameters
    ----------
    movie : path, Movie, array_like of shape (frames, rows, columns), or iterable of frames
        Camera counts. It is read in blocks, so its length costs no memory. All the channels of a file are localized,
        and so are those of a dict of movies by name; `camera` and `psf` may then be lists, with one for each.
    camera : Camera, optional
        Only the pixel size is needed, and only if the file lacks it. The rest comes from the file or is measured.
    psf : Psf, optional
        By default a Gaussian whose width is measured. With a 3D PSF, such as one from `calibrate`, z is fitted too.
    threads : int, optional
        By default, the cores that this process may use. The table does not depend on it.
    split : str, Channel or list of them, optional
        Divides the movie into channels, each with its own measured PSF: "left-right", "top-bottom", either with
        "-mirrored", "alternating", or a `Channel` for each. Positions, frames, `frames` and `region` then count
        within each channel.
    free : str or sequence of str, optional
        "sigma", or ("sigma_x", "sigma_y"), to fit each spot's width beside x, y, photons and background.
    frames : (start, stop), optional
        Only these frames, as in a slice. Frame numbers stay the movie's.
    region : (x, y, width, height), optional
        Only emitters within these pixels. Coordinates stay the movie's. The camera and the PSF are measured on the
        whole movie, so a part gives the same rows as the whole.
    false_rate : float
        How many false localizations to accept per pixel and frame. A higher rate finds fainter spots.
    box : int, optional
        Side of the fitted square, in pixels. By default about five PSF widths, and at least 7.
    overlap : bool
        Whether to fit close emitters together, and to look for those that they hide. Without it, each spot is fitted as
        if it were alone.
    check_camera : bool
        Whether to stop if the movie's noise clearly contradicts the camera's numbers. Turn it off for movies that
        were filtered or rescaled after recording.
    measure_on : int or movie, optional
        Measure the camera and the PSF on this many frames from the movie's start, or on another movie of the same
        camera and sample. By default, on frames from all over the movie.
    scheduler : str or distributed.Client, optional
        A Dask cluster, whose workers then read and localize the frames. The movie must be a file that they can see.
    progress : callable, optional
        Called now and then with the frames done and their total.

    Returns
    -------
    DataFrame
        A row for each good fit: ``frame``, and the columns of `fit` with x and y in nm from the movie's corner.
        If the movie cannot tell how many counts a photon gives, photons and background are NaN, and the signal is
        in ``counts``. ``attrs`` records what was given, measured and dropped. Several channels add the column
        ``channel``, and each one's record in ``attrs["channels"]``.
    """
    from punctum.channels.runs import start_run  # which builds on this package

    with supplier(scheduler) as supply:
        run = start_run(
            movie,
            split,
            camera,
            psf,
            threads,
            free=free,
            frames=frames,
            region=region,
            false_rate=false_rate,
            box=box,
            overlap=overlap,
            check_camera=check_camera,
            measure_on=measure_on,
        )
        return to_table(list(run.chunks(progress, supply)), run.attrs)
