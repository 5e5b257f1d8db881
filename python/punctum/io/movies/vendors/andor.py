"""Andor's SIF, whose header is read by sif_parser."""

from pathlib import Path

import numpy as np

from punctum.errors import InputError
from punctum.io.movies.images import ContiguousImages, Layout
from punctum.io.movies.info import MovieInfo, positive
from punctum.io.movies.recording import Recording
from punctum.io.movies.vendors.library import INCOMPLETE, load
from punctum.io.sizes import ClippedFile


class _Bounded(ClippedFile):
    """sif_parser would wait for ever for the end of a header that is cut."""

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(size)
        if size and not data:
            raise InputError(INCOMPLETE)
        return data


def read_sif(path: Path) -> Recording:
    """Reads frames of float32, in the order of rows that the file has."""
    # Its public functions read or map every planned frame, and so fail on a file that is cut.
    parser = load("sif_parser._sif_open", "Andor SIF")
    with _Bounded(path) as file:
        _, (columns, rows), frames, header = parser._open(file)
    if header["NumberOfSubImages"] > 1:
        raise InputError(f"each frame has {header['NumberOfSubImages']} tracks; export one as a 16-bit TIFF from Solis")
    layout = Layout(rows, columns, np.dtype("<f4"))
    start = header["offset"]
    info = MovieInfo(
        frame_time=positive(header.get("CycleTime")),
        exposure=positive(header.get("ExposureTime")),
        camera=header.get("DetectorType"),
    )
    images = ContiguousImages(path, layout, start, min(start + frames * layout.nbytes, path.stat().st_size))
    return Recording(images, planned={"time": frames}, describe=lambda frames: info)
