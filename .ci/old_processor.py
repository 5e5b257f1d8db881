"""Runs the installed module on an emulated processor, which must make it choose the instruction set given."""

import sys

import punctum as pt
from punctum import _core

assert _core.active_simd() == sys.argv[1], _core.active_simd()
camera = pt.Camera(pixel_size=100, offset=100, electrons_per_count=0.5, read_noise=1.5, em_gain=1)
for psf in (pt.Gaussian(130), pt.Airy(680, 1.3)):
    images = pt.simulate_spots(psf, camera, (21, 21), 20, seed=0, x=830, y=1160, photons=5000, background=10)
    tables = [pt.fit(images, psf, camera, **options) for options in ({}, {"method": "lsq"})]
    tables += [pt.fit(images, psf, camera, noise="poisson_gaussian"), pt.localize(images, camera, psf)]
    for table in tables:
        assert len(table) == 20 and (abs(table.x - 830) < 5 * table.x_error).all()
print(f"{sys.argv[1]}: fitted and localized")
