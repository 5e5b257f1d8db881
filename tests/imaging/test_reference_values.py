"""Values that were computed independently of this code."""

import json
from pathlib import Path

import numpy as np
import pytest

import punctum as pt

CASES = json.loads((Path(__file__).parents[1] / "reference" / "values.json").read_text())["cases"]
PSFS = {"gaussian": pt.Gaussian, "airy": pt.Airy, "born_wolf": pt.BornWolf, "astigmatic": pt.Astigmatic}


def cases(*kinds):
    chosen = [case for case in CASES if case["kind"] in kinds and case["shape"]]
    return pytest.mark.parametrize("case", chosen, ids=[case["id"] for case in chosen])


def scene(case):
    optics = dict(case["psf"])
    return PSFS[optics.pop("type")](**optics), pt.Camera(**case["camera"]), tuple(case["shape"])


@cases("expected_image")
def test_images(case):
    image = pt.expected_image(*scene(case), **case["parameters"])
    np.testing.assert_allclose(image, case["expected"], rtol=0, atol=case["rtol"] * image.max())


@cases("crlb", "resolution")
def test_bounds(case):
    bounds = pt.crlb(*scene(case), case["free"], case["noise"], **case["parameters"])
    assert bounds == pytest.approx(case["expected"], rel=case["rtol"])


@cases("log_likelihood")
def test_likelihoods(case):
    psf, camera, shape = scene(case)
    image = pt.expected_image(psf, camera, shape, **case["parameters"])
    assert pt.log_likelihood(case["data"], image, camera, case["noise"]) == pytest.approx(
        case["expected"], rel=case["rtol"]
    )
