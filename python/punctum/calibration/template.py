"""Matching a bead's images with the average bead, its slopes and a background, by linear least squares.

Each of those five is a sum over the spline's terms, of a curve along z times an image. The products of the images are
the same for all beads, and so a bead's normal equations take only one pass over its pixels.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import BSpline

from punctum.support.filters import Image
from punctum.support.types import Floats

Z_UNIT = 100
"""So many nm along z change an image about as much as a pixel's shift does."""

# The five parts are the average, its slopes along x, y and z, and a background. Each has one of...
_CURVES = [0, 0, 0, 1, 0]  # ...the spline's terms and their slopes, and one of...
_IMAGES = [0, 1, 2, 0, 3]  # ...the coefficients, their two slopes and ones. The terms add up to 1.


class Template:
    """The average bead, as a spline along z whose coefficients are images."""

    def __init__(self, spline: BSpline) -> None:
        terms = len(spline.c)
        self.z_range = spline.t[spline.k], spline.t[terms]
        self._each_term = BSpline(spline.t, np.eye(terms), spline.k)
        slope_y, slope_x = np.gradient(spline.c, axis=(1, 2))
        images = np.reshape([spline.c, slope_x, slope_y, np.ones_like(spline.c)], (4 * terms, -1))
        products = (images @ images.T).reshape(4, terms, 4, terms).swapaxes(1, 2)
        self._products = products[np.ix_(_IMAGES, _IMAGES)]
        self._images = images.reshape(4, terms, -1)[_IMAGES].astype(np.float32)

    def match(self, light: Image, z: Floats) -> "Match":
        """`light` is ``[slice, pixel]``, and `z` has the height of each slice."""
        curves = np.array([self._each_term(z), Z_UNIT * self._each_term(z, 1)])
        curve_products = curves.mT[:, None] @ curves
        gram = np.sum(curve_products[np.ix_(_CURVES, _CURVES)] * self._products, axis=(2, 3))
        projections = curves.mT.astype(np.float32) @ light
        moments = [
            np.vecdot(projections[curve], images).sum(dtype=np.float64)
            for curve, images in zip(_CURVES, self._images, strict=True)
        ]
        return Match(
            amounts=np.linalg.lstsq(gram, moments)[0],
            contrast=math.sqrt(max(gram[0, 0] - gram[0, -1] ** 2 / gram[-1, -1], 0)),
            curves=curves,
            parts=self._images,
        )


@dataclass(frozen=True, kw_only=True)
class Match:
    amounts: Floats
    """How much of each of the five parts the bead holds."""
    contrast: float
    """The norm of the average bead in these slices, less its mean."""
    curves: Floats
    parts: Image

    @property
    def brightness(self) -> float:
        return float(self.amounts[0])

    @property
    def slopes(self) -> Floats:
        """The amounts of the slopes along x, y and z."""
        return self.amounts[1:4]

    @property
    def background(self) -> float:
        return float(self.amounts[4])

    def images(self) -> Image:
        """The sum of the parts, as ``[slice, pixel]``."""
        amounts_by_curve = self.amounts * np.equal.outer([0, 1], _CURVES)
        coefficients = np.tensordot(amounts_by_curve.astype(np.float32), self.parts, 1)
        return np.asarray(np.tensordot(self.curves.astype(np.float32), coefficients, ([0, 2], [0, 1])))
