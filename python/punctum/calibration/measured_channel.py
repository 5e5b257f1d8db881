"""Which part of a split recording a PSF is measured on."""

from typing import Any

from punctum.errors import Argument, ChoiceNeeded, InputError
from punctum.io.movies.channels import Channel, Split, parts_of


def measured_channel(movie: Any, split: Split | None = None, channel: Any = None) -> Channel:
    """Without `split` it is the whole movie. A split into one channel needs no name."""
    if not split and channel is not None:
        raise InputError(Argument("channel", channel), " names a part of ", Argument("split"), ", which is not given")
    channels = {str(part.name): part for part, _ in parts_of({0: movie}, split)}
    if channel is None and len(channels) == 1:
        (channel,) = channels
    if str(channel) not in channels:
        names = " and ".join(channels)
        raise ChoiceNeeded(
            f"the recording has the channels {names}; choose one with ", Argument("channel"), choices=[*channels]
        )
    return channels[str(channel)]


def are_two_views(channels: list[Channel]) -> bool:
    """Whether each frame shows the beads twice. Channels that take turns never see the same blink."""
    return len(channels) == 2 and all(channel.region and channel.every == 1 for channel in channels)
