"""The C++ core with no Python: the rows of `punctum_bench`, from PUNCTUM_BENCH or else the newest under build/."""

import json
import os
import subprocess
from collections.abc import Iterator

from bench.measure import Row, one_core
from bench.race import ROOT


def run() -> Iterator[Row]:
    newest = max(ROOT.glob("build/*/punctum_bench"), key=lambda path: path.stat().st_mtime, default=None)
    if not (program := os.environ.get("PUNCTUM_BENCH", newest)):
        raise ModuleNotFoundError("punctum_bench is not built; see docs/benchmarks.md")
    with one_core(), subprocess.Popen([program], stdout=subprocess.PIPE) as process:
        yield from (Row(program="punctum", route="C++", **json.loads(line)) for line in process.stdout)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, program)
