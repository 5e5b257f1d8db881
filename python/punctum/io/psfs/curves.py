"""The astigmatic calibrations of Picasso and ThunderSTORM: two widths against z, in YAML."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.polynomial import Polynomial

from punctum.errors import InputError
from punctum.psf.astigmatic import Curve, WidthCurves

_MAX_BYTES = 2**20  # a calibration has a few dozen numbers, and a large file is slow to parse
_DEPTH = 1000.0  # nm: the unit of z in the polynomials, and as far as these programs search
_PIXEL_VARIANCE = 1 / 12  # both programs sample their Gaussian at pixel centres, so their widths include the pixel's
_PICASSO_COEFFICIENTS = 7  # of a polynomial of the sixth degree
_RANGE_STEPS = 200  # on each side of the focus, which places an end of the range to 5 nm or better
_COLLAPSED = 0.1  # pixels squared; no real spot is narrower
_OF_LATE_THUNDERSTORM = {"name", "homography"}
_W0_COMMENT = re.compile(rb"#\s*w0\s*=\s*(2\s*)?sigma", re.IGNORECASE)  # a comment, which ThunderSTORM passes over
_NOT_A_CALIBRATION = "it is not a 3D calibration of punctum, Picasso, ThunderSTORM or SMAP"


def read(path: Path) -> WidthCurves:
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(_NOT_A_CALIBRATION)
    text = path.read_bytes()
    try:
        document = next(yaml.compose_all(text, yaml.SafeLoader), None)  # builds no tagged object
    except yaml.YAMLError as error:
        raise InputError(f"{_NOT_A_CALIBRATION} ({error})") from None
    if not isinstance(document, yaml.MappingNode):
        raise InputError(_NOT_A_CALIBRATION)
    entries = _Entries(document)
    if "thunderstorm" in document.tag.lower():
        return _thunderstorm(document.tag.rpartition(".")[2], entries, text)
    if "x coefficients" in entries.nodes:
        return _picasso(entries)
    if "w01" in entries.nodes:
        raise InputError("its first line, in which ThunderSTORM names the kind of curve, is missing")
    raise InputError(_NOT_A_CALIBRATION)


class _Entries:
    """The numbers of a YAML document, by their keys in any letter case."""

    def __init__(self, document: yaml.MappingNode) -> None:
        self.nodes: dict[str, Any] = {}
        for key, node in document.value:
            name = key.value.lower() if isinstance(key, yaml.ScalarNode) else "?"
            if name[:1].isdigit() and node.value == "":  # in braces, a comma starts the next entry
                raise InputError("its numbers have a decimal comma; write them with a decimal point")
            if self.nodes.setdefault(name, node) is not node:
                raise InputError(f"it gives {name!r:.60} twice")

    def numbers(self, key: str, count: int) -> list[float]:
        node = self.nodes.get(key.lower())
        if node is None:
            raise InputError(f"it lacks {key!r}")
        items = node.value if isinstance(node, yaml.SequenceNode) else [node]
        texts = [item.value if isinstance(item, yaml.ScalarNode) else "..." for item in items]
        try:
            values = [float(text) for text in texts]
        except ValueError:
            values = []
        if len(values) != count or not np.isfinite(values).all():
            raise InputError(f"{key!r} is {' '.join(texts)!r:.60}, but must be {count} number(s) with a decimal point")
        return values

    def number(self, key: str, default: float | None = None) -> float:
        if default is not None and key.lower() not in self.nodes:
            return default
        return self.numbers(key, 1)[0]


def _picasso(entries: _Entries) -> WidthCurves:
    def curve(axis: str) -> Curve:
        width = Polynomial(entries.numbers(f"{axis} Coefficients", _PICASSO_COEFFICIENTS)[::-1])
        their_z = Polynomial([0, -_DEPTH])  # it falls with the slice number
        return _curve(focus=0, depth=_DEPTH, square=width(their_z) ** 2)

    x = curve("X")
    y = curve("Y")
    scanned = (entries.number("Number of frames", np.inf) - 1) * entries.number("Step size in nm", np.inf)
    reach = min(abs(scanned) / entries.number("Frames per step", 1) / 2, _DEPTH)
    return WidthCurves(x, y, _z_range(x, y, reach)).with_z_scale(entries.number("Magnification factor", 1))


def _thunderstorm(kind: str, entries: _Entries, text: bytes) -> WidthCurves:
    def curve(axis: int) -> Curve:
        a, b, c, d = (entries.number(f"{name}{axis}") for name in "abcd")
        if kind == "PolynomialCalibration":
            return _curve(focus=c, depth=_DEPTH, square=Polynomial([b, 0, a * _DEPTH**2, d * _DEPTH**3]) ** 2)
        if d == 0:
            raise InputError(f"its depth of focus d{axis} is 0")
        in_focus = entries.number(f"w0{axis}") / _w0_in_sigmas(entries, text)
        return _curve(focus=c, depth=abs(d), square=in_focus**2 * Polynomial([1, 0, 1, a * np.sign(d), b]))

    if kind not in ("PolynomialCalibration", "DaostormCalibration"):
        raise InputError(f"ThunderSTORM's {kind} is not supported; only its two astigmatic calibrations are")
    x = curve(1)
    y = curve(2)
    return WidthCurves(x, y, _z_range(x, y, _DEPTH), angle=-entries.number("angle"))  # it turns from y towards x


def _w0_in_sigmas(entries: _Entries, text: bytes) -> int:
    """Early builds of ThunderSTORM fit w0 as sigma, and later ones as twice that. Some of each write the same keys."""
    if stated := _W0_COMMENT.search(text.replace(b"\0", b"")):  # UTF-16 has a zero beside each letter
        return 2 if stated[1] else 1
    if entries.nodes.keys() & _OF_LATE_THUNDERSTORM:
        return 2
    w0 = min(abs(entries.number("w01")), abs(entries.number("w02")))
    raise InputError(
        "ThunderSTORM's older builds differ in what w0 means, and this file does not say which wrote it. If a bead's "
        f"narrowest sigma is {w0:.2f} pixels, add the line '# w0 = sigma' at its end; if it is {w0 / 2:.2f}, add "
        "'# w0 = 2 sigma'. Or calibrate the beads with punctum"
    )


def _curve(*, focus: float, depth: float, square: Polynomial) -> Curve:
    """`square` is the program's squared width in pixels, as a polynomial in ``(z - focus) / depth``."""
    return Curve(focus, depth, tuple(np.asarray((square - _PIXEL_VARIANCE).coef, float).tolist()))


def _z_range(x: Curve, y: Curve, reach: float) -> tuple[float, float]:
    """Neither file states a range. It ends where the two widths stop drawing apart, or one of them collapses."""
    z = np.linspace(0, reach, _RANGE_STEPS + 1) * [[-1], [1]]  # outwards from the focus, down and up
    parting = x.slope(z) - y.slope(z)
    is_usable = (parting * parting[0, 0] > 0) & (np.minimum(x.square(z), y.square(z)) > _COLLAPSED)
    low, high = np.logical_and.accumulate(is_usable, axis=1).sum(axis=1) - 1
    if min(low, high) < 1:
        raise InputError("its two widths do not tell z around the focus; calibrate again")
    return float(z[0, low]), float(z[1, high])
