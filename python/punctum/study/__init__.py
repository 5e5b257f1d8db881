"""Monte Carlo comparisons of estimators: your own, and those of Abraham, Ram, Chao, Ward and Ober (2009)."""

from punctum.study.comparison import compare
from punctum.study.estimator import Estimator
from punctum.study.paper import FIGURES, PAPER, paper_figure
from punctum.theory import Setup

__all__ = ["FIGURES", "PAPER", "Estimator", "Setup", "compare", "paper_figure"]
