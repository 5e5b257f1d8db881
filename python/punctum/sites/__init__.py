"""Single binding sites, found with no radius to choose."""

from punctum.sites.figure import plot_sites, site_figure
from punctum.sites.finding import Unresolved, describe_sites, find_sites

__all__ = ["Unresolved", "describe_sites", "find_sites", "plot_sites", "site_figure"]
