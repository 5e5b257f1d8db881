"""How right default settings are: on the realistic scenes, on random microscopes, and on molecules that move."""

from collections.abc import Iterator

import numpy as np

from bench.measure import Table
from bench.realistic import motion
from bench.realistic.microscopes import try_microscope
from bench.realistic.scenes import SCENES, TWINS, outcome
from bench.realistic.scores import describe

COEFFICIENTS = (0, 0.3, 1, 3, 5, 7)  # µm²/s


def scoreboard(seed: int) -> Table:
    outcome.__wrapped__("short plain", seed)  # so that no scene's time includes imports
    lines = []
    for name in SCENES:
        result = outcome(name, seed)
        beside_twin = ""
        if name in TWINS:
            twin = outcome(TWINS[name], seed)
            efficiency = result.score.efficiency - twin.score.efficiency
            false = 100 * (result.score.false - twin.score.false)
            beside_twin = f"{efficiency:+.1f} / {false:+.1f} / {result.seconds / twin.seconds:.1f} times"
        cells = {"Seconds": f"{result.seconds:.2f}", "Beside its twin: efficiency / false rows / time": beside_twin}
        lines.append({"Scene": name} | describe(result.score) | cells)
    return Table(f"The scenes, with seed {seed}:", lines)


def random_microscopes(seeds: range) -> Table:
    trials = [try_microscope(seed) for seed in seeds]
    faults = {
        "The gain is over three stated errors off": [trial.seed for trial in trials if trial.is_beyond_its_error],
        "The gain is 12% off or more": [trial.seed for trial in trials if trial.is_far_off],
        "Photons are withheld": [trial.seed for trial in trials if trial.withholds_photons],
        "The recall is under 0.9, or over 5% of the rows are false": [
            trial.seed for trial in trials if trial.detects_badly
        ],
    }
    lines = [
        {"Fault": fault, "Share": f"{len(failed) / len(seeds):.1%}", "Seeds": ", ".join(map(str, failed))}
        for fault, failed in faults.items()
    ]
    misses = [abs(trial.gain - 1) for trial in trials if not trial.withholds_photons]
    gains = (
        f" The gain is off by {np.median(misses):.1%} in the median, and {max(misses):.1%} at most." if misses else ""
    )
    return Table(f"{len(seeds)} random microscopes, from seed {seeds.start}.{gains}", lines)


def moving_molecules(seed: int) -> Table:
    lines = []
    for coefficient in COEFFICIENTS:
        score = motion.try_moving(seed, coefficient)
        cells = {
            "D, µm²/s": f"{coefficient:g}",
            "Found": f"{score.found:.1%}",
            "Split or wild": f"{score.split_or_wild:.1%}",
            "Scatter, nm": f"{score.scatter:.1f}",
            "Scatter over error": f"{score.scatter_over_error:.2f}",
        }
        lines.append(cells)
    return Table(f"Molecules that diffuse for {1000 * motion.EXPOSURE:g} ms, with seed {seed}:", lines)


def run(seed: int, microscopes: int, first_microscope: int) -> Iterator[Table]:
    yield scoreboard(seed)
    if microscopes > 0:
        yield random_microscopes(range(first_microscope, first_microscope + microscopes))
    yield moving_molecules(seed)
