"""Limits on an infinite detector without pixels, background or read noise, and the limit of a pair's distance."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from punctum.errors import InputError
from punctum.imaging.bounds import crlb
from punctum.imaging.camera import Camera
from punctum.imaging.parameters import free_names
from punctum.psf import Astigmatic, Psf
from punctum.support import checks
from punctum.support.types import Floats
from punctum.theory._arrays import broadcast, from_information, plain
from punctum.theory.profiles import Profile, check_depth, has_depth, profile
from punctum.theory.setup import FLAT, covering_box

# The tanh-sinh rule on (0, 1). Its nodes crowd at both ends, where a close pair's dark rings leave narrow peaks.
_STEPS, _STEP = np.linspace(-2.2, 2.2, 37, retstep=True)
_NODES = 1 / (1 + np.exp(-np.pi * np.sinh(_STEPS)))
_WEIGHTS = _STEP * np.pi * np.cosh(_STEPS) * _NODES * (1 - _NODES)


def flam(psf: Psf, photons: ArrayLike, z: ArrayLike = 0) -> dict[str, Any]:
    """The fundamental localization accuracy measure: the limit that shot noise alone sets (Ober et al. 2004).

    Returns
    -------
    dict
        Standard deviations of x, y, photons and, for a PSF that changes with depth, z. They are floats, or arrays
        if the parameters are. That of z is infinite for a Born-Wolf pattern in focus.
    """
    photons, z = broadcast(photons=photons, z=z)
    check_depth(psf, z)
    depths, which = np.unique(z, return_inverse=True)
    information = np.reshape([_emitter_information(psf, depth) for depth in depths], (-1, 3))[which.reshape(z.shape)]
    axes = "xyz" if has_depth(psf) else "xy"
    limits = {axis: from_information(photons * information[..., i]) for i, axis in enumerate(axes)}
    return limits | {"photons": plain(np.sqrt(photons))}


def resolution_limit(
    psf: Psf,
    photons: ArrayLike,
    distance: ArrayLike,
    camera: Camera | None = None,
    shape: tuple[int, int] | None = None,
    free: Iterable[str] | None = None,
    noise: str | None = None,
    **parameters: ArrayLike,
) -> Any:
    """How precisely the distance between two emitters can be known (Ram, Ward and Ober 2006).

    Without a camera this is the fundamental resolution measure (FREM), and with one the practical one (PREM).

    Parameters
    ----------
    photons, distance : float or array_like
        The photons of each emitter, and the distance between them in nm.
    shape : (int, int), optional
        Rows and columns; by default, enough to hold both spots.
    free : sequence of str, optional
        The unknown parameters. By default all but the distance are known.
    **parameters : float or array_like
        ``angle`` in radians from +x towards +y. For a PSF that changes with depth, ``z`` of the midpoint and ``tilt``.
        With a camera, also the others of `expected_image`, such as ``background``.

    Returns
    -------
    float, ndarray or dict
        The standard deviation of the distance in nm, which is infinite for emitters in one place. If `free` is
        given, a dict with that of each of its parameters.
    """
    names = free_names("distance" if free is None else free)
    if camera is not None:
        checks.instance("camera", camera, Camera, "Camera(pixel_size=100)")
        if shape is None:
            shape = covering_box(psf, camera, *broadcast(z=parameters.get("z", 0), distance=distance))
        limits = crlb(psf, camera, shape, names, noise, photons=photons, distance=distance, **parameters)
    else:
        practical: dict[str, Any] = {"shape": shape, "noise": noise, "free": None if names == ("distance",) else names}
        if np.any(parameters.get("background", 0)):
            practical["background"] = parameters["background"]
        for name, value in practical.items():
            if value is not None:
                raise InputError(f"{name}={value!r:.60} needs a camera, such as camera=Camera(pixel_size=100)")
        for name in parameters:
            checks.choice("parameter", name, ("x", "y", "z", "angle", "tilt", "background"))
        place = {name: parameters.get(name, default) for name, default in (("angle", 0), ("tilt", FLAT), ("z", 0))}
        counts, *geometry = broadcast(photons=photons, distance=distance, **place)
        check_depth(psf, geometry[-1])
        information = np.vectorize(lambda *pair: _pair_information(psf, *pair), otypes=[float])(*geometry)
        limits = {"distance": from_information(counts * information)}
    return limits["distance"] if free is None else limits


@lru_cache(maxsize=1024)
def _emitter_information(psf: Psf, z: float) -> Floats:
    return profile(psf, z).information()


@lru_cache(maxsize=1024)
def _pair_information(psf: Psf, distance: float, angle: float, tilt: float, z: float) -> float:
    """On the distance, for one photon from each emitter."""
    across, up = np.round([np.sin(tilt), np.cos(tilt)], 15)
    if up and not has_depth(psf):
        raise InputError(f"tilt={tilt:g} needs a PSF that changes with depth, which {type(psf).__name__} does not")
    if isinstance(psf, Astigmatic):  # only the angle between the pair and the lens matters
        psf, angle = replace(psf, angle=0), angle - psf.angle
    direction = np.array([across * np.cos(angle), across * np.sin(angle), up])
    first, second = (profile(psf, z + side * up * distance / 2) for side in (-1, 1))
    lateral, far = across * distance, max(first.far, second.far)
    together = _overlap_integral(first, second, np.clip(lateral, -far, far) / 2, angle, direction)
    if abs(lateral) <= far:
        return together
    # What a far neighbour's rings take away falls as one over its distance.
    alone = (first.information() + second.information()) @ direction**2 / 4
    return float(alone + (together - alone) * far / abs(lateral))


def _overlap_integral(first: Profile, second: Profile, half: float, angle: float, direction: Floats) -> float:
    """Over ellipses whose foci are the emitters, at -/+ `half`. For a close pair they follow the dark rings."""
    edges = max(first.rings(2 * abs(half)), second.rings(2 * abs(half)), key=lambda radii: radii[-1])
    turns = 16 + int(2 * abs(half) / min(first.scale, second.scale))
    around = (np.arange(2 * turns) + 0.5) * np.pi / turns
    minor = edges[:-1, None] + np.diff(edges)[:, None] * _NODES
    major = np.hypot(minor, half)[..., None]
    place = (major * np.cos(around) + 1j * minor[..., None] * np.sin(around)) * np.exp(1j * angle)
    area = (minor[..., None] ** 2 + (half * np.sin(around)) ** 2) / major * np.pi / turns
    shift = half * np.exp(1j * angle)
    (q1, slope1), (q2, slope2) = (
        spot.density((place + offset).real, (place + offset).imag)
        for spot, offset in ((first, shift), (second, -shift))
    )
    integrand = ((slope2 - slope1) @ direction) ** 2 / (q1 + q2 + 1e-300)
    rings = np.sum(integrand * area, axis=-1) @ _WEIGHTS * np.diff(edges)
    # A diffraction pattern's rings add in as 1/r^2, so those beyond the last follow from the outer half.
    middle = len(rings) // 2
    return float(rings.sum() + rings[middle:].sum() * edges[middle] / (edges[-1] - edges[middle])) / 4
