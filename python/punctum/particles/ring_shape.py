"""The radius and separation that all rings share, and the pose of each."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from punctum._core import particles as core
from punctum.particles.members import Members, means_by
from punctum.support.types import Floats

_FIRST_WIDTH = 0.25  # of the radius; wide enough that a ring finds its blinks from their mean
_FIRST_TILT = np.radians(20)
_FIRST_STRAYS = 0.1  # of the blinks
_LEAST_WIDTH = 0.01  # of the radius
_WIDE_TILT = np.radians(15)  # beyond which an upright start misses some rings
_LEAST_TILT = np.radians(1)
_STRAYS_REACH = 1.4  # radii, within which strays are counted, since a pick covers about that much
_STRAYS_HOLE = 0.75  # radii, within which they are not: two corners that are lit together give a row in there
_STRAYS_SETTLED = 0.01  # of their density
_OFF_CENTRE = 0.6  # radii from the blinks' mean to the other starts: the mean of an arc lies about so far inside it
_LEAN = np.arctan(2)  # five axes that lean so, and z, are those of an icosahedron

_STEPS = 4  # for each pose, between two changes of what all share
_STEPS_FROM_AFAR = 12
_ROUNDS = 6  # at most, before each search among other starts
_LAST_ROUNDS = 25
_SEARCHES = 2
_BETTER = 0.1  # in log likelihood; a pose that gains less is the same one
_FEW_MOVED = 0.01  # of the poses; so few do not change what all share, so another search would find the same
_SETTLED = 1e-4  # of the radius
_NUDGE = 0.005  # of the radius, by which slopes are measured


@dataclass(frozen=True)
class Model:
    """See RingModel in the core."""

    is_flat: bool
    radius: float
    separation: float
    radial_variance: float
    axial_variance: float
    tilt_variance: float
    ring_blinks: float
    strays: float
    stray_variance: float


@dataclass(frozen=True)
class Fitted:
    """The poses under one model. The first five arrays have a row for each particle, and the rest for each blink."""

    model: Model
    poses: Floats
    """The centre and then the axis."""
    log_ratios: Floats
    scores: Floats
    """The slopes of the log-likelihood along the radius and the separation."""
    information: Floats
    tilt_variances: Floats
    distance: Floats
    angle: Floats
    height: Floats
    odds: Floats
    radial_square: Floats
    axial_square: Floats

    @property
    def shares(self) -> Floats:
        """How likely each blink is to belong to its ring."""
        return self.odds / (1 + self.odds)


class RingFitter:
    """Expectation and maximization: the core fits each pose, and what the rings share is estimated here."""

    def __init__(self, members: Members, threads: int) -> None:
        self.members = members
        self.threads = threads
        self.variances = members.errors**2
        self._blinks = np.column_stack([members.positions, self.variances])
        self.means = means_by(members.owner, members.positions, np.ones(len(members.owner)))
        self._offsets = members.positions - self.means[members.owner]

    @property
    def first_radius(self) -> float:
        return float(np.median(np.hypot(*self._offsets.T[:2])))

    def fit(self) -> Fitted:
        fitted = self._best_of(self._first_model(), self._starts_at_means())
        for _ in range(_SEARCHES):
            before = self._settled(fitted, _ROUNDS)
            fitted = self._best_of(before.model, [before.poses, *self._other_starts(before.model)])
            if np.mean(fitted.log_ratios > before.log_ratios + _BETTER) < _FEW_MOVED:
                break
        return self._settled(fitted, _LAST_ROUNDS)

    def refit(self, model: Model, poses: Floats) -> Fitted:
        """Goes on from a fit that also held other particles."""
        return self._settled(self._posed(model, poses, 0), _LAST_ROUNDS)

    def _settled(self, fitted: Fitted, rounds: int) -> Fitted:
        for _ in range(rounds):
            before = fitted.model
            fitted = self._posed(self._updated(fitted), fitted.poses, _STEPS)
            change = abs(fitted.model.radius - before.radius) + abs(fitted.model.separation - before.separation)
            if change < _SETTLED * before.radius:
                break
        return fitted

    def errors(self, fitted: Fitted) -> Floats:
        """Those of the radius and the separation, from how the particles' scores scatter.

        The blinks of one site share its offset, so the errors of the likelihood itself would be too small.
        They serve only as a floor, for a few particles.
        """
        count = len(fitted.poses)
        nudge = _NUDGE * fitted.model.radius
        errors = np.full(2, np.nan)
        for index, name in enumerate(("radius",) if fitted.model.is_flat else ("radius", "separation")):
            model = replace(fitted.model, **{name: getattr(fitted.model, name) + nudge})
            nudged = self._posed(model, fitted.poses, _STEPS)
            slope = (fitted.scores[:, index].sum() - nudged.scores[:, index].sum()) / nudge
            scatter = count * fitted.scores[:, index].var(ddof=1) if count > 1 else 0
            if slope > 0:
                errors[index] = np.sqrt(max(scatter, slope)) / slope
        return errors

    def _posed(self, model: Model, poses: Floats, steps: int) -> Fitted:
        poses, evidence, placed = core.fit_ring_poses(
            self._blinks, self.members.starts, poses, steps, self.threads, **asdict(model)
        )
        return Fitted(model, poses, evidence[:, 0], evidence[:, 1:3], evidence[:, 3:5], evidence[:, 5], *placed.T)

    def _best_of(self, model: Model, starts: list[Floats]) -> Fitted:
        tried = [
            (fit.poses, fit.log_ratios) for fit in (self._posed(model, start, _STEPS_FROM_AFAR) for start in starts)
        ]
        poses, log_ratios = map(np.array, zip(*tried, strict=True))
        return self._posed(model, poses[log_ratios.argmax(axis=0), np.arange(self.members.count)], 0)

    def _starts_at_means(self) -> list[Floats]:
        """Upright, and in space also across the direction in which each particle is thinnest."""
        upright = np.column_stack([self.means, np.tile([0.0, 0.0, 1.0], (self.members.count, 1))])
        if self.members.is_flat:
            return [upright]
        products = np.einsum("ni,nj->nij", self._offsets, self._offsets).reshape(-1, 9)
        moments = means_by(self.members.owner, products, np.ones(len(products))).reshape(-1, 3, 3)
        thinnest = np.linalg.eigh(moments)[1][:, :, 0]
        return [upright, np.column_stack([self.means, thinnest * np.copysign(1, thinnest[:, 2:])])]

    def _other_starts(self, model: Model) -> list[Floats]:
        """Off centre in five directions, and if the rings lie every way, also leaning in those."""
        starts = self._starts_at_means()
        upright = starts[0]
        directions = [np.array([np.cos(angle), np.sin(angle), 0]) for angle in 2 * np.pi * np.arange(5) / 5]
        starts += [upright + np.append(_OFF_CENTRE * model.radius * towards, [0, 0, 0]) for towards in directions]
        if not model.is_flat and model.tilt_variance > _WIDE_TILT**2:
            axes = [np.sin(_LEAN) * towards + np.cos(_LEAN) * upright[:, 3:] for towards in directions]
            starts += [np.column_stack([self.means, axis]) for axis in axes]
        return starts

    def _first_model(self) -> Model:
        radius = self.first_radius
        height = max(float(np.median(abs(self._offsets[:, 2]))), _LEAST_WIDTH * radius)
        blinks = len(self._blinks) / self.members.count
        return Model(
            is_flat=self.members.is_flat,
            radius=radius,
            separation=2 * height,
            radial_variance=(_FIRST_WIDTH * radius) ** 2,
            axial_variance=(height / 2) ** 2,
            tilt_variance=_FIRST_TILT**2,
            ring_blinks=blinks,
            strays=_FIRST_STRAYS * blinks / (np.pi * (_STRAYS_REACH * radius) ** 2),
            stray_variance=(radius + height) ** 2,
        )

    def _updated(self, fitted: Fitted) -> Model:
        model = fitted.model
        count = self.members.count
        shares = fitted.shares
        longest = _FIRST_WIDTH * model.radius
        moves = np.clip(
            fitted.scores.sum(axis=0) / np.maximum(fitted.information.sum(axis=0), 1e-30), -longest, longest
        )
        least = (_LEAST_WIDTH * model.radius) ** 2
        lateral, axial = self.variances.T

        strays = 1 - shares
        heights = (strays @ fitted.height**2 + model.stray_variance) / (strays.sum() + 1)
        leans = (1 - fitted.poses[:, 5] ** 2) / 2 + fitted.tilt_variances
        return replace(
            model,
            radius=model.radius + moves[0],
            separation=abs(model.separation + moves[1]),
            radial_variance=max(_extra(fitted.radial_square, lateral, model.radial_variance, shares, 2 * count), least),
            axial_variance=max(_extra(fitted.axial_square, axial, model.axial_variance, shares, 3 * count), least),
            tilt_variance=max(float(leans.mean()), _LEAST_TILT**2),
            ring_blinks=(shares.sum() + 1) / count,
            strays=_stray_density(fitted),
            stray_variance=max(heights, (model.separation / 2) ** 2 + model.axial_variance + float(np.median(axial))),
        )


def _stray_density(fitted: Fitted) -> float:
    """The density at which as many strays are expected around the rings as the blinks there are likely to hold."""
    model = fitted.model
    hole = _STRAYS_HOLE * model.radius
    reach = min(_STRAYS_REACH * model.radius, max(np.quantile(fitted.distance, 0.995), model.radius))
    area = len(fitted.poses) * np.pi * (reach**2 - hole**2)
    of_rings = model.strays * fitted.odds[(fitted.distance > hole) & (fitted.distance < reach)]
    of_rings = of_rings[np.isfinite(of_rings)]

    # The surplus of strays is concave in the density, so Newton's method falls to its root from above.
    density = (len(of_rings) + 2) / area
    step = np.inf
    while step > _STRAYS_SETTLED * density:
        shares = density / (density + of_rings)
        surplus = shares.sum() + 1 - density * area
        step = surplus / (shares @ (1 - shares) / density - area)
        density -= step
    return float(density)


def _extra(squares: Floats, stated: Floats, extra: float, shares: Floats, fitted_numbers: int) -> float:
    """The variance that offsets have beyond the stated one. Each number that was fitted has absorbed one offset."""
    weights = shares / (stated + extra) ** 2
    shrinkage = max(1 - fitted_numbers / max(shares.sum(), 1), 0.5)
    return float(weights @ (squares / shrinkage - stated) / max(weights.sum(), 1e-300))
