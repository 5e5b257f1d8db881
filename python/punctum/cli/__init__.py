"""The command line. It turns options into calls of the library, and results into text; it holds no analysis."""

from punctum.cli.program import main

__all__ = ["main"]
