"""MATLAB's files before version 7.3, through SciPy.

SciPy trusts the sizes and types in a file: it fills any number of promised cells, and crashes on an unknown type. So
each variable is gone through first.
"""

import io
import math
import struct
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from punctum.errors import InputError

# A file is a header and a row of elements. An element is a tag, with its type and length, and then its content.
_HEADER_BYTES = 128
_BYTE_ORDERS = {b"IM": "<", b"MI": ">"}  # by the header's last two bytes
_TAG_BYTES = 8  # elements are also padded to a multiple of this
_SMALL_BYTES = 4  # up to this much content lies in the second half of the tag itself
_MOST_VARIABLE_BYTES = 2**32  # a tag cannot state more
_NAME_WITHIN_BYTES = 256  # of a variable's start

# The types of elements.
_MATRIX = 14
_COMPRESSED = 15
_NUMBERS_AND_TEXT = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}

# The classes of matrices, in the lowest byte of their flags. All the others hold numbers.
_CELL = 1
_STRUCT = 2
_OBJECT = 3
_TEXT = 4
_SPARSE = 5
_FUNCTION = 16
_OPAQUE = 17
_IS_COMPLEX = 0x800

_DAMAGED = "the MATLAB file is cut off or damaged: its sizes and types do not fit together"


def read_variables(path: Path, *names: str) -> dict[str, Any]:
    """Those of the variables that the file has, with structs as dicts and cells as lists."""
    from scipy.io import loadmat  # slow to import

    checked = io.BytesIO()
    size = path.stat().st_size
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
        checked.write(header)
        order = _BYTE_ORDERS[header[_HEADER_BYTES - 2 :]]
        while len(tag := file.read(_TAG_BYTES)) == _TAG_BYTES:
            kind, length = struct.unpack(order + "II", tag)
            stored = file.read(min(length, size))
            start = _unpack(stored, _NAME_WITHIN_BYTES) if kind == _COMPRESSED else stored[:_NAME_WITHIN_BYTES]
            if any(name.encode() in start for name in names):
                variable = _unpack(stored, _MOST_VARIABLE_BYTES) if kind == _COMPRESSED else tag + stored
                [(_, matrix)] = _elements(memoryview(variable), order)
                _check_matrix(matrix, order)
                checked.write(variable)
            elif len(stored) < length:
                raise InputError(_DAMAGED)
    return dict(loadmat(checked, variable_names=names, simplify_cells=True))


def _unpack(compressed: bytes, most_bytes: int) -> bytes:
    return zlib.decompressobj().decompress(compressed, most_bytes)


def _elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    """The type and the content of each element."""
    while data:
        kind, length = struct.unpack_from(order + "II", data)
        start = _TAG_BYTES
        if kind >> 16:  # a small element, whose length and type share the first half of the tag
            length = kind >> 16
            kind &= 0xFFFF
            start -= _SMALL_BYTES
            if length > _SMALL_BYTES or kind == _MATRIX:
                raise InputError(_DAMAGED)
        end = start + length
        if end > len(data):
            raise InputError(_DAMAGED)
        yield kind, data[start:end]
        padding = -end % _TAG_BYTES
        data = data[end + padding :]


def _check_matrix(matrix: memoryview, order: str) -> None:
    """A matrix is its flags, shape and name, and then as many values and matrices as its class and shape call for."""
    if not matrix:
        return
    kinds, parts = zip(*_elements(matrix, order), strict=True)
    flags, _ = _integers(parts[0], order)
    entries = 1 if flags & 0xFF in (_SPARSE, _OPAQUE) else math.prod(_integers(parts[1], order))
    plain, nested = _expected_parts(flags, entries, parts, order)
    if entries > len(matrix) or len(kinds) != plain + nested:
        raise InputError(_DAMAGED)
    if not (set(kinds[:plain]) <= _NUMBERS_AND_TEXT and set(kinds[plain:]) <= {_MATRIX}):
        raise InputError(_DAMAGED)
    for part in parts[plain:]:
        _check_matrix(part, order)


def _expected_parts(flags: int, entries: int, parts: Sequence[memoryview], order: str) -> tuple[int, int]:
    """How many elements of numbers or text a matrix starts with, and how many matrices follow them."""
    matrix_class = flags & 0xFF
    if matrix_class in (_STRUCT, _OBJECT):
        # The last two plain parts are the length that each field's name has, and all the names.
        plain = 6 if matrix_class == _OBJECT else 5
        name_length = _integers(parts[plain - 2], order)[0]
        return plain, entries * (len(parts[plain - 1]) // name_length)
    numeric = 5 if flags & _IS_COMPLEX else 4
    by_class = {_CELL: (3, entries), _TEXT: (4, 0), _SPARSE: (numeric + 2, 0), _FUNCTION: (3, 1), _OPAQUE: (4, 1)}
    return by_class.get(matrix_class, (numeric, 0))


def _integers(part: memoryview, order: str) -> tuple[int, ...]:
    return struct.unpack(f"{order}{len(part) // 4}I", part)
