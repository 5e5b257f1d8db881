"""The options that describe a camera."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated

from punctum.options.declaration import Option

if TYPE_CHECKING:
    from punctum.imaging.camera import Camera


PixelSize = Annotated[
    float | None, Option("Side of a camera pixel in the sample.", metavar="NM", label="Pixel size (nm)")
]
Offset = Annotated[
    float | None, Option("What the camera reads in the dark.", metavar="COUNTS", label="Offset (counts)")
]
ElectronsPerCount = Annotated[
    float | None, Option("The camera's conversion factor.", metavar="E", label="Electrons per count")
]
ReadNoise = Annotated[
    float | None, Option("Electrons rms, at the output amplifier.", metavar="E", label="Read noise (e\u207b)")
]
EmGain = Annotated[
    float | None, Option("An EMCCD's gain; 1 for sCMOS and CCD cameras.", metavar="GAIN", label="EM gain")
]
Saturation = Annotated[
    float | None, Option("Pixels this bright are left out.", metavar="COUNTS", label="Saturation (counts)")
]


@dataclass(frozen=True)
class CameraOptions:
    """The numbers of a `Camera`, any of which may still be missing."""

    pixel_size: PixelSize = None
    offset: Offset = None
    electrons_per_count: ElectronsPerCount = None
    read_noise: ReadNoise = None
    em_gain: EmGain = None
    saturation: Saturation = None

    def camera(self, stated_pixel_size: float | None = None) -> "Camera | None":
        """The camera, or None if neither these options nor the file, which may state one, give a pixel size."""
        from punctum.imaging.camera import Camera

        numbers = asdict(self)
        if self.pixel_size is None:
            if stated_pixel_size is None:
                return None
            numbers["pixel_size"] = stated_pixel_size
        return Camera(**numbers)
