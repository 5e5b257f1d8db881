"""Turns the text of a CSV's cells into values, refusing what could be read in two ways."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from punctum.errors import InputError
from punctum.io.columns import Column
from punctum.io.delimited.formulas import unprotect

_TRIAL_ROWS = 1000  # a type is tried on these first, since a cast that fails is slow and goes on to the end
_MISSING = pa.array(["", "na", "n/a", "#n/a", "<na>", "null"])
_TYPESET_MINUS = "\u2212"
_WITH_COMMA = r"^\s*[+-]?[\d.]*,[\d.,]+([eE][+-]?\d+)?\s*$"
_THOUSANDS = r"^\s*[+-]?[1-9]\d{0,2}(,\d{3})+\s*$"


class CellParser:
    """Gives each column of `cells` the type in `columns`, or else the narrowest that holds all its values."""

    def __init__(self, cells: pa.Table, columns: dict[str, Column]) -> None:
        self._cells = cells
        self._columns = columns

    def parse(self) -> pa.Table:
        values = {}
        for name in self._cells.column_names:
            values[name] = self._parse_known(name) if name in self._columns else self._parse_unknown(name)
        return pa.table(values)

    def _parse_known(self, name: str) -> pa.ChunkedArray:
        text = self._cells[name]
        column = self._columns[name]
        kind = column.value_type
        if kind == pa.string():
            return unprotect(text) if column.categories is None else _labels(text, column.categories)
        try:
            values = self._convert(text, kind)
        except pa.ArrowInvalid:
            row = self._first_failure(text, kind)
            raise InputError(
                f"column {name!r} has {text[row].as_py()!r} in data row {row + 1}, which is not a valid {column.dtype}"
            ) from None
        if values.null_count and not column.is_nullable and not pa.types.is_floating(kind):
            row = pc.index(values.is_null(), True).as_py()
            raise InputError(f"column {name!r} has no value in data row {row + 1}")
        return values

    def _parse_unknown(self, name: str) -> pa.ChunkedArray:
        text = self._cells[name]
        if text.null_count == len(text):
            return text
        for kind, convert in ((pa.int64(), _cast_trimmed), (pa.float64(), self._convert), (pa.bool_(), self._convert)):
            with suppress(pa.ArrowInvalid):
                convert(text[:_TRIAL_ROWS], kind)
                return convert(text, kind)
        return unprotect(_unpadded(text))

    def _convert(self, text: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
        """Tries the plain spelling first, and then ever looser ones. Raises `ArrowInvalid` if none fits."""
        if pa.types.is_duration(kind):
            return self._convert(text, pa.int64()).cast(kind)
        with suppress(pa.ArrowInvalid):
            return text.cast(kind)
        text = pc.utf8_trim_whitespace(text)
        text = pc.if_else(pc.is_in(pc.ascii_lower(text), _MISSING), None, text)
        text = pc.replace_substring(text, _TYPESET_MINUS, "-")
        if _is_number(kind) and self._has_decimal_comma:
            text = pc.replace_substring(text, ",", ".")
        with suppress(pa.ArrowInvalid):
            return text.cast(kind)
        # 12.0 and 1.2E+01 are whole numbers too; the second cast refuses 12.5.
        return text.cast(pa.float64() if pa.types.is_integer(kind) else kind).cast(kind)

    def _first_failure(self, text: pa.ChunkedArray, kind: pa.DataType) -> int:
        """The first row that cannot be converted, by bisection, since Arrow does not say."""
        low = 0
        high = len(text)
        while high - low > 1:
            middle = (low + high) // 2
            try:
                self._convert(text[low:middle], kind)
                low = middle
            except pa.ArrowInvalid:
                high = middle
        return low

    @cached_property
    def _has_decimal_comma(self) -> bool:
        """Whether commas in numbers are decimal marks, judged on all the columns that are known to hold numbers."""
        if any(kind != pa.string() for kind in self._cells.schema.types):
            return False  # those columns have been read already, with points
        chunks = []
        for name in self._cells.column_names:
            if name in self._columns and _is_number(self._columns[name].value_type):
                chunks += self._cells[name].chunks
        numbers = pa.chunked_array(chunks, pa.string())
        commas = numbers.filter(pc.match_substring_regex(numbers, _WITH_COMMA))
        if not len(commas):
            return False
        cure = "save the file with one decimal mark and no thousands separators"
        points = numbers.filter(pc.match_substring_regex(numbers, r"\d\.\d"))
        if len(points):
            raise InputError(f"numbers have both commas ({commas[0]}) and points ({points[0]}); {cure}")
        if pc.all(pc.match_substring_regex(commas, _THOUSANDS)).as_py():
            raise InputError(f"the comma in {commas[0]} could mark decimals or thousands; {cure}")
        return True


def in_one_spelling(labels: pd.Series) -> pd.Series:
    """Labels that differ only in letter case or padding take the form of the first. Numbers stay as they are."""
    if pd.api.types.is_numeric_dtype(labels):
        return labels
    return labels.map(_spellings(labels.dropna().unique(), known=[]), na_action="ignore").astype(labels.dtype)


def _labels(text: pa.ChunkedArray, categories: list[str]) -> pa.ChunkedArray:
    """Padding around a label, or another letter case, does not make it a new category."""
    coded = text.dictionary_encode().combine_chunks()
    distinct = unprotect(coded.dictionary).to_pylist()
    forms = _spellings(distinct, categories)
    labels = pa.array([forms[label] for label in distinct], pa.string()).dictionary_encode()
    return pa.chunked_array([labels.take(coded.indices)])


def _spellings(labels: Iterable[str], known: list[str]) -> dict[str, str]:
    """The form that each of some distinct labels takes. The `known` ones keep theirs."""
    exact = {label: label for label in known}
    by_letters = {label.casefold(): label for label in reversed(known)}
    forms = {}
    for label in labels:
        bare = label.strip(' "')
        forms[label] = exact.get(label) or exact.get(bare) or by_letters.setdefault(bare.casefold(), bare)
    return forms


def _unpadded(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Spaces around a cell are no part of it. They also hide its quotes from the parser."""
    trimmed = pc.utf8_trim(text, " ")
    is_same = pc.equal(trimmed, text)
    if pc.all(is_same).as_py():
        return text
    return pc.if_else(is_same, text, pc.replace_substring_regex(trimmed, '^"(.*)"$', r"\1"))


def _cast_trimmed(text: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    with suppress(pa.ArrowInvalid):
        text[:_TRIAL_ROWS].cast(kind)
        return text.cast(kind)
    return pc.ascii_trim_whitespace(text).cast(kind)


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))
