"""Times the topics named, or all, beside the peers that are installed. Ends with the worst ratios and a summary."""

import argparse
import os
import pkgutil
import sys
import time

from bench import summary, topics
from bench.measure import Table
from punctum import _core


def main() -> None:
    found = [module.name for module in pkgutil.iter_modules(topics.__path__)]
    known = list(dict.fromkeys([*topics.TIMED, *found]))
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    parser.add_argument("topics", nargs="*", help=", ".join(known))
    parser.add_argument("--timed", action="store_true", help="only the topics that fill the summary of times")
    parser.add_argument("--seed", type=int, default=1, help="of the realistic scenes and the moving molecules")
    parser.add_argument("--microscopes", type=int, default=40, metavar="N", help="how many `accuracy` draws at random")
    parser.add_argument("--first-microscope", type=int, default=0, metavar="SEED", help="the others' seeds follow")
    parser.add_argument("--rows", type=int, default=5_000_000, metavar="N", help="of the table in `large`")
    options = vars(parser.parse_args())
    by_default = topics.TIMED if options.pop("timed") else known
    chosen = options.pop("topics") or by_default
    if unknown := set(chosen) - set(known):
        parser.error(f"unknown topics: {', '.join(unknown)}")
    os.environ |= dict.fromkeys(["OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS", "PARLAY_NUM_THREADS"], "1")
    print(f"Instruction set: {_core.active_simd()}\n\n{summary.HEAD}", flush=True)
    rows, tables, failed, spent = [], [], [], {}
    for topic in chosen:
        start = time.perf_counter()
        for row in topics.rows_of(topic, options, failed):
            if isinstance(row, Table):
                tables.append(summary.markdown(row))
            else:
                rows.append(row)
                print(summary.detail(row, rows), flush=True)
        spent[topic] = time.perf_counter() - start
    each = ", ".join(f"{topic} {seconds:.0f}" for topic, seconds in spent.items())
    summaries = [summary.worst(rows), summary.table(rows)] if any(row.unit for row in rows) else []
    print(f"\nThe run took {sum(spent.values()):.0f} s: {each}", *summaries, *tables, sep="\n\n")
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
