"""One self-contained page that shows a table, and says how far to believe it.

`analysis` makes the measurements, `findings` and `methods` put them into words, and `page` and `figures` show them.
"""

from punctum.reporting.findings import Finding
from punctum.reporting.result import Report, check_page, report

__all__ = ["Finding", "Report", "check_page", "report"]
