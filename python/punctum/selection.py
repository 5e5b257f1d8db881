"""Choosing the rows of a table by conditions on its columns."""

import math
import operator
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from punctum.errors import InputError
from punctum.support.checks import instance

_TESTS = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}
_SIGN = re.compile(f"({'|'.join(_TESTS)})")
_MIRROR = str.maketrans("<>", "><")


def select(table: pd.DataFrame, conditions: str | Iterable[str] | None) -> pd.DataFrame:
    """The rows that meet every condition, renumbered from 0. With no condition, `table` itself.

    Parameters
    ----------
    table : DataFrame
    conditions : str or iterable of str
        Each compares a column with a value, as in ``"photons>500"`` and ``"status=ok"``, or sets a range, as in
        ``"100<=frame<200"``. The signs are ``< <= > >= = == !=``. A missing value meets no condition.

    Returns
    -------
    DataFrame
        ``attrs["selection"]`` lists each condition with the number of further rows that it removed.
    """
    instance("table", table, pd.DataFrame, "the result of punctum.read")
    conditions = [conditions] if isinstance(conditions, str) else list(() if conditions is None else conditions)
    if not conditions:
        return table
    kept = np.ones(len(table), bool)
    record = list(table.attrs.get("selection", ()))
    for condition in conditions:
        instance("condition", condition, str, "'photons>500'")
        try:
            meets = _meets(table, condition)
        except ValueError as error:
            raise InputError(f"the condition {condition!r} {error}") from None
        record.append({"condition": condition, "removed": int(np.count_nonzero(kept & ~meets))})
        kept &= meets
    result = table[kept].reset_index(drop=True)
    result.attrs = {**result.attrs, "selection": record}
    return result


def keep(table: pd.DataFrame, kept: NDArray[np.bool_], condition: str) -> pd.DataFrame:
    """The rows of a mask, recorded as `select` would. `condition` completes "only those with"."""
    result = table[kept].reset_index(drop=True)
    step = {"condition": condition, "removed": len(table) - len(result)}
    result.attrs = {**result.attrs, "selection": [*table.attrs.get("selection", ()), step]}
    return result


def _meets(table: pd.DataFrame, condition: str) -> NDArray[np.bool_]:
    match [part.strip() for part in _SIGN.split(condition)]:
        case [value, sign, name] if name in table and value not in table:
            return _compare(table, name, sign.translate(_MIRROR), value)
        case [name, sign, value] if name and value:
            return _compare(table, name, sign, value)
        case [first, before, name, after, last] if before[0] == after[0] and before[0] in "<>":
            return _compare(table, name, before.translate(_MIRROR), first) & _compare(table, name, after, last)
    raise InputError("must look like 'photons>500' or '100<=frame<200'; in a shell, put it in quotes")


def _compare(table: pd.DataFrame, name: str, sign: str, text: str) -> NDArray[np.bool_]:
    if name not in table:
        raise InputError(f"names no column; the columns are {', '.join(map(str, table.columns))}")
    column = table[name]
    present = column.notna()
    if len(column) and not present.any():
        raise InputError(f"cannot be met: the column {name!r} has no values")
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.dtype.kind in "iuf":
        column = column.astype(float)
    value: Any = text.strip("'\"")
    if column.dtype.kind in "biuf":
        value = _number(text)
    elif sign[0] in "<>":
        raise InputError(f"compares sizes, but the column {name!r} holds no numbers; use = or !=")
    return np.asarray((_TESTS[sign](column, value) & present).to_numpy(bool, na_value=False))


def _number(text: str) -> float:
    try:
        value = float({"true": "1", "false": "0"}.get(text.lower(), text))
    except ValueError:
        value = math.nan
    if math.isnan(value):
        raise InputError(f"needs a number such as 1.5 in place of {text!r}")
    return value
