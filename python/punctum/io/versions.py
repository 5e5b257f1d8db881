"""The rule for the versions of our own formats: every earlier one is read, and a newer one is refused by name."""

from numbers import Integral

from punctum.errors import InputError


def check_format_version(stated: object, newest: int) -> None:
    if not isinstance(stated, Integral):
        raise InputError(f"its format version {stated!r:.40} is not a whole number; the file is damaged")
    if int(stated) > newest:
        raise InputError(f"format version {stated} is newer than this release reads ({newest}); upgrade punctum")
