"""Single-molecule FRET, from a movie to efficiencies and rates.

`analyze` measures the movie's `channels`, finds their `overlay` and the molecules, and then their `bleaching`, the
`corrections` and a `selection`. Its `result` gives the `switching` and a `page`.
"""

from punctum.fret.analysis import analyze
from punctum.fret.result import FretAnalysis

__all__ = ["FretAnalysis", "analyze"]
