"""From localizations to structures: clusters, local density, and a row for each cluster or pick."""

from punctum.clustering.density import cluster, describe_clusters, filter_by_density
from punctum.clustering.summary import summarize

__all__ = ["cluster", "describe_clusters", "filter_by_density", "summarize"]
