"""A PSF that the other packages have never heard of is served through its own declarations."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest

import punctum as pt
from punctum import _core
from punctum.deconvolution import sample_psf
from punctum.errors import Argument, InputError
from punctum.psf import Model, Psf
from punctum.psf.parameters import WIDTH
from punctum.study import Estimator
from punctum.theory import Setup, limits

CAMERA = pt.Camera(100)


@dataclass(frozen=True)
class Blob(Psf):
    """A Gaussian whose width has a name that suggests no unit."""

    size: float
    own_parameters: ClassVar = {"size": WIDTH}

    def model(self, pixel_size, names, scope=None):
        core = _core.RoundGaussian(self.size / pixel_size, self.size / pixel_size)
        return Model(core=core, pixel_size=pixel_size, own={"size": self.size}, declared=self.own_parameters)

    def describe(self):
        return {"type": "blob", "size": self.size}

    def spot_radius(self, z, pixel_size):
        return 4 * self.size

    def kernel_radius(self, pixel_size):
        return 4 * self.size

    def widened(self, ratio):
        return Blob(self.size * ratio)


def test_its_parameter_has_the_declared_unit():
    spots = pt.simulate_spots(pt.Gaussian(150), CAMERA, (9, 9), 5, 1, photons=2000, background=3)
    free = ("x", "y", "photons", "background")
    own = pt.fit(spots, Blob(130), CAMERA, (*free, "size"))
    usual = pt.fit(spots, pt.Gaussian(130), CAMERA, (*free, "sigma"))
    np.testing.assert_array_equal(own[["size", "size_error"]], usual[["sigma", "sigma_error"]])


def test_its_parameter_has_the_declared_limit():
    with pytest.raises(InputError) as raised:
        pt.expected_image(Blob(130), CAMERA, (9, 9), photons=1, size=0)
    assert raised.value.argument == Argument("size", 0)


def test_limits_studies_and_kernels_ask_the_psf():
    table = limits(Setup(Blob(100), CAMERA).vary("size", 130))
    assert list(table.index) == ["plam", "least_squares"]
    assert table.x["plam"] == pytest.approx(limits(Setup(pt.Gaussian(130), CAMERA)).x["plam"])
    assert Estimator(width_ratio=2).fitted(Blob(130)) == Blob(260)
    np.testing.assert_allclose(sample_psf(Blob(130), 100), sample_psf(pt.Gaussian(130), 100))
