"""Tables on disk: Parquet, and CSV with a JSON sidecar."""

from punctum.io.tables.formats import read
from punctum.io.tables.writer import TableWriter, write

__all__ = ["TableWriter", "read", "write"]
