"""Units as files spell them, in metadata and in the names of columns."""

import re
import unicodedata
from collections.abc import Collection

NANOMETRES = {"nm": 1.0, "um": 1e3, "mm": 1e6, "cm": 1e7, "m": 1e9, "pm": 1e-3, "angstrom": 0.1, "inch": 2.54e7}
SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "ps": 1e-12, "min": 60.0, "h": 3600.0}
OF_LENGTH = (*NANOMETRES, "px")
OF_TIME = (*SECONDS, "frame")
OF_SIGNAL = ("photon", "ADU")
UNITS = (*OF_LENGTH, *OF_TIME, *OF_SIGNAL)

# Each pattern is in lower case. ImageJ writes the micro sign as an escape.
_MICRO = r"(u|μ|\\u00b5|mu|micro)"
_METRE = "m(et(er|re)s?)?"
_SECOND = "s(ec(ond)?s?)?"
_PER_PIXEL = "((/| per )(px|pixel))?"  # as a background is given
_SPELLINGS = {
    "nm": f"n(ano)?{_METRE}",
    "um": f"{_MICRO}{_METRE}|microns?",
    "mm": f"m(illi)?{_METRE}",
    "cm": f"c(enti)?{_METRE}",
    "m": _METRE,
    "pm": f"p(ico)?{_METRE}",
    "angstrom": "å|[aå]ngstr(o|ö|oe)ms?",
    "inch": "inch(es)?",
    "px": "px|pix(els?)?",
    "s": _SECOND,
    "ms": f"m(illi)?{_SECOND}",
    "us": f"{_MICRO}{_SECOND}",
    "ns": f"n(ano)?{_SECOND}",
    "ps": f"p(ico)?{_SECOND}",
    "min": "min(ute)?s?",
    "h": "h|hrs?|hours?",
    "frame": "fr|frames?",
    "photon": f"(phot(ons?)?|photoelectrons?|e-){_PER_PIXEL}",
    "ADU": f"(adus?|counts?|cts){_PER_PIXEL}",
}
_ANY_SPELLING = re.compile("|".join(f"(?P<{unit}>{pattern})" for unit, pattern in _SPELLINGS.items()))

_IN_BRACKETS = re.compile(r"(.*)[(\[{](?:in )?([^()\[\]{}]+)[)\]}]")
_LAST_WORD = re.compile(r"(.*)[\s_/.,]([^\s_/.,]+)")
_JOINT = re.compile(r"[\s_]in$")  # as in "time in ms"
_LONGEST_NAME = 200  # characters; longer text is a note, and states no unit


def unit_named(spelling: str) -> str:
    """Our name for a unit, such as "um" for "Microns". A spelling that is not known is returned as it is."""
    found = _ANY_SPELLING.fullmatch(spelling.strip().rstrip(".").casefold())
    return str(found.lastgroup) if found else spelling.strip()


def split_unit(name: str, expected: Collection[str]) -> tuple[str, str | None]:
    """A column's name without its unit, and that unit if it has one.

    Whatever stands last in brackets is a unit. A last word, as in "x_nm" or "t/s", is one only if it is `expected`.
    """
    name = unicodedata.normalize("NFKC", name).strip()  # East Asian keyboards type brackets of their own
    if len(name) > _LONGEST_NAME:
        return name, None
    if found := _IN_BRACKETS.fullmatch(name):
        return found[1].strip(), unit_named(found[2])
    if (found := _LAST_WORD.fullmatch(name)) and unit_named(found[2]) in expected:
        return _JOINT.sub("", found[1].strip(" _/,")), unit_named(found[2])
    return name, None
