"""How numbers are written for people to read."""

_WHOLE_FROM = 1000  # from here on, the four digits all lie before the point
_WHOLE_BELOW = 1e9  # a longer number is easier to read with an exponent


def digits(value: float) -> str:
    """The value with four significant digits, or with all that lie before the point if those are more."""
    if value == 0:
        return "0"
    if _WHOLE_FROM <= abs(value) < _WHOLE_BELOW:
        return f"{value:.0f}"
    return f"{value:#.4g}"
