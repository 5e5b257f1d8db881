"""The channels of a movie: an axis of its file, alternating frames, or regions of the sensor."""

from punctum.channels.layout import Channel, split_movie

__all__ = ["Channel", "split_movie"]
