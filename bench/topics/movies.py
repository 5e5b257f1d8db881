"""Opening a TIFF movie that lies in the page cache, and reading all its frames of 256 x 256 pixels."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import tifffile

import punctum as pt
from bench.measure import Row
from bench.race import Task, workspace

SIZES, BLOCK = (100, 4000), 50


def ours(path: str) -> int:
    with pt.open_movie(path) as movie:
        return sum(len(movie[start : start + BLOCK]) for start in range(0, len(movie), BLOCK))


def picasso(path: str) -> int:
    from picasso.io import load_movie

    return sum(1 for _ in load_movie(path)[0])


def smappy(path: str) -> int:
    from smappy.io.tiff import open_stack

    return sum(len(block) for _, block in open_stack(path).frames(BLOCK))


def write_pages(path: str, movie: Any) -> None:
    """Each frame follows its own header, as Micro-Manager and most cameras' programs write them."""
    with tifffile.TiffWriter(path) as file:
        for frame in movie:
            file.write(frame, metadata=None, contiguous=False)


def run() -> Iterator[Row]:
    readers = {
        "punctum": ours,
        "tifffile": lambda path: len(tifffile.imread(path)),
        "Picasso": picasso,
        "smappy": smappy,
    }
    writers = {
        "an ImageJ TIFF": partial(tifffile.imwrite, imagej=True, metadata={"axes": "TYX"}),
        "a paged TIFF": write_pages,
    }
    frame = np.random.default_rng(0).poisson(120, (256, 256)).astype(np.uint16)
    with workspace():
        for name, write in writers.items():
            for frames in SIZES:
                write("movie.tif", np.tile(frame, (frames, 1, 1)))
                programs = {program: partial(read, "movie.tif") for program, read in readers.items()}
                yield from Task(f"Read {name}", frames, "frames").calls(programs, "{:,} frames".format)
