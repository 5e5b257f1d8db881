"""Tables as images: `render` gives the numbers, and `picture` something to look at and to save."""

from punctum.rendering.density import render
from punctum.rendering.grid import Grid
from punctum.rendering.pictures import Picture, picture

__all__ = ["Grid", "Picture", "picture", "render"]
