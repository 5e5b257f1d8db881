"""Where a super-resolution image disagrees with the wide-field image of the same field.

`find` is the test to use. `detector` and `squirrel` are the published methods that it is measured against.
"""

from punctum.artifacts.beads import BeadWidth, measure_fwhm
from punctum.artifacts.comparison import Comparison
from punctum.artifacts.masked_ssim import DetectorResult, detector
from punctum.artifacts.ranking import FrameScores, rank, score_against_frames
from punctum.artifacts.residual_test import FindResult, find
from punctum.artifacts.scaled_error import SquirrelResult, squirrel

__all__ = [
    "BeadWidth",
    "Comparison",
    "DetectorResult",
    "FindResult",
    "FrameScores",
    "SquirrelResult",
    "detector",
    "find",
    "measure_fwhm",
    "rank",
    "score_against_frames",
    "squirrel",
]
