"""The Explore panel."""

from punctum.gui.explore.panel import ExplorePanel

__all__ = ["ExplorePanel"]
