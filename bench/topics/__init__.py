"""Each module is a topic, whose `run()` yields `Row`s: for each task ours first, then the peers'.

It may also yield `Table`s, and take options of the command line as keywords.
"""

import inspect
import multiprocessing
import os
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path

from bench.measure import Row, Table

# The topics that fill the summary of times, in its order.
TIMED = ["startup", "fit", "models", "localize", "depth", "vectorial", "two_channels", "realistic", "crowds", "movies"]
TIMED += ["tables", "steps", "sensor", "report", "register", "clusters", "regions", "structures", "motion"]
TIMED += ["artifacts", "kinetics", "traces", "deconvolution", "recipes", "study", "cpp"]


def _send_rows(topic: str, options: dict[str, int], pipe: Connection) -> None:
    try:
        with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):  # the peers talk
            run = import_module(f"{__name__}.{topic}").run
            for row in run(**{name: options[name] for name in inspect.signature(run).parameters}):
                pipe.send(row)
    except ModuleNotFoundError as error:
        print(f"Skipped {topic}: {error}", file=sys.stderr)


def rows_of(topic: str, options: dict[str, int], failed: list[str]) -> Iterator[Row | Table]:
    """Each topic has a process of its own, so that none inherits another's memory or ends the run."""
    reader, writer = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("spawn").Process(target=_send_rows, args=(topic, options, writer))
    process.start()
    writer.close()
    with suppress(EOFError):
        while True:
            yield reader.recv()
    process.join()
    failed += [topic] * bool(process.exitcode)
