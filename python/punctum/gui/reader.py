"""Files as layers."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import napari
import numpy as np
from napari.layers import Image, Layer

from punctum.channels.layout import open_channels
from punctum.gui import layers
from punctum.io.movies.formats import is_movie
from punctum.io.tables import read


def reader(path: str | Sequence[str]) -> Callable[[Any], list[Layer]]:
    """napari's entry point."""
    return _read


def _read(paths: str | Sequence[str]) -> list[Layer]:
    if viewer := napari.current_viewer():
        layers.follow_frames(viewer)
    return [layer for path in ([paths] if isinstance(paths, str) else paths) for layer in open_layers(path)]


def open_layers(path: str | os.PathLike[str], **options: Any) -> list[Layer]:
    """A layer for a table, or one for each channel of a movie. `options` are those of `read` or of `open_movie`."""
    path = Path(path).expanduser().absolute()
    if not (path.is_dir() or is_movie(path) or path.suffix.lower() == ".index"):
        return [layers.table_layer(read(path, **options), path.stem, path=path)]
    return channel_layers(open_channels(path, **options), path.stem.removesuffix(".ome"), options)


def channel_layers(movies: dict[str | int, Any], name: str, choices: dict[str, Any]) -> list[Layer]:
    """Several channels are laid over each other, each in its colour."""
    made: list[Layer] = []
    for index, (channel, movie) in enumerate(movies.items()):
        if len(movies) == 1:
            layer = _movie_layer(movie, name)
        else:
            colour = layers.COLOURS[index % len(layers.COLOURS)]
            layer = _movie_layer(movie, f"{name} {channel}", colormap=colour, blending="additive")
        layers.record(layer).choices = choices | ({"channel": channel} if len(movies) > 1 else {})
        made.append(layer)
    return made


def _movie_layer(movie: Any, name: str, **style: Any) -> Image:
    """The contrast suits the middle of the movie: its first frames are often dark, or not yet blinking."""
    frame = np.asarray(movie[movie.shape[0] // 2])
    values = frame[np.isfinite(frame)]
    low, high = map(float, np.quantile(values, [0.01, 0.9999])) if values.size else (0, 1)
    layer = layers.image_layer(movie, name, contrast_limits=(low, high if high > low else low + 1), **style)
    if values.size:
        layer.contrast_limits_range = (min(float(values.min()), 0), max(2 * float(values.max()), low + 1))
    return layer
