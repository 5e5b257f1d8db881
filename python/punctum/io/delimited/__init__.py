"""The reader of delimited text, which tables and traces share. A spreadsheet may have saved the file again.

Reading has three steps: `layout` finds the header and the separator in the first lines, `cells` cuts the rest of the
file into cells, and `values` gives those their types. What the columns mean is the caller's business.
"""

from punctum.io.delimited.cells import read_cells, read_ragged_rows
from punctum.io.delimited.layout import Head, Header, fold
from punctum.io.delimited.values import CellParser, in_one_spelling

__all__ = ["CellParser", "Head", "Header", "fold", "in_one_spelling", "read_cells", "read_ragged_rows"]
