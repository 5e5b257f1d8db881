"""What a column's name says about its content and its unit."""

import re

# A name is matched in lower case, and without its unit, spaces or punctuation. The first role that fits is taken.
_ROLES = {
    "dwell": r"(dwell|duration|lifetime|tau)(time)?s?|t(au)?(on|off)"
    r"|(on|off|bright|dark|bound|unbound|residence|wait(ing)?)times?",
    "censored": r"(is)?(right)?censor(ed|ing)?",
    "complete": r"(is)?(complete|observed|uncensored)",
    "state": r"states?|statename",
    "id": r"(trace|molecule|mol|particle|spot|track|site)(id|index|number|no)?|id",
    "time": r"times?(at\d+nm)?|t|seconds",
    "frame": r"frames?(at\d+nm|number|index)?|nframes",
    "donor": r"\w*donor\w*|cy3\w*",
    "acceptor": r"\w*acceptor\w*|cy5\w*",
    "fret": r"e|efret|efficiency|fret\w*",
    "signal": r"(intensity|signal|photons|counts|value|mean)\d*",
}
NO_ROLE = ""

_LABELS = ("censored", "complete", "state", "id")
_UNIT = r"[\s_/]{0,9}[\s_/(\[](s|secs?|seconds|ms|[uµμ]s|min|frames?|counts|a\.?u\.?)[)\]]?$"
_SECONDS = {"ms": 1e-3, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "min": 60.0}


def role_of(name: str) -> str:
    folded = re.sub(r"[\W_]", "", re.sub(_UNIT, "", name.lower()))
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, folded)), NO_ROLE)


def is_known(name: str) -> bool:
    """Whether the name has a role, or its first word does: a header between blanks is at first taken for one name."""
    return any(map(role_of, [name, *name.split()[:1]]))


def is_label(name: str) -> bool:
    """Whether the column may hold words."""
    return role_of(name) in _LABELS


def seconds_per_unit(name: str) -> float:
    return _SECONDS.get(_unit_of(name), 1)


def is_in_frames(name: str) -> bool:
    return _unit_of(name).startswith("frame")


def _unit_of(name: str) -> str:
    found = re.search(_UNIT, name.lower())
    return found[1] if found else ""
