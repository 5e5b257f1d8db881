"""One task at one size, run by us and by the peers: as calls in this process, or as commands."""

import ctypes
import gc
import os
import re
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, redirect_stderr
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import Any

import pyarrow as pa

from bench.measure import Row, best_time, one_core

ROOT = Path(__file__).parents[1]
_SEARCH_PATH = [ROOT, *(Path(entry).resolve() for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry)]
_REPEATS, _BUDGET = 20, 0.5  # no run starts after this many seconds, or twice that for a command

# A child starts with its parent's peak memory as its own, so a small process stands between us and each command.
_LAUNCHER = """import os, sys
_, status, used = os.wait4(os.posix_spawn(sys.executable, [sys.executable, *sys.argv[1:]], os.environ), 0)
print("", used.ru_utime + used.ru_stime, used.ru_maxrss)
sys.exit(status != 0)"""

_warm: set[tuple[str, str]] = set()


@contextmanager
def workspace() -> Iterator[None]:
    """One core, and an empty working folder."""
    with one_core(), tempfile.TemporaryDirectory() as folder, chdir(folder), warnings.catch_warnings(action="ignore"):
        yield


@dataclass(frozen=True)
class Task:
    """Programs are named "punctum" or by the peer, with any settings after a comma. Missing peers are left out."""

    name: str
    items: int
    unit: str

    def calls(
        self, programs: dict[str, Callable[[], Any]], judge: Callable[[Any], str] = lambda _: "", share: float = 1
    ) -> Iterator[Row]:
        """If the peers were given only a `share` of the items, their times are scaled up."""
        for program, call in programs.items():
            scale = 1 if program.startswith("punctum") else 1 / share
            try:
                with redirect_stderr(StringIO()):
                    if (self.name, program) not in _warm:  # imports and compilers; the small input comes first
                        _warm.add((self.name, program))
                        call()
                    seconds, megabytes, result = _measure(call)
            except Exception as error:
                if program.startswith("punctum"):
                    raise
                if not isinstance(error, ModuleNotFoundError):
                    print(f"Left out {program} at {self.name}: {error!r}", file=sys.stderr)
                continue
            memory = megabytes if scale == 1 else None
            yield Row(self.name, program, scale * seconds, self.items, judge(result), memory, self.unit)

    def commands(self, lines: dict[str, str], judge: Callable[[], str] = str) -> Iterator[Row]:
        """Ours are arguments of `punctum`, and `judge` looks at its files. The others name a `bench.peer_commands`."""
        for program, line in lines.items():
            ours = program.startswith("punctum")
            arguments = ["-m", "punctum" if ours else "bench.peer_commands", *line.split()]
            arguments += ["--overwrite"] * (ours and line != "--help")
            runs = []
            try:
                while len(runs) < 3 and sum(seconds for seconds, _ in runs) < 2 * _BUDGET:
                    runs.append(_launch(arguments))
            except subprocess.CalledProcessError as error:
                if ours:
                    raise RuntimeError(f"{line}: {error.stderr[-2000:]}") from None
                if "ModuleNotFoundError" not in error.stderr:
                    print(f"Left out {line}: {error.stderr[-500:]}", file=sys.stderr)
                continue
            seconds, megabytes = min(runs)
            yield Row(self.name, program, seconds, self.items, judge() if ours else "", megabytes, self.unit, "command")


def _measure(call: Callable[[], Any]) -> tuple[float, float, Any]:
    """The best time, the memory of the first run, and a result."""
    gc.collect()
    gc.freeze()  # the next collection is then quick
    pa.default_memory_pool().release_unused()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from here
    before = _peak_megabytes()
    seconds, result = best_time(call, 1)
    megabytes = _peak_megabytes() - before
    if seconds < 2 * _BUDGET:
        del result
        again, result = best_time(call, _REPEATS, _BUDGET - seconds)
        seconds = min(seconds, again)
    return seconds, megabytes, result


def _peak_megabytes() -> float:
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def _launch(arguments: list[str]) -> tuple[float, float]:
    """CPU seconds and peak megabytes. The working folder is its home, which keeps the user's settings out of reach."""
    environment = os.environ | {
        "HOME": str(Path.cwd()),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),
        "PYTHONDONTWRITEBYTECODE": "",  # an installed package has its bytecode
        "PYTHONPATH": os.pathsep.join(map(str, _SEARCH_PATH)),
    }
    command = [sys.executable, "-I", "-S", "-c", _LAUNCHER, *arguments]
    done = subprocess.run(
        command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True
    )
    seconds, kilobytes = done.stdout.split()[-2:]
    return float(seconds), int(kilobytes) / 1024
