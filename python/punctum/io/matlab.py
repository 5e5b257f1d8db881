"""MATLAB's files before version 7.3, through SciPy.

SciPy trusts the sizes and types in a file: it fills any number of promised cells, and crashes on an unknown type. So
each variable is gone through first.
"""

import io
import math
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from punctum.errors import InputError

_MATRIX, _COMPRESSED = 14, 15
_VALUES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}  # the types of numbers and of text
_CELL, _STRUCT, _OBJECT, _TEXT, _SPARSE, _FUNCTION, _OPAQUE = 1, 2, 3, 4, 5, 16, 17  # classes; the rest are numbers
_COMPLEX = 0x800
_START = 256  # bytes of a variable, within which its name lies
_DAMAGED = "the MATLAB file is cut off or damaged: its sizes and types do not fit together"


def read_variables(path: Path, *names: str) -> dict[str, Any]:
    """Those of the variables that the file has, with structs as dicts and cells as lists."""
    from scipy.io import loadmat  # slow to import

    checked, size = io.BytesIO(), path.stat().st_size
    with path.open("rb") as file:
        checked.write(header := file.read(128))
        order = {b"IM": "<", b"MI": ">"}[header[126:]]
        while len(tag := file.read(8)) == 8:
            kind, length = struct.unpack(order + "II", tag)
            stored = file.read(min(length, size))
            start = zlib.decompressobj().decompress(stored, _START) if kind == _COMPRESSED else stored[:_START]
            if any(name.encode() in start for name in names):
                variable = zlib.decompressobj().decompress(stored, 2**32) if kind == _COMPRESSED else tag + stored
                [(_, body)] = _elements(memoryview(variable), order)
                _check(body, order)
                checked.write(variable)
            elif len(stored) < length:
                raise InputError(_DAMAGED)
    return dict(loadmat(checked, variable_names=names, simplify_cells=True))


def _elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    """Types and contents. Up to four bytes lie in the tag itself."""
    while data:
        kind, length = struct.unpack_from(order + "II", data)
        start, length, kind = (4, kind >> 16, kind & 0xFFFF) if kind >> 16 else (8, length, kind)
        if start + length > len(data) or (start == 4 and (length > 4 or kind == _MATRIX)):
            raise InputError(_DAMAGED)
        yield kind, data[start : start + length]
        data = data[-(-(start + length) // 8) * 8 :]


def _check(matrix: memoryview, order: str) -> None:
    """A matrix is its flags, shape and name, and then as many values and matrices as its class and shape call for."""
    if not matrix:
        return
    kinds, parts = zip(*_elements(matrix, order), strict=True)

    def integers(part: memoryview) -> tuple[int, ...]:
        return struct.unpack(f"{order}{len(part) // 4}I", part)

    flags, _ = integers(parts[0])
    kind, values, inner = flags & 0xFF, 4 + bool(flags & _COMPLEX), 0
    count = 1 if kind in (_SPARSE, _OPAQUE) else math.prod(integers(parts[1]))
    if kind in (_STRUCT, _OBJECT):
        values = 5 + (kind == _OBJECT)
        inner = count * (len(parts[values - 1]) // integers(parts[values - 2])[0])  # the fields' names have one length
    else:
        others = {_CELL: (3, count), _TEXT: (4, 0), _SPARSE: (values + 2, 0), _FUNCTION: (3, 1), _OPAQUE: (4, 1)}
        values, inner = others.get(kind, (values, 0))
    fits = count <= len(matrix) and len(kinds) == values + inner
    if not (fits and set(kinds[:values]) <= _VALUES and set(kinds[values:]) <= {_MATRIX}):
        raise InputError(_DAMAGED)
    for part in parts[values:]:
        _check(part, order)
