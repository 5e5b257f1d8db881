"""What a column's name says about its content and its unit."""

import re
from functools import lru_cache

from punctum.io.units import OF_TIME, split_unit

# A name is matched in lower case, and without its unit, spaces or punctuation. The first role that fits is taken.
_ROLES = {
    "dwell": r"(dwell|duration|lifetime|tau)(time)?s?|t(au)?(on|off)"
    r"|(on|off|bright|dark|bound|unbound|residence|wait(ing)?)times?",
    "censored": r"(is)?(right)?censor(ed|ing)?",
    "complete": r"(is)?(complete|observed|uncensored)",
    "state": r"states?|statename",
    "id": r"(trace|molecule|mol|particle|spot|track|site|event)(id|index|number|no)?|id",
    "time": r"times?(at\d+nm)?|t|seconds",
    "frame": r"frames?(at\d+nm|number|index)?|nframes",
    "donor": r"\w*donor\w*|cy3\w*",
    "acceptor": r"\w*acceptor\w*|cy5\w*",
    "fret": r"e|efret|efficiency|fret\w*",
    "signal": r"(intensity|signal|photons|counts|value|mean)\d*|(trace|molecule|mol|spot)\d+",
    "bin": r"bins?(start|end|cent(er|re)|edge|left|right|min|max)s?",
    "tally": r"n|count|freq(uency)?|(n|number|no)?(of)?(events|dwells)|occurr?ences?"
    r"|weights?|probability|[pc]df|survival",
}
NO_ROLE = ""

_LABELS = ("censored", "complete", "state", "id")
_IN_SECONDS = re.compile(r"seconds|time at \d+nm", re.IGNORECASE)  # the second is MASH-FRET's
_LIGHT_OR_TALLY = re.compile(r"counts|value", re.IGNORECASE)
_SUFFIXES = (*OF_TIME, "ADU", "photon")


@lru_cache(4096)
def role_of(name: str) -> str:
    quantity = split_unit(name, _SUFFIXES)[0]
    for words in (quantity, name):  # in "n_frames", the last word is no unit
        folded = re.sub(r"[\W_]", "", words.lower())
        role = next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, folded)), NO_ROLE)
        if role and (role != "tally" or words == name):
            return role
    return NO_ROLE


def may_be_tally(name: str) -> bool:
    """Whether a histogram's heights could have this name, which is taken for a trace's."""
    return role_of(name) == NO_ROLE or bool(_LIGHT_OR_TALLY.match(name.strip()))


def is_label(name: str) -> bool:
    """Whether the column may hold words."""
    return role_of(name) in _LABELS


def unit_of(name: str) -> str | None:
    """The unit that the name of a column of times states. It may be one that is not known."""
    unit = split_unit(name, OF_TIME)[1]
    if unit is None and _IN_SECONDS.fullmatch(name.strip()):
        return "s"
    return unit or ("frame" if role_of(name) == "frame" else None)
