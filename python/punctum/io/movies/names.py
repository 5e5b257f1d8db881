"""File names: their order, and the files that lie beside one another."""

import re
from collections.abc import Sequence
from pathlib import Path

from punctum.errors import InputError

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf2", ".tf8", ".stk")


def numeric_order(path: Path) -> list[str | int]:
    """A sort key under which 9.tif comes before 10.tif."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", path.name.lower()))]


def contents(folder: Path) -> list[Path]:
    """A folder's entries in numeric order, without hidden ones such as the ._x.tif that macOS leaves on drives."""
    return sorted((path for path in folder.iterdir() if not path.name.startswith(".")), key=numeric_order)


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


def check_series(parts: Sequence[Path]) -> None:
    """Refuses a series that lacks a part before its last, since the later frames would be renumbered."""
    last_of = {series_name(path): path for path in parts}  # each position has a series of its own
    present = {path.name.lower() for path in parts}
    for name, last in last_of.items():
        number, ending = re.findall(r"(?:_(\d+))?(.*)", last.name.removeprefix(name))[0]
        for index in range(int(number or 0)):
            expected = f"{name}_{index}{ending}" if index else name + ending
            if expected.lower() not in present:
                cure = f"restore it, or give {last.name} another name to open it alone"
                raise InputError(f"{expected}, an earlier part of its series, is missing or empty; {cure}")


def name_between(before: Path, after: Path, steps: int) -> str | None:
    """The name that follows `before`, if the two differ in one number, and lie `steps` files apart."""
    pieces, later = (re.split(r"(\d+)", path.name) for path in (before, after))
    changing = [index for index, (old, new) in enumerate(zip(pieces, later, strict=False)) if old != new]
    if len(changing) != 1 or not pieces[changing[0]].isdigit():
        return None
    digits = pieces[changing[0]]
    step, rest = divmod(int(later[changing[0]]) - int(digits), steps)
    pieces[changing[0]] = str(int(digits) + step).zfill(len(digits))
    return None if rest or not step else "".join(pieces)


def is_tiff(path: Path) -> bool:
    """Whether the file is named as a TIFF."""
    return path.suffix.lower() in TIFF_SUFFIXES
