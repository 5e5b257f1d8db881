"""How many of a stream's first frames it takes to measure the camera and the PSF."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any

from punctum.camera import Camera
from punctum.channels.layout import Channel
from punctum.channels.runs import ChannelRuns
from punctum.localization import Run
from punctum.localization.source import most_sampled
from punctum.localization.survey import FIRST_PIXELS, Survey

_FIRST_FRAMES = 6, 100  # the fewest and the most for the first try
_PATIENCE = 400  # frames; after them, a less precise measurement is better than more waiting


class WarmUp:
    """Tries at set counts of frames, each twice the last, so that the outcome does not depend on when frames come.

    It goes on past frames that cannot tell, such as those before the shutter opens.

    Attributes
    ----------
    measure_on : int or movie
        What the next try measures on. If the user chose it, there is only one try.
    """

    def __init__(
        self, frame_shape: tuple[int, ...], channels: list[Channel], camera: Any, psf: Any, measure_on: Any
    ) -> None:
        pixels = math.prod(frame_shape)
        self._most, self._chosen = most_sampled(pixels), measure_on is not None
        self._fewest = 1 + max(channel.first for channel in channels)
        if self._chosen:
            self.measure_on = measure_on
        elif all(_each(psf)) and all(map(_is_known, _each(camera))):
            self.measure_on = 1
        else:
            self.measure_on = min(max(FIRST_PIXELS // pixels, _FIRST_FRAMES[0]), _FIRST_FRAMES[1])

    def settle(self, available: int, start: Callable[..., Run | ChannelRuns]) -> Run | ChannelRuns | None:
        """The run that ``start(measure_on=...)`` makes, once enough frames are available."""
        if available < self._fewest:
            return None
        while not isinstance(self.measure_on, Real) or self.measure_on <= available:
            job = start(measure_on=self.measure_on)
            if self._chosen or self.measure_on >= self._most or all(self._suffices(run.survey) for run in job.runs):
                return job
            self.measure_on = min(2 * self.measure_on, self._most)
        return None

    def _suffices(self, survey: Survey) -> bool:
        usable = survey.camera.knows_photons and math.isfinite(survey.shortfall)
        return survey.is_sure or (usable and self.measure_on >= _PATIENCE)


def _each(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _is_known(camera: Any) -> bool:
    return isinstance(camera, Camera) and camera.offset is not None and camera.electrons_per_count is not None
