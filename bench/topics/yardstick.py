"""`fit` beside a bare SIMD fitter that is compiled for one box and this processor."""

import json
import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from itertools import product

import punctum as pt
from bench.measure import Row, best_time
from bench.race import ROOT, workspace
from bench.topics.fit import BASIC, CAMERA, SIGMA, simulate

SPOTS = 2**16
CASES = list(product([(7, 1000, 10), (7, 200, 2), (13, 1000, 10)], ["fixed", "free"]))  # in the yardstick's order


def run() -> Iterator[Row]:
    if not shutil.which("c++"):
        return
    with workspace():
        flags = ["-std=c++20", "-O3", "-march=native", "-mprefer-vector-width=512", "-fno-math-errno"]
        subprocess.run(["c++", *flags, ROOT / "bench/yardstick.cpp", "-o", "yardstick"], check=True)
        for (scene, width), line in zip(CASES, subprocess.check_output(["./yardstick"]).splitlines(), strict=True):
            task = "Fit {0} x {0}, {1} on {2} photons, {3} width".format(*scene, width)
            start, free = (SIGMA, BASIC) if width == "fixed" else (1.15 * SIGMA, (*BASIC, "sigma"))
            call = partial(pt.fit, simulate(*scene, SPOTS)[0], pt.Gaussian(start), CAMERA, free)
            yield Row(task, "punctum", best_time(call, 15)[0], SPOTS)
            yield Row(task, "yardstick (no p-value)", SPOTS / json.loads(line)["fits_per_second"], SPOTS)
