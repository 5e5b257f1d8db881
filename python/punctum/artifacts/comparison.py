"""What every method returns, and how it is saved and drawn."""

import json
import os
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from punctum import __version__
from punctum.artifacts.fine_grid import FINE
from punctum.artifacts.projection import FWHM_PER_SIGMA
from punctum.artifacts.registration import Pair
from punctum.errors import Argument, InputError
from punctum.io.output import whole_file
from punctum.support.filters import Image
from punctum.support.types import Mask

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.colors import Colormap
    from matplotlib.figure import Figure
    from matplotlib.image import AxesImage

_FORMAT_VERSION = 1
_SHOWN_QUANTILES = [0.01, 0.998]  # black and white, so that a few bright specks do not darken the rest


@dataclass(frozen=True, eq=False)
class Comparison:
    """A reconstruction held against a wide-field image. Images have the shape of the latter, and lie over it.

    Attributes
    ----------
    score : float
        One number for the pair, 1 at best.
    error_map : ndarray
        Where they disagree; 0 where `tested` is false.
    shift : (float, float)
        The place of a structure in the wide-field image minus its place in the reconstruction, in rows and columns.
    sigma : float
        The blur that was applied to the reconstruction, in wide-field pixels. `fwhm` gives it in nm.
    pixel_size : float or None
        In nm, if known.
    widefield, degraded : ndarray
        The wide-field image, and the reconstruction made to resemble it.
    superres : ndarray
        The reconstruction on a grid twice as fine, moved by the whole pixels of the shift.
    """

    score: float
    error_map: Image = field(repr=False)
    shift: tuple[float, float]
    sigma: float
    pixel_size: float | None
    widefield: Image = field(repr=False)
    degraded: Image = field(repr=False)
    superres: Image = field(repr=False)
    tested: Mask = field(repr=False)

    map_label: ClassVar[str]

    @property
    def fwhm(self) -> float | None:
        return None if self.pixel_size is None else self.sigma * FWHM_PER_SIGMA * self.pixel_size

    def images(self) -> dict[str, Image]:
        """The map and every intermediate image, by name."""
        images = {}
        for item in fields(self):
            value = getattr(self, item.name)
            if isinstance(value, np.ndarray) and value.shape == self.tested.shape:
                images[item.name] = np.float32(1) * value  # This makes floats of masks and labels.
        return images

    def save(self, path: str | os.PathLike[str], *, intermediates: bool = False, overwrite: bool = False) -> None:
        """Write the map as a float TIFF for ImageJ; with `intermediates`, all of `images` as its labelled slices."""
        import tifffile

        images = self.images() if intermediates else {"error_map": self.error_map}
        about = {item.name: getattr(self, item.name) for item in fields(self) if item.repr}
        about |= {"map": self.map_label, "format_version": _FORMAT_VERSION, "version": __version__}
        metadata: dict[str, Any] = {"axes": "ZYX", "Labels": list(images), "Info": json.dumps(about)}
        resolution = None
        if self.pixel_size is not None:
            metadata["unit"] = "um"
            resolution = (1e3 / self.pixel_size,) * 2
        with whole_file(path, overwrite) as partial:
            stack = np.stack(list(images.values()), dtype=np.float32)
            tifffile.imwrite(partial, stack, imagej=True, resolution=resolution, metadata=metadata)

    def draw(self, axes: "Axes", under: str | None = "widefield") -> "AxesImage":
        """Draw the map over "widefield", "superres" or nothing, and return its image for a colour bar.

        The axes are in micrometres, or in pixels if the pixel size is unknown.
        """
        if under not in ("widefield", "superres", None):
            raise InputError(Argument("under", under), " must be 'widefield', 'superres' or None")
        if under:
            self._show(axes, _stretch(getattr(self, under)), cmap="gray", vmin=0, vmax=1)
        colours, low, high = self._colours()
        opacity = self._opacity(high) if under else None
        return self._show(axes, self.error_map, cmap=colours, vmin=low, vmax=high, alpha=opacity)

    def draw_overlay(self, axes: "Axes") -> "AxesImage":
        """Draw the wide-field image in red and the blurred reconstruction in green. Agreement is yellow."""
        red, green = (_stretch(image, self.tested) * self.tested for image in self._signals())
        return self._show(axes, np.dstack([red, green, np.zeros_like(red)]))

    def figure(self, title: str = "") -> "Figure":
        """Both images with the map over them, and their overlay."""
        from matplotlib.figure import Figure

        aspect = float(np.clip(self.tested.shape[0] / self.tested.shape[1], 0.3, 2))
        figure = Figure((15, 4.3 * aspect + 1), layout="compressed")
        panels = figure.subplots(1, 3, sharex=True, sharey=True)
        self.draw(panels[0])
        figure.colorbar(self.draw(panels[1], "superres"), ax=panels[1], label=self.map_label)
        self.draw_overlay(panels[2])
        titles = "Wide-field", "Super-resolution", "Wide-field (red), blurred super-resolution (green)"
        for axes, name in zip(panels, titles, strict=True):
            axes.set_title(name, fontsize=10)
            axes.label_outer()
        figure.suptitle(title, parse_math=False)
        return figure

    def _signals(self) -> tuple[Image, Image]:
        """The two images of the overlay."""
        return self.widefield, self.degraded

    def _colours(self) -> "tuple[str | Colormap, float, float]":
        """The colour map, and the values at its ends."""
        return "autumn", 0, float(self.error_map.max()) or 1

    def _opacity(self, high: float) -> Image:
        return np.clip(np.abs(self.error_map) / high, 0, 1)

    def _unit(self) -> float:
        """The side of a pixel in the units of the axes."""
        return 1 if self.pixel_size is None else self.pixel_size / 1e3

    def _show(self, axes: "Axes", image: NDArray[Any], **style: Any) -> "AxesImage":
        rows, columns = (side * self._unit() for side in self.tested.shape)
        unit = "pixels" if self.pixel_size is None else "µm"
        axes.set(xlabel=f"x ({unit})", ylabel=f"y ({unit})")
        return axes.imshow(image, extent=(0, columns, rows, 0), origin="upper", **style)


def common_fields(
    pair: Pair, sigma: float, error_map: Image, degraded: Image, tested: Mask | None = None
) -> dict[str, Any]:
    """The fields of `Comparison` but the score. `degraded` is in the units of `pair.wide`."""
    reference = pair.reference
    return {
        "error_map": pair.whole_field(error_map),
        "shift": (pair.whole_shift[0] + pair.subpixel_shift[0], pair.whole_shift[1] + pair.subpixel_shift[1]),
        "sigma": sigma,
        "pixel_size": pair.pixel_size,
        "widefield": reference.offset + reference.unit * reference.image,
        "degraded": reference.offset + reference.unit * pair.whole_field(degraded),
        "superres": pair.whole_field(pair.fine, FINE),
        "tested": pair.whole_field(pair.inside(0) if tested is None else tested),
    }


def _stretch(image: Image, where: Mask | None = None) -> Image:
    low, high = np.quantile(image if where is None else image[where], _SHOWN_QUANTILES).tolist()
    if high <= low:
        high = float(image.max())
    return np.asarray(np.clip((image - low) / (high - low or 1), 0, 1))
