"""The rows of totals and statistics that a spreadsheet's user, or ImageJ's Summarize, has put below the data."""

import re
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

_TOTAL = r"(grand |sub)?totals?( \w+)?|sum|summe|gesamt"
_STATISTIC = r"mean|average|avg|median|mittelwert|s\.?d|st(d|\.)?[. ]*dev\w*|std|standard (deviation|error)|s\.?e\.?m"
_COMPANION = r"min(imum)?|max(imum)?|n|count"  # these are also labels, so they count only beside one of the others


def is_summary(cell: str) -> bool:
    """Whether a cell names a total or a statistic."""
    return _says(cell, f"{_TOTAL}|{_STATISTIC}")


def without_summaries(cells: pa.Table, text_columns: Collection[int]) -> pa.Table:
    """The rows above the summaries. A word in one of the `text_columns` is data, whatever it says.

    One statistic alone must start its row, since "average" in a later column may be a remark.
    """
    words: list[str] = []
    starts_its_row = False
    while len(words) < cells.num_rows:
        row = [column[cells.num_rows - 1 - len(words)].as_py() for column in cells.columns]
        filled = [index for index, cell in enumerate(row) if cell is not None and str(cell).strip()]
        named = [index for index in filled if index not in text_columns and _names_its_row(row[index], cells[index])]
        if not named:
            break
        words.append(row[named[0]])
        starts_its_row = named[0] == filled[0]
    is_sure = starts_its_row or len(words) > 1 or any(_says(word, _TOTAL) for word in words)
    return cells.slice(0, cells.num_rows - len(words)) if is_sure and any(map(is_summary, words)) else cells


def _names_its_row(cell: object, column: pa.ChunkedArray) -> bool:
    """If another row has the same word, it is a label."""
    if not (isinstance(cell, str) and (is_summary(cell) or _says(cell, _COMPANION))):
        return False
    return bool(pc.sum(pc.equal(column, cell)).as_py() == 1)


def _says(cell: str, words: str) -> bool:
    """The word may have punctuation around it, and a unit in brackets."""
    return re.fullmatch(rf"\W*({words})( ?[(\[]\w+[)\]])?\W*", cell, re.IGNORECASE) is not None
