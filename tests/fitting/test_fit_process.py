"""A fit is a good citizen of its process."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import punctum as pt

PSF, CAMERA = pt.Gaussian(130), pt.Camera(100)


@pytest.mark.parametrize("threads", [1, 2])
def test_other_threads_run_during_a_fit_and_ctrl_c_stops_it(threads):
    # Hours of work, which only a thread that gets the GIL meanwhile can end.
    spot = pt.simulate_spots(PSF, CAMERA, (400, 400), 1, 1, photons=1000, background=5)
    timer = threading.Timer(0.1, signal.raise_signal, [signal.SIGINT])
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            pt.fit(np.broadcast_to(spot, (10**7, 400, 400)), PSF, CAMERA, threads=threads)
    finally:
        timer.join()
        signal.signal(signal.SIGINT, before)


FORK = """
import os, signal, punctum as pt
psf, camera = pt.Gaussian(130), pt.Camera(100)
spots = pt.simulate_spots(psf, camera, (7, 7), 5000, 1, photons=500, background=2)
table = pt.fit(spots, psf, camera, threads=2)
if os.fork() == 0:
    signal.alarm(30)
    os._exit(0 if pt.fit(spots, psf, camera, threads=2).equals(table) else 1)
assert os.wait()[1] == 0 and pt.fit(spots, psf, camera, threads=2).equals(table)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_threads_work_on_both_sides_of_a_fork():
    assert subprocess.run([sys.executable, "-c", FORK], timeout=60).returncode == 0
