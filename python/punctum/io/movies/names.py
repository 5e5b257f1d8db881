"""File names: their order, and the files that lie beside one another."""

import re
from pathlib import Path

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf2", ".tf8", ".stk")


def numeric_order(path: Path) -> list[str | int]:
    """A sort key under which 9.tif comes before 10.tif."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", path.name.lower()))]


def contents(folder: Path) -> list[Path]:
    """A folder's entries in numeric order, without hidden ones such as the ._x.tif that macOS leaves on drives."""
    return sorted((path for path in folder.iterdir() if not path.name.startswith(".")), key=numeric_order)


def find(folder: Path, *names: str) -> Path | None:
    """Returns the first of `names` that is in `folder`, in any letter case."""
    present = {path.name.lower(): path for path in folder.iterdir()}
    for name in names:
        if name.lower() in present:
            return folder / name if (folder / name).exists() else present[name.lower()]
    return None


def series_name(path: Path) -> str:
    """The name that the parts of a Micro-Manager series share: X for X.ome.tif, X_1.ome.tif and X_2.ome.tif."""
    stem, ending = re.split(r"((?:\.ome)?\.[^.]*$|$)", path.name, maxsplit=1, flags=re.IGNORECASE)[:2]
    first = re.sub(r"_[1-9]\d*$", "", stem)
    # A position's own label may end in a number too.
    is_later_part = re.search(r"(Stack|Pos\d+|Default)$", first) or (path.parent / (first + ending)).exists()
    return first if is_later_part else stem


def series_parts(path: Path) -> list[Path]:
    """The files that are named as parts of the same series as `path`, in order."""
    name = series_name(path)
    others = (other for other in contents(path.parent) if other.name.startswith(name) and is_tiff(other))
    return sorted({path, *(other for other in others if series_name(other) == name)}, key=numeric_order)


def is_tiff(path: Path) -> bool:
    """Whether the file is named as a TIFF."""
    return path.suffix.lower() in TIFF_SUFFIXES
