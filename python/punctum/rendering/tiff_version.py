"""The version of the TIFFs that `Picture.save` writes, which is a key of their ImageJ metadata."""

from pathlib import Path

from punctum.errors import InputError

VERSION_KEY = "punctum_format"
VERSION = 1
"""A TIFF without the key counts as version 1."""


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
            version = (tiff.imagej_metadata or {}).get(VERSION_KEY, 1)
    except InputError:
        return
    if not isinstance(version, int) or version > VERSION:
        raise InputError(
            f"{path}: it is a rendered image with {VERSION_KEY}={version!r:.20}, and this punctum reads up to version "
            f"{VERSION}; upgrade punctum"
        )
