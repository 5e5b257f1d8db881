"""Checks on arguments. Each error names the argument and its value."""

import math
import operator
import os
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

MOST_HELD = 2**34  # values of an array that is worked on whole, not piece by piece
MOST_SIMULATED = 10**8  # rows of a table, dwells, or frames of traces
_MAX_THREADS = 1024
_CORE_TYPES = tuple(map(np.dtype, ("u1", "u2", "i2", "u4", "i4", "f4", "f8")))


def held(name: str, shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MOST_HELD:
        raise ValueError(f"{name}: {math.prod(shape):.3g} values, in the shape {shape}; the limit is {MOST_HELD:.3g}")


def numbers(
    name: str, value: ArrayLike, *, above: float | None = None, least: float | None = None
) -> NDArray[np.float64]:
    """`value` as finite float64, each entry greater than `above` and at least `least`."""
    array = np.asarray(value)
    if array.dtype.kind not in "iuf":
        raise TypeError(f"{name}={value!r:.60} must be a number or an array of numbers")
    held(name, array.shape)
    array = array.astype(np.float64, copy=False)
    good, need = np.isfinite(array), "finite"
    if above is not None:
        good, need = good & (array > above), f"finite and above {above:g}"
    if least is not None:
        good, need = good & (array >= least), f"finite and at least {least:g}"
    if not good.all():
        raise ValueError(f"{name}{' holds ' if array.ndim else '='}{array[~good].flat[0]:g}, but must be {need}")
    return array


def number(name: str, value: Any, *, above: float | None = None, least: float | None = None) -> float:
    array = numbers(name, value, above=above, least=least)
    if array.ndim:
        raise TypeError(f"{name} must be one number, not an array of shape {array.shape}")
    return float(array)


def whole(name: str, value: Any, least: int, most: int = 2**31 - 1) -> int:
    try:
        result = operator.index(value)
    except TypeError:
        raise TypeError(f"{name}={value!r} must be a whole number") from None
    if not least <= result <= most:
        raise ValueError(f"{name}={value} must be from {least} to {most}")
    return result


def choice(name: str, value: Any, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name}={value!r} must be one of {', '.join(map(repr, options))}")
    return value


def instance(name: str, value: Any, kind: type, example: str) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{name}={value!r:.60} must be a {kind.__name__}, such as {example}")


def thread_count(threads: int | None) -> int:
    """`threads`, or by default the cores that this process may use."""
    if threads is not None:
        return whole("threads", threads, 1, _MAX_THREADS)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def pixels(name: str, value: ArrayLike) -> NDArray[Any]:
    """`value` in a type that the core reads, without a copy if it has one. Masked pixels become NaN."""
    if isinstance(value, np.ma.MaskedArray):
        value = np.where(np.ma.getmaskarray(value), np.float32("nan"), value.data)
    array = np.asarray(value)
    if array.dtype.kind not in "iuf":
        raise TypeError(f"{name} holds {array.dtype} values, but must hold integers or floats")
    native = array.dtype.newbyteorder("=")
    return np.require(array, native if native in _CORE_TYPES else np.float32, "A")
