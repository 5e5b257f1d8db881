"""A real microscope's image of a molecule: vectorial diffraction with aberrations, which no model of the fit equals."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from punctum.support.types import Floats

_PUPIL_RADIUS = 32  # samples
_FOCUS_TRIALS = np.linspace(1, 1.8, 17)  # the stage's travel over the depth, between water and oil


class Aberration(NamedTuple):
    """A Zernike mode. A negative `azimuthal` order takes the sine."""

    radial: int
    azimuthal: int
    radians: float
    """The rms of its phase."""

    def phase(self, radius: Floats, angle: Floats) -> Floats:
        n, m = self.radial, abs(self.azimuthal)
        polynomial = sum(
            (-1) ** k * math.comb(n - k, k) * math.comb(n - 2 * k, (n - m) // 2 - k) * radius ** (n - 2 * k)
            for k in range((n - m) // 2 + 1)
        )
        wave = np.cos(m * angle) if self.azimuthal >= 0 else np.sin(m * angle)
        norm = math.sqrt((n + 1) * (2 if m else 1))
        return np.asarray(self.radians * norm * polynomial * wave)


FLAWS = (Aberration(2, -2, 0.08), Aberration(3, 1, 0.05), Aberration(3, -1, -0.04), Aberration(4, 0, 0.12))
"""The astigmatism, coma and spherical aberration of a well-aligned microscope."""

CYLINDRICAL_LENS = Aberration(2, 2, 0.6)


@dataclass(frozen=True)
class Optics:
    """Lengths are in nm. By default, a red dye under a silicone-oil objective, in a medium that matches the oil."""

    aberrations: tuple[Aberration, ...] = FLAWS
    wavelength: float = 680
    na: float = 1.35
    n_immersion: float = 1.406
    n_sample: float = 1.406
    blur: float = 55
    """The sigma of a Gaussian, which stands for all that is not modelled."""

    @property
    def tells_depth(self) -> bool:
        return CYLINDRICAL_LENS in self.aberrations

    def image(self, *, height: float, focus: float, step: float, side: int) -> Floats:
        """The share of a freely rotating dipole's light that falls on each of `side` x `side` squares of `step` nm.

        The dipole lies `height` above the glass, and the stage has travelled by `focus` from it.
        """
        from scipy.ndimage import gaussian_filter

        across_pupil = (np.arange(2 * _PUPIL_RADIUS) + 0.5) / _PUPIL_RADIUS - 1
        fields = self._pupil_fields(across_pupil, height, focus)
        across_image = step * (np.arange(side) + 0.5 - side / 2)
        waves = np.exp(2j * np.pi * self.na / self.wavelength * np.outer(across_image, across_pupil))
        intensity = np.sum(np.abs(waves @ fields @ waves.T) ** 2, axis=0)
        period = _PUPIL_RADIUS * self.wavelength / self.na / step
        all_light = np.sum(np.abs(fields) ** 2) * period**2  # by Parseval's theorem
        return np.asarray(gaussian_filter(intensity / all_light, self.blur / step))

    def best_focus(self, depth: float, *, step: float, side: int) -> float:
        """The stage's travel at which a user would stop: that of the sharpest image of a molecule at `depth`."""
        if not depth or self.n_immersion == self.n_sample:
            return depth
        flawless = replace(self, aberrations=())
        trials = depth * _FOCUS_TRIALS
        peaks = [flawless.image(height=depth, focus=focus, step=step, side=side).max() for focus in trials]
        return float(trials[np.argmax(peaks)])

    def _pupil_fields(self, across: Floats, height: float, focus: float) -> NDArray[np.complexfloating[Any, Any]]:
        """Six fields: two polarizations, for dipoles along each of the three axes."""
        radius = np.hypot(across, across[:, None])
        angle = np.arctan2(across[:, None], across)
        n_sample, n_immersion = self.n_sample, self.n_immersion
        aperture = self.na * np.minimum(radius, 1)
        # Beyond the critical angle the cosine in the sample is imaginary, and the wave decays with the height.
        cos_sample = np.sqrt(1 - (aperture / n_sample) ** 2 + 0j)
        cos_immersion = np.sqrt(1 - (aperture / n_immersion) ** 2 + 0j)

        path = n_sample * cos_sample * height - n_immersion * cos_immersion * focus
        phase = 2 * np.pi / self.wavelength * path + sum(mode.phase(radius, angle) for mode in self.aberrations)
        pupil = (radius <= 1) * np.sqrt(cos_immersion) * np.exp(1j * phase)

        cos, sin = np.cos(angle), np.sin(angle)
        p_transmission = 2 / (n_immersion * cos_sample + n_sample * cos_immersion)
        s_transmission = 2 / (n_sample * cos_sample + n_immersion * cos_immersion)
        p_wave = p_transmission * np.array([cos_sample * cos, cos_sample * sin, -aperture / n_sample])
        s_wave = s_transmission * np.array([-sin, cos, np.zeros_like(cos)])
        return np.asarray(pupil * np.concatenate([cos * p_wave - sin * s_wave, sin * p_wave + cos * s_wave]))
