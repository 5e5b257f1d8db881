"""The options of the steps that work on a table.

Each group gives a command its options, a recipe the keys of its entry, and the window its form.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Any

from punctum.errors import Argument, InputError
from punctum.options.declaration import AXES, COUNT, FROM_ZERO, POSITIVE, Limits, Option

DEFAULT_MAX_JUMP = 500
"""In nm."""
LEAST_MAX_JUMP = 100
"""In nm. The coarse search for the drift needs room around its peak."""
DEFAULT_CONFIDENCE = 0.95
"""The least probability with which a row must belong to a dye."""
LEAST_CONFIDENCE = 0.5
"""Below it, two dyes could both have a row."""
TRACK_GAP = 2
"""Frames that a track may miss by default. With a tenth of the rows missed, one then breaks once in 1,000 frames."""

MaxGap = Annotated[
    int, Option("Frames in a row that a blink may miss.", metavar="N", label="Longest gap", limits=FROM_ZERO)
]
FrameTime = Annotated[
    float | None,
    Option("From one frame to the next.", metavar="S", label="Frame time (s)", unset="the table's", limits=POSITIVE),
]


@dataclass(frozen=True)
class DriftOptions:
    fiducials: Annotated[bool, Option("Follow all beads, in place of the sample.")] = False
    bead: Annotated[list[str] | None, Option("Follow the bead at this place, in nm. Repeatable.", metavar="X,Y")] = None
    max_jump: Annotated[
        float,
        Option(
            "The furthest that it drifts in 5% of the time.",
            metavar="NM",
            label="Largest jump (nm)",
            limits=Limits(least=LEAST_MAX_JUMP),
        ),
    ] = DEFAULT_MAX_JUMP
    same_field: Annotated[bool, Option("The stage stayed put between rounds that share no beads.")] = False

    def followed(self) -> bool | list[tuple[float, float]]:
        """The argument `fiducials` of `undrift`."""
        return [_place(text) for text in self.bead or ()] or self.fiducials


def _place(text: str) -> tuple[float, float]:
    try:
        x, y = map(float, text.split(","))
    except ValueError:
        raise InputError(Argument("bead", text), " must be x and y in nm, such as 7360,4930") from None
    return x, y


_MAP_MODELS = ("shift", "affine", "quadratic", "cubic")


@dataclass(frozen=True)
class RegisterOptions:
    model: Annotated[
        str | None,
        Option(
            "shift, affine, quadratic or cubic.",
            metavar="NAME",
            label="Model",
            unset="cross-validated",
            offers={"cross-validated": None} | {name: name for name in _MAP_MODELS},
        ),
    ] = None
    channel: Annotated[str | None, Option("The channel that moves.", metavar="NAME", label="Channel")] = None
    to: Annotated[
        str | None, Option("The reference channel.", metavar="NAME", label="Onto channel", unset="the first")
    ] = None

    def for_beads(self, *, has_reference: bool) -> "RegisterOptions":
        """With two inputs, `channel` is for the tables that are mapped, unless `to` shows that the beads have some."""
        return replace(self, channel=None) if has_reference and not self.to else self


@dataclass(frozen=True)
class MergeOptions:
    max_gap: MaxGap = 1
    radius: Annotated[
        float | None,
        Option(
            "Join within this distance.",
            metavar="NM",
            label="Radius (nm)",
            unset="four standard errors",
            limits=POSITIVE,
        ),
    ] = None


@dataclass(frozen=True)
class ColourOptions:
    dye: Annotated[
        list[str] | None,
        Option(
            "A dye, once for each. Without their ratios, name them from the lowest up.",
            metavar="NAME[=RATIO]",
            unset="those that are found",
        ),
    ] = None
    confidence: Annotated[
        float,
        Option(
            "The least probability of a row's dye. A higher one leaves more rows unassigned.",
            metavar="P",
            label="Confidence",
            limits=Limits(least=LEAST_CONFIDENCE),
        ),
    ] = DEFAULT_CONFIDENCE

    def arguments(self) -> dict[str, Any]:
        """Those of `assign_colours`."""
        dyes = [_dye(text) for text in self.dye or ()]
        names = [name for name, _ in dyes]
        ratios = {name: ratio for name, ratio in dyes if ratio is not None}
        if len(set(names)) < len(names):
            raise InputError(Argument("dye"), " gives two dyes one name")
        if 0 < len(ratios) < len(names):
            raise InputError(Argument("dye"), " must give the ratios of all dyes, or of none")
        return ({"ratios": ratios} if ratios else {"dyes": names or None}) | {"confidence": self.confidence}


def _dye(text: str) -> tuple[str, float | None]:
    name, equals, ratio = text.partition("=")
    try:
        return name.strip(), float(ratio.replace(",", ".")) if equals else None
    except ValueError:
        raise InputError(Argument("dye", text), " must be a name, or one with its ratio, as in AF647=0.18") from None


@dataclass(frozen=True)
class DensityOptions:
    density: Annotated[
        tuple[int, float] | None,
        Option("Keep only rows with N others within NM.", metavar="N NM", label="Neighbours", limits=FROM_ZERO),
    ] = None


@dataclass(frozen=True)
class PickOptions:
    crop: Annotated[bool, Option("Keep each row once, and measure nothing.", label="Keep inside")] = False
    outside: Annotated[bool, Option("Keep the rows that lie in no region instead.", label="Remove inside")] = False
    max_gap: MaxGap = 1


@dataclass(frozen=True)
class ClusterOptions:
    radius: Annotated[
        float | None,
        Option(
            "Of DBSCAN. For structures of several sites, above their spacing.",
            metavar="NM",
            label="Radius (nm)",
            unset="none: single sites",
            limits=POSITIVE,
        ),
    ] = None
    min_points: Annotated[
        int | None,
        Option(
            "Within the radius of a core point.",
            metavar="N",
            label="Least points",
            unset="by the sampling",
            limits=COUNT,
        ),
    ] = None


@dataclass(frozen=True)
class SiteOptions:
    precision: Annotated[
        float | None,
        Option(
            "The error of every row.",
            metavar="NM",
            label="Precision (nm)",
            unset="the table's, or measured",
            limits=POSITIVE,
        ),
    ] = None


@dataclass(frozen=True)
class ParticleOptions:
    diameter: Annotated[
        float | None,
        Option(
            "Of a circle that holds a particle with some room: 160 for a nuclear pore.",
            metavar="NM",
            label="Diameter (nm)",
            limits=POSITIVE,
        ),
    ] = None
    similar: Annotated[bool, Option("Take the regions as examples, and not as the area to search.")] = False


@dataclass(frozen=True)
class CountOptions:
    dark_time: Annotated[
        float | None, Option("The mean dark time of one site.", metavar="S", label="Dark time (s)", limits=POSITIVE)
    ] = None
    reference_sites: Annotated[
        float, Option("The sites in each pick of the reference.", metavar="N", label="Sites in each", limits=POSITIVE)
    ] = 1
    frame_time: FrameTime = None


@dataclass(frozen=True)
class AverageOptions:
    symmetry: Annotated[
        int | None,
        Option("8 for a nuclear pore, 1 for none.", metavar="N", label="Symmetry", unset="looked for", limits=COUNT),
    ] = None


@dataclass(frozen=True)
class RingOptions:
    corners: Annotated[int, Option("Around the ring; 0 for none.", metavar="N", label="Corners", limits=FROM_ZERO)] = 8
    copies: Annotated[
        int, Option("Of the labelled protein in one corner.", metavar="N", label="Copies a corner", limits=COUNT)
    ] = 4


@dataclass(frozen=True)
class TrackOptions:
    """The arguments of `track`, `diffusion` and `Diffusion.residence`. With `by`, the table is not linked."""

    frame_time: FrameTime = None
    exposure: Annotated[
        float | None,
        Option(
            "For which a molecule is lit in each frame.",
            metavar="S",
            label="Exposure (s)",
            unset="the whole frame",
            limits=FROM_ZERO,
        ),
    ] = None
    depth: Annotated[
        float | None,
        Option(
            "The whole thickness of the slab in which molecules are seen.",
            metavar="NM",
            flag="slab",
            label="Depth (nm)",
            unset="not needed",
            limits=POSITIVE,
        ),
    ] = None
    states: Annotated[
        int | None,
        Option("Of diffusion.", metavar="N", label="States", unset="as the tracks show", limits=COUNT),
    ] = None
    bleaching_rate: Annotated[
        float | None,
        Option("Allow for it in the residence time.", metavar="PER_S", label="Bleaching (1/s)", limits=FROM_ZERO),
    ] = None
    max_gap: Annotated[
        int, Option("Frames in a row that a track may miss.", metavar="N", label="Gap (frames)", limits=FROM_ZERO)
    ] = TRACK_GAP
    by: Annotated[str | None, Option("Link nothing, and take the tracks that this column names.", metavar="COLUMN")] = (
        None
    )
    axes: Annotated[
        str | None, Option("The axes of jumps.", metavar="xy|xyz", unset="with z, as far as it helps", limits=AXES)
    ] = None
    seed: Annotated[int, Option("The seed of the random numbers.", metavar="N", limits=FROM_ZERO)] = 0
