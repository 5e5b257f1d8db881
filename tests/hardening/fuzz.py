"""python -m hardening.fuzz ROUNDS [FIRST [PATTERN]] damages each sample whose name matches, once for each seed."""

import random
import re
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

from hardening.confinement import run_trials, verdict
from hardening.mutations import mutate
from hardening.samples import SAMPLES


def trial(folder, originals, use, path, seed):
    rng = random.Random(seed)
    victim = rng.choice(sorted(originals))
    for file, stored in originals.items():
        file.write_bytes(mutate(stored, file.name, rng) if file == victim else stored)
    return verdict(partial(use, path), str(folder))


def main(rounds, first=0, pattern=""):
    trials = []
    with tempfile.TemporaryDirectory() as root:
        for name, (make, use) in SAMPLES.items():
            if not re.search(pattern, name):
                continue
            (folder := Path(root, name)).mkdir()
            with warnings.catch_warnings(action="ignore"):  # about columns that another program lacks
                path = make(folder)
            originals = {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}
            use(path)
            for seed in range(int(first), int(first) + int(rounds)):
                trials.append((f"{name}, seed {seed}", partial(trial, folder, originals, use, path, f"{name} {seed}")))
        run_trials(trials)


if __name__ == "__main__":
    main(*sys.argv[1:])
