"""`assign_colours`: the dye of each row, and how often that is wrong."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from punctum.colours.mixture import Mixture, Rows
from punctum.colours.search import MOST_DYES, find_mixture
from punctum.errors import Argument, InputError, InputTypeError, PunctumWarning
from punctum.options.steps import DEFAULT_CONFIDENCE, LEAST_CONFIDENCE
from punctum.support import checks
from punctum.support.types import Floats
from punctum.tables.points import Points
from punctum.tables.record import ColoursRecord, DyeRecord, inherit, record_of

_FARTHEST = 4  # errors from a dye's ratio; one row in 16,000 of its own lies further
_FEWEST_ROWS = 20  # to find dyes among
_WILDEST = 1e3  # a ratio or an error beyond this, or an error below its inverse square, was not fitted
_UNASSIGNED = -1


def assign_colours(
    table: pd.DataFrame,
    ratios: Mapping[str, float] | None = None,
    *,
    dyes: int | Sequence[str] | None = None,
    confidence: float = DEFAULT_CONFIDENCE,
) -> pd.DataFrame:
    """Name each row's dye by its ratio. Merge the blinks first, since their ratios are more precise.

    Parameters
    ----------
    table : DataFrame
        From `localize` with a `JointPsf`. It needs ``ratio`` and ``ratio_error``.
    ratios : dict, optional
        Each dye's name and ratio. The ratios are refined on the table, by at most 0.05. By default they are found.
    dyes : int or sequence of str, optional
        Without `ratios`: the number of dyes, or their names from the lowest ratio up. By default the number is found
        too, and the names are "dye 1", "dye 2" and so on.
    confidence : float
        The least probability with which a row must belong to a dye. A higher one assigns fewer, with less crosstalk.

    Returns
    -------
    DataFrame
        A copy with the column ``channel``. It is missing where no dye is likely enough, or within four errors.
        ``attrs["colours"]`` has each dye's ratio, the share of it that was assigned, and its crosstalk.
    """
    names, given = _checked_dyes(ratios, dyes)
    confidence = checks.number("confidence", confidence)
    if not LEAST_CONFIDENCE <= confidence < 1:
        raise InputError(Argument("confidence", confidence), f" must be at least {LEAST_CONFIDENCE}, and below 1")
    is_usable, rows = _usable_rows(table)
    mixture = find_mixture(rows, given, count=len(names) if names and not len(given) else None)

    # The dyes of the mixture, in the order of their names. Any that follow have none.
    order = np.arange(len(mixture.ratios)) if len(given) else np.argsort(mixture.ratios)
    names = names or [f"dye {number}" for number in range(1, len(order) + 1)]
    verdicts, confusion = mixture.judge(rows, confidence, _FARTHEST)
    code_of = np.full(len(order) + 1, _UNASSIGNED, np.int8)
    code_of[order[: len(names)]] = range(len(names))
    codes = np.full(len(table), _UNASSIGNED, np.int8)
    codes[is_usable] = code_of[verdicts]

    found = [
        _dye_record(names[place] if place < len(names) else None, dye, mixture, confusion)
        for place, dye in enumerate(order)
    ]
    for code, dye in enumerate(found):
        dye["rows"] = int(np.count_nonzero(codes == code))
    record = ColoursRecord(confidence=confidence, dyes=found, unassigned=int(np.count_nonzero(codes == _UNASSIGNED)))
    _warn_of_strangers(record)
    result = table.assign(channel=pd.Categorical.from_codes(codes, names))
    inherit(result, table, colours=record)
    return result


def describe_colours(table: pd.DataFrame) -> Iterator[str]:
    """A line for each dye of a result of `assign_colours`, and one for the rest."""
    record = colours_of(table)
    for dye in record["dyes"]:
        if dye["name"] is not None:
            yield (
                f"{dye['name']}: ratio {dye['ratio']:.3f}, {dye['rows']:,} rows; "
                f"{dye['assigned']:.0%} of it assigned, with {dye['crosstalk']:.1%} crosstalk from other dyes"
            )
    total = record["unassigned"] + sum(dye["rows"] for dye in record["dyes"])
    yield f"Unassigned: {record['unassigned']:,} rows ({record['unassigned'] / total:.0%})"


def colours_of(table: pd.DataFrame) -> ColoursRecord:
    record = record_of(table).get("colours")
    if record is None or "channel" not in table:
        raise InputError("the table has no colours yet; assign them first")
    return record


def _checked_dyes(ratios: Any, dyes: Any) -> tuple[list[str], Floats]:
    """The names and the ratios, as far as they are given."""
    if ratios is not None and dyes is not None:
        raise InputError(Argument("ratios"), " names the dyes already; leave out ", Argument("dyes"))
    if ratios is not None:
        checks.instance("ratios", ratios, Mapping, "{'AF647': 0.18, 'CF680': 0.02}")
        values = np.array([checks.number("ratios", value, least=0) for value in ratios.values()])
        if values.max(initial=0) > 1 or len(set(values)) < len(values):
            raise InputError(Argument("ratios", ratios), " must differ, and be shares of the light from 0 to 1")
        return _checked_names("ratios", list(ratios)), values
    if dyes is None:
        return [], np.empty(0)
    if isinstance(dyes, Sequence) and not isinstance(dyes, str):
        return _checked_names("dyes", list(dyes)), np.empty(0)
    return [f"dye {number + 1}" for number in range(checks.whole("dyes", dyes, 1, MOST_DYES))], np.empty(0)


def _checked_names(argument: str, names: list[Any]) -> list[str]:
    if not all(isinstance(name, str) and name.strip() for name in names):
        raise InputTypeError(Argument(argument, names), " must name each dye with some text")
    if not 1 <= len(set(names)) == len(names) <= MOST_DYES:
        raise InputError(Argument(argument, names), f" must have from 1 to {MOST_DYES} names, which all differ")
    return names


def _usable_rows(table: pd.DataFrame) -> tuple[NDArray[np.bool_], Rows]:
    points = Points(table)
    if "ratio" not in table or "ratio_error" not in table:
        raise InputError(
            "the table lacks the columns ratio and ratio_error; localize with a ",
            Argument("psf"),
            " of two channels, from a calibration with ",
            Argument("split"),
        )
    if "channel" in table and "colours" not in record_of(table):
        raise InputError("the table has a column 'channel' already, which the dyes would replace; drop or rename it")
    ratios, errors = points.column("ratio"), points.column("ratio_error")
    is_usable = (np.abs(ratios) < _WILDEST) & (errors > _WILDEST**-2) & (errors < _WILDEST)
    if len(table) and not errors.any():
        raise InputError("the ratio was held in these fits; localize without ", Argument("one_dye"))
    if is_usable.sum() < _FEWEST_ROWS:
        raise InputError(
            f"{is_usable.sum()} rows have a ratio and its error, and dyes show only in {_FEWEST_ROWS} or more"
        )
    return is_usable, Rows(ratios[is_usable].astype(np.float32), np.square(errors[is_usable], dtype=np.float32))


def _dye_record(name: str | None, dye: int, mixture: Mixture, confusion: Floats) -> DyeRecord:
    right = confusion[dye, dye]
    own, named = confusion[dye].sum(), confusion[:, dye].sum()
    return DyeRecord(
        name=name,
        ratio=float(mixture.ratios[dye]),
        spread=float(mixture.spreads[dye]),
        rows=0,
        assigned=float(right / own) if name and own else 0.0,
        crosstalk=float(1 - right / named) if name and named else 0.0,
    )


def _warn_of_strangers(record: ColoursRecord) -> None:
    if places := [f"{dye['ratio']:.3f}" for dye in record["dyes"] if dye["name"] is None]:
        problem = f"rows also gather at a ratio of {' and '.join(places)}, and are left unassigned; check "
        warnings.warn(PunctumWarning(problem, Argument("ratios")), stacklevel=3)
