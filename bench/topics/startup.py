"""The start of the command line."""

from collections.abc import Iterator

from bench.measure import Row
from bench.race import Task, workspace


def run() -> Iterator[Row]:
    with workspace():
        yield from Task("`--help`", 0, "runs").commands({"punctum": "--help", "Picasso": "picasso --help"})
