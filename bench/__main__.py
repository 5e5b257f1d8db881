"""Prints the side-by-side table for the topics named, or for all. Peers that are not installed are left out."""

import argparse
import pkgutil
from importlib import import_module

from bench import topics
from bench.measure import Row
from punctum import _core


def main() -> None:
    known = [module.name for module in pkgutil.iter_modules(topics.__path__)]
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    parser.add_argument("topics", nargs="*", help=", ".join(known))
    chosen = parser.parse_args().topics or known
    if unknown := set(chosen) - set(known):
        parser.error(f"unknown topics: {', '.join(unknown)}")
    print(f"Instruction set: {_core.active_simd()}\n")
    print("| Task | Program | Seconds | Per second | Time over first | Accuracy |\n|---|---|---|---|---|---|")
    first: dict[str, Row] = {}
    for topic in chosen:
        for row in import_module(f"bench.topics.{topic}").run():
            base = first.setdefault(row.task, row)
            rate = f"{row.items / row.seconds:,.0f}" if row.items else ""
            ratio = row.seconds / (row.items or 1) / (base.seconds / (base.items or 1))
            cells = (
                row.task if base is row else "",
                row.program,
                f"{row.seconds:.3g}",
                rate,
                f"{ratio:.2f}",
                row.accuracy,
            )
            print("|", " | ".join(cells), "|", flush=True)


main()
