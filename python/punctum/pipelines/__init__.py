"""Localization for pipelines: frames as they arrive, runs that can be resumed, and clusters."""

from punctum.pipelines.files import Target, localize_to_file
from punctum.pipelines.live import Live

__all__ = ["Live", "Target", "localize_to_file"]
