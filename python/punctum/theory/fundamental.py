"""Limits on an infinite detector without pixels, background or read noise, and the limit of a pair's distance."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from punctum.errors import Argument, InputError
from punctum.imaging.bounds import crlb
from punctum.imaging.camera import Camera
from punctum.imaging.parameters import free_names
from punctum.psf import Psf
from punctum.psf.density import Density
from punctum.psf.pair import FLAT
from punctum.support import checks
from punctum.support.types import Floats
from punctum.theory.arrays import broadcast, from_information, plain
from punctum.theory.profiles import check_depth
from punctum.theory.setup import covering_box

# The tanh-sinh rule on (0, 1). Its nodes crowd at both ends, where a close pair's dark rings leave narrow peaks.
_STEPS, _STEP = np.linspace(-2.2, 2.2, 37, retstep=True)
_NODES = 1 / (1 + np.exp(-np.pi * np.sinh(_STEPS)))
_WEIGHTS = _STEP * np.pi * np.cosh(_STEPS) * _NODES * (1 - _NODES)

_LEAST_TURNS = 16  # nodes on half an ellipse; a wider pair gets one more for each finest detail between its emitters
_DIGITS = 15  # rounding to these makes the cosine of a right angle 0
_TINY = 1e-300  # keeps the quotient finite where neither emitter sends light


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
    at_depths = np.reshape([_emitter_information(psf, depth) for depth in depths], (-1, 3))
    information = at_depths[which.reshape(z.shape)]
    axes = "xyz" if psf.has_depth else "xy"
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
        _refuse_without_camera(shape=shape, noise=noise, free=None if names == ("distance",) else names)
        if np.any(parameters.get("background", 0)):
            _refuse_without_camera(background=parameters["background"])
        limits = {"distance": _fundamental_resolution(psf, photons, distance, parameters)}
    return limits["distance"] if free is None else limits


def _refuse_without_camera(**arguments: Any) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise InputError(Argument(name, value), " needs a ", Argument("camera"), ", such as Camera(pixel_size=100)")


def _fundamental_resolution(
    psf: Psf, photons: ArrayLike, distance: ArrayLike, parameters: Mapping[str, ArrayLike]
) -> Any:
    for name in parameters:
        checks.choice("parameter", name, ("x", "y", "z", "angle", "tilt", "background"))
    photons, distance, angle, tilt, z = broadcast(
        photons=photons,
        distance=distance,
        angle=parameters.get("angle", 0),
        tilt=parameters.get("tilt", FLAT),
        z=parameters.get("z", 0),
    )
    check_depth(psf, z)
    information = np.vectorize(lambda *pair: _pair_information(psf, *pair), otypes=[float])(distance, angle, tilt, z)
    return from_information(photons * information)


@lru_cache(maxsize=1024)
def _emitter_information(psf: Psf, z: float) -> Floats:
    return psf.density(z).information()


@lru_cache(maxsize=1024)
def _pair_information(psf: Psf, distance: float, angle: float, tilt: float, z: float) -> float:
    """The information on the distance, for one photon from each emitter."""
    across, up = np.round([np.sin(tilt), np.cos(tilt)], _DIGITS)
    if up and not psf.has_depth:
        kind = type(psf).__name__
        raise InputError(Argument("tilt", tilt), f" needs a PSF that changes with depth, which {kind} does not")
    # Only the angle between the pair and the PSF's axes matters.
    angle = angle - psf.axes_angle
    psf = psf.unturned()
    direction = np.array([across * np.cos(angle), across * np.sin(angle), up])
    first = psf.density(z - up * distance / 2)
    second = psf.density(z + up * distance / 2)
    lateral = across * distance
    far = max(first.far, second.far)
    together = _overlap_integral(first, second, np.clip(lateral, -far, far) / 2, angle, direction)
    if abs(lateral) <= far:
        return together
    # What a far neighbour's rings take away falls as one over its distance.
    alone = (first.information() + second.information()) @ direction**2 / 4
    return float(alone + (together - alone) * far / abs(lateral))


def _overlap_integral(first: Density, second: Density, half: float, angle: float, direction: Floats) -> float:
    """Integrates over ellipses whose foci are the emitters, at -/+ `half`.

    For a close pair the ellipses follow the dark rings.
    """
    edges = max(first.rings(2 * abs(half)), second.rings(2 * abs(half)), key=lambda radii: radii[-1])
    turns = _LEAST_TURNS + int(2 * abs(half) / min(first.finest_detail, second.finest_detail))
    around = (np.arange(2 * turns) + 0.5) * np.pi / turns
    minor = edges[:-1, None] + np.diff(edges)[:, None] * _NODES
    major = np.hypot(minor, half)[..., None]
    place = (major * np.cos(around) + 1j * minor[..., None] * np.sin(around)) * np.exp(1j * angle)
    area = (minor[..., None] ** 2 + (half * np.sin(around)) ** 2) / major * np.pi / turns

    shift = half * np.exp(1j * angle)
    from_first = place + shift
    from_second = place - shift
    q1, slope1 = first.at(from_first.real, from_first.imag)
    q2, slope2 = second.at(from_second.real, from_second.imag)
    integrand = ((slope2 - slope1) @ direction) ** 2 / (q1 + q2 + _TINY)
    rings = np.sum(integrand * area, axis=-1) @ _WEIGHTS * np.diff(edges)
    # A diffraction pattern's rings add in as 1/r^2, so those beyond the last follow from the outer half.
    middle = len(rings) // 2
    tail = rings[middle:].sum() * edges[middle] / (edges[-1] - edges[middle])
    return float(rings.sum() + tail) / 4
