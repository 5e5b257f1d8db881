"""Tables on disk: our own Parquet and CSV, and those of other programs."""

from punctum.io.tables.reader import read
from punctum.io.tables.writer import TableWriter, write

__all__ = ["TableWriter", "read", "write"]
