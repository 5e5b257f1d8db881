"""Simulated tables for the tests of the report."""

import numpy as np

from punctum.simulation.tables import ring_sites, simulate_table

FRAMES, SIDE = 1000, 4800


def rings(drift=0, depth=0):
    """About 18,000 rows. The drift is that many nm along x."""
    sites = ring_sites(40, SIDE - 1600, depth=depth, seed=0) + [800, 800, 0][: 3 if depth else 2]
    path = np.outer(np.linspace(0, drift, FRAMES), [1, 0, 0][: sites.shape[1]])
    return simulate_table(sites, 6000, FRAMES, drift=path, seed=1).drop(columns="blink")
