"""Numbers and lists as a sentence has them."""

from collections.abc import Iterable


def figure(value: float) -> str:
    """A number with one decimal from 1 to 100, none above, and two digits below."""
    if abs(value) >= 99.95:  # it would round to 100.0
        return f"{value:,.0f}"
    if abs(value) >= 1:
        return f"{value:.1f}"
    return f"{value:.2g}"


def listed(items: Iterable[str]) -> str:
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def by_axis(sizes: dict[str, float]) -> str:
    return listed(f"{figure(size)} nm in {axis}" for axis, size in sizes.items())


def factors_by_axis(factors: dict[str, float]) -> str:
    return listed(f"{factor:.2f} in {axis}" for axis, factor in factors.items())
