"""Single-molecule FRET, from a movie to efficiencies and rates.

`analyze` measures the movie's `channels`, finds their `overlay` and the molecules, and then their `bleaching`, the
`corrections` and a `selection`. Its `result` gives the `switching`, and `saving` writes it with a `page` of `plots`.
"""

from punctum.fret.analysis import analyze
from punctum.fret.result import FretAnalysis
from punctum.fret.saving import save

__all__ = ["FretAnalysis", "analyze", "save"]
