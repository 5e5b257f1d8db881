"""The whole study as a user runs it: start-up, simulation, fits, limits, figures and files, by the wall clock."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import punctum as pt
from bench.measure import Row, best_time


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "punctum", "study", "--threads", "2", "--overwrite", "-o", folder]
        seconds, _ = best_time(
            lambda: subprocess.run(command, check=True, capture_output=True), clock=time.perf_counter
        )
        tables = [pt.read(path).query("parameter == 'x'") for path in sorted(Path(folder).glob("*.csv"))]
    bright = tables[0].query("estimator == 'MLE' and value >= 200")
    fits = sum(int(table.fits.sum() + table.dropped.sum()) for table in tables)
    accuracy = f"MLE scatter {(bright.scatter / bright.limit).mean():.3f} x PLAM"
    yield Row("The seven figures, two cores", "punctum study", seconds, fits, accuracy)
