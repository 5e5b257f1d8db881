"""python -m hardening.absurd_options [PATTERN] gives each command one absurd number, for each option that takes one."""

import contextlib
import io
import re
import shutil
import sys
import tempfile
import typing
from functools import partial
from pathlib import Path

import numpy as np

import punctum as pt
from hardening import absurd
from hardening.confinement import run_trials, verdict
from punctum.cli.program import build_program
from punctum.errors import InputError

CAMERA = "--pixel-size 100 --offset 100 --electrons-per-count 1"
LINES = [
    "artifacts blurred.npy table.parquet --pixel-size 100 --method detector --fwhm 300 -o out.tif",
    f"calibrate stack.npy --z-step 50 --model astigmatic {CAMERA}",
    "cluster table.parquet",
    "count table.parquet --frame-time 0.1 --dark-time 5",
    "sites table.parquet",
    "convert table.parquet out.csv",
    "deconvolve blurred.npy --sigma 130 --pixel-size 100 --iterations 2",
    "deconvolve series.npy --sigma 130 --pixel-size 100 --iterations 2 --bleaching",
    "dwell dwells.csv --frame-time 0.1 --components 1",
    "dwell trace.csv --frame-time 0.1 --states 2 --components 1",
    "exposure --photons 100 --sigma 130",
    f"fit spots.npy --sigma 130 {CAMERA}",
    "limits --sigma 130 --pixel-size 100",
    "limits --model born-wolf --wavelength 600 --na 1.3 --index 1.5 --z 100 --pixel-size 100",
    f"localize movie.npy {CAMERA}",
    "merge table.parquet",
    "pick table.parquet --circle 0,0,3000",
    "register beads.parquet beads.parquet",
    "render table.parquet",
    "resolution table.parquet",
    "study --sigma 130 --pixel-size 100 --images 10 --sweep background=1:9:2",
    "undrift table.parquet",
]


def write_inputs():
    pt.write(absurd.TABLE, "table.parquet")
    pt.write(absurd.BEADS, "beads.parquet")
    for name in ("blurred", "stack", "spots", "movie"):
        np.save(name, getattr(absurd, name.upper()))
    np.save("series", absurd.SERIES["frames"])
    np.savetxt("dwells.csv", absurd.DWELLS, header="dwell")
    np.savetxt("trace.csv", absurd.TRACE, header="signal")


def run(command, words, inputs):
    """Without `main`, which would turn a MemoryError into one line too."""
    with tempfile.TemporaryDirectory(dir=inputs.parent) as folder, contextlib.chdir(folder):
        shutil.copytree(inputs, folder, dirs_exist_ok=True)
        try:
            with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
                command(words)
        except SystemExit as stop:
            if stop.code:
                raise InputError("refused by the parser of options") from None


def main(pattern=""):
    group = build_program()
    trials = []
    with tempfile.TemporaryDirectory() as folder:
        (inputs := Path(folder, "inputs")).mkdir()
        with contextlib.chdir(inputs):
            write_inputs()
        for line in filter(re.compile(pattern).search, LINES):
            trials.append((line, partial(absurd.works, partial(run, group, line.split(), inputs), {})))
            command = group.commands[line.split()[0]]
            hints = typing.get_type_hints(command.callback)
            for option in command.params:
                kind = str(hints[option.name])
                for value in ["1e-9", "1e-3", "1e6", "1e12"] * ("float" in kind) + [str(2**31 - 1)] * ("int" in kind):
                    words = [*line.split(), option.opts[0], *[value] * max(option.nargs, 1)]
                    trials.append((" ".join(words), partial(verdict, partial(run, group, words, inputs))))
        run_trials(trials)


if __name__ == "__main__":
    main(*sys.argv[1:])
