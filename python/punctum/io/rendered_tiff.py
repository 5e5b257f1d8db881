"""The version of the TIFFs that `Picture.save` writes, which is a key of their ImageJ metadata."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from punctum.errors import InputError
from punctum.io.versions import check_format_version

VERSION_KEY = "punctum_format"
VERSION = 1


def check_rendered_version(metadata: Mapping[str, Any]) -> None:
    """A TIFF without the key counts as version 1."""
    check_format_version(metadata.get(VERSION_KEY, 1), VERSION)


def refuse_newer(path: Path) -> None:
    """Raises if a later punctum rendered this file. Whatever else is wrong with it is left for its reader to say."""
    import tifffile

    from punctum.io.movies.errors import reading
    from punctum.io.movies.names import is_tiff

    path = path.expanduser()
    if not (is_tiff(path) and path.is_file()):
        return
    try:
        with reading(path), tifffile.TiffFile(path) as tiff:
            metadata = tiff.imagej_metadata or {}
    except InputError:
        return
    with reading(path):
        check_rendered_version(metadata)
