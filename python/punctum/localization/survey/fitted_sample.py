"""A sample with its backgrounds and its fits, from which the survey reads what the model leaves."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from punctum import _core
from punctum.localization.detections import Detections, join_detections
from punctum.localization.search import Background, Search
from punctum.localization.stretches import stretch_of
from punctum.localization.survey.sample import Sample

_TRIAL_STEP = 15  # it is odd, so that it meets both kinds of frame where two lasers alternate


@dataclass(frozen=True)
class SampleBackgrounds:
    """The backgrounds of a sample, whose frames are taken for a movie of their own."""

    starts: list[int]
    """The first frame of each stretch, and last the number of frames."""
    backgrounds: list[Background]

    @classmethod
    def learn(cls, sample: Sample, search: Search, threads: int) -> "SampleBackgrounds":
        starts = [0]
        backgrounds = []
        while starts[-1] < len(sample.frames):
            stretch = stretch_of(starts[-1], len(sample.frames))
            background = search.learn_background(sample.frames[list(stretch.teachers)], threads)
            backgrounds.append(search.with_scales(sample.frames[stretch.start : stretch.stop], background, threads))
            starts.append(stretch.stop)
        return cls(starts, backgrounds)

    def within(self, start: int, stop: int, step: int) -> Iterator[tuple[slice, Background]]:
        """The parts of the frames ``start:stop:step`` that share a background."""
        for first, last, background in zip(self.starts, self.starts[1:], self.backgrounds, strict=False):
            begin = max(first, start)
            begin += (start - begin) % step
            end = min(last, stop)
            if begin < end:
                yield slice(begin, end, step), background.for_frames(slice(begin - first, end - first, step))


@dataclass(frozen=True)
class FittedSample:
    sample: Sample
    search: Search
    backgrounds: SampleBackgrounds
    """In the photons of the search's camera."""
    threads: int
    step: int = 1
    """Only every so many frames are fitted. They keep their numbers within the sample."""

    @cached_property
    def found(self) -> Detections:
        """Every detection, whatever its status, by frame."""
        parts = []
        for frames, background in self.backgrounds.within(0, len(self.sample.frames), self.step):
            found = self.search(self.sample.frames[frames], self.threads, background)
            parts.append(replace(found, frame=frames.start + self.step * found.frame))
        return join_detections(parts)

    @cached_property
    def emitters(self) -> Detections:
        """The detections whose light is part of the model."""
        return self.found.where(self.found.has(_core.Status.ok) | self.found.has(_core.Status.at_limit))

    def thinned_to(self, spots: int) -> "FittedSample":
        """Leaves out frames, so that about this many spots are fitted. A few frames, fitted alone, tell how many."""
        frames = len(self.sample.frames)
        if frames < 2 * _TRIAL_STEP:
            return self
        trial = replace(self, search=replace(self.search, overlap=None), step=_TRIAL_STEP)
        expected = _TRIAL_STEP * np.count_nonzero(trial.found.has(_core.Status.ok))
        return replace(self, step=max(round(expected / spots), 1))

    def light(self, start: int, stop: int) -> NDArray[np.float32]:
        """The photons that the fitted emitters put into these frames."""
        shape = self.sample.frames[start:stop].shape
        return self.emitters.light(shape, first_frame=start)

    def background(self, start: int, stop: int, step: int = 1) -> NDArray[np.float32]:
        """The photons of the background in these frames. A level that is even over a frame may be missing from them."""
        parts = []
        for frames, background in self.backgrounds.within(start, stop, step):
            parts.append(self.search.background_in(self.sample.frames[frames], background, self.threads))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)
