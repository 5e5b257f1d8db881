"""What the ``attrs`` of a study's table hold."""

from typing import Any, TypedDict

from punctum.theory.record import SetupRecord


class EstimatorRecord(TypedDict):
    method: str
    noise: str | None
    psf: dict[str, Any]
    """What the fitted PSF's `describe` returns."""
    free: list[str]


class ComparisonSettings(TypedDict):
    estimators: dict[str, EstimatorRecord]
    """The estimators by their labels."""
    images: int
    seed: int | None
    start: float | None


class ComparisonRecord(SetupRecord):
    """`compare` writes this."""

    settings: ComparisonSettings
    version: str


class PaperRecord(TypedDict):
    """`paper_figure` writes this."""

    title: str
    seed: int | None
    panels: dict[str, ComparisonRecord]
