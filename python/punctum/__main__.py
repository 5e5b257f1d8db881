"""Runs the command line as ``python -m punctum``."""

from punctum.cli import main

main()
