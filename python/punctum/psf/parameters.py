"""The unit and the lower limit of each parameter that an image depends on."""

from dataclasses import dataclass
from typing import Literal

from numpy.typing import ArrayLike

from punctum.support import checks
from punctum.support.types import Floats


@dataclass(frozen=True)
class Parameter:
    """What a number of a model measures, and which values it can take."""

    unit: Literal["nm", "1/nm", "radians", "photons", ""]
    above: float | None = None
    least: float | None = None

    def checked(self, name: str, values: ArrayLike) -> Floats:
        return checks.numbers(name, values, above=self.above, least=self.least)

    def core_unit(self, pixel_size: float) -> float:
        """The core's unit in ours. The core measures lengths in pixels."""
        if self.unit == "nm":
            return pixel_size
        if self.unit == "1/nm":
            return 1 / pixel_size
        return 1.0


POSITION = Parameter("nm")
WIDTH = Parameter("nm", above=0)

COMMON_PARAMETERS = {
    "x": POSITION,
    "y": POSITION,
    "photons": Parameter("photons", least=0),
    "background": Parameter("photons", least=0),
}
"""Every model has these."""
