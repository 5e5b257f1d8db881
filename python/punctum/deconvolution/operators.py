"""Models of image formation: what turns an object into the mean of its data, and how residuals travel back."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, cast

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from punctum.errors import Argument, InputError
from punctum.support import checks

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]
Back: TypeAlias = Callable[[Array, bool], Array]
"""`back(r, unsigned)` is the transposed Jacobian times r; if `unsigned`, with every minus sign in it made a plus."""


def shape_of(name: str, shape: Sequence[int]) -> Shape:
    sides = tuple(checks.whole(f"each side of {name}", side, 1) for side in np.atleast_1d(shape))
    checks.held(name, sides)
    return sides


def floats(x: ArrayLike, shape: Shape) -> Array:
    """Returns `x` as float32, unless it is float64."""
    array = np.asarray(x)
    if array.shape != shape:
        raise InputError(f"an array of shape {array.shape} was given where the model has {shape}")
    return array if array.dtype == np.float64 else array.astype(np.float32, copy=False)


class ForwardModel(ABC):
    """A differentiable map from objects to mean photons. ``outer @ inner`` applies `inner` first."""

    input_shape: Shape
    output_shape: Shape
    is_linear = False
    faintest = 1e-7
    """A voxel that sends less than this share of the most light into the data is lost in the model's rounding."""

    @abstractmethod
    def linearize(self, x: Array, threads: int = 1) -> tuple[Array, Back]:
        """The mean at `x`, as a new array, and the way back from there."""

    def forward(self, x: Array, threads: int = 1) -> Array:
        return self.linearize(x, threads)[0]

    def crop(self, x: Array) -> Array:
        """The part of an object that lies within the image."""
        return x

    def widen(self, x: Array) -> Array:
        """Undoes `crop`, by repeating the edges."""
        return x

    def blurred(self, data: Array) -> Array | None:
        """The images among the data whose finest detail is only noise, if there are any."""
        return None

    def aligned(self, others: Sequence["ForwardModel"]) -> "ForwardModel":
        """The same model, with margins that make its object the one that `others` see."""
        return self

    def __matmul__(self, inner: "ForwardModel") -> "ForwardModel":
        if self.is_linear and inner.is_linear:
            return _LinearChain(self, inner)
        return _Chain(self, inner)


class Operator(ForwardModel):
    """A linear model with no negative entries."""

    is_linear = True

    @abstractmethod
    def forward(self, x: Array, threads: int = 1) -> Array: ...

    @abstractmethod
    def adjoint(self, r: Array, threads: int = 1) -> Array: ...

    def linearize(self, x: Array, threads: int = 1) -> tuple[Array, Back]:
        return self.forward(x, threads), lambda r, unsigned: self.adjoint(r, threads)


class _Chain(ForwardModel):
    def __init__(self, outer: Any, inner: Any) -> None:
        if outer.input_shape != inner.output_shape:
            raise InputError(
                f"a model that takes shape {outer.input_shape} cannot follow one that gives {inner.output_shape}"
            )
        self.outer = outer
        self.inner = inner
        self.input_shape = inner.input_shape
        self.output_shape = outer.output_shape
        self.faintest = max(outer.faintest, inner.faintest)
        # A stage that keeps the grid, such as a mask, leaves the margins to the stage after it.
        self._framing: ForwardModel = outer if inner.input_shape == inner.output_shape else inner

    def linearize(self, x: Array, threads: int = 1) -> tuple[Array, Back]:
        between, first = self.inner.linearize(x, threads)
        mean, second = self.outer.linearize(between, threads)
        return mean, lambda r, unsigned: first(second(r, unsigned), unsigned)

    def crop(self, x: Array) -> Array:
        return self._framing.crop(x)

    def widen(self, x: Array) -> Array:
        return self._framing.widen(x)

    def blurred(self, data: Array) -> Array | None:
        return cast(ForwardModel, self.outer).blurred(data)


class _LinearChain(_Chain, Operator):
    def forward(self, x: Array, threads: int = 1) -> Array:
        return np.asarray(self.outer.forward(self.inner.forward(x, threads), threads))

    def adjoint(self, r: Array, threads: int = 1) -> Array:
        return np.asarray(self.inner.adjoint(self.outer.adjoint(r, threads), threads))


class Views(Operator):
    """Several operators that see one object. Their data are flattened and joined, in order; see `join`."""

    def __init__(self, *views: Operator) -> None:
        for view in views:
            checks.instance("view", view, Operator, "Convolution(psf, image.shape)")
        views = tuple(cast(Operator, view.aligned(views)) for view in views)
        shapes = {view.input_shape for view in views}
        if len(shapes) != 1:
            raise InputError(
                f"the views must take objects of one shape, not {sorted(shapes)}; pad their PSFs to one size"
            )
        self.views = views
        self._stops = np.cumsum([math.prod(view.output_shape) for view in views])
        self.input_shape = shapes.pop()
        self.output_shape = (int(self._stops[-1]),)
        self.faintest = max(view.faintest for view in views)

    def join(self, images: Any) -> Array:
        """The data of this operator, from one image for each view."""
        found = [np.shape(image) for image in images]
        wanted = [view.output_shape for view in self.views]
        if found != wanted:
            raise InputError(f"the images have shapes {found!s:.80}, but the views give {wanted}")
        return np.concatenate([np.ravel(image) for image in images])

    def forward(self, x: Array, threads: int = 1) -> Array:
        return self.join([view.forward(x, threads) for view in self.views])

    def adjoint(self, r: Array, threads: int = 1) -> Array:
        parts = zip(self.views, np.split(floats(r, self.output_shape), self._stops[:-1]), strict=True)
        return np.asarray(sum(view.adjoint(part.reshape(view.output_shape), threads) for view, part in parts))

    def crop(self, x: Array) -> Array:
        return self.views[0].crop(x)

    def widen(self, x: Array) -> Array:
        return self.views[0].widen(x)

    def blurred(self, data: Array) -> Array | None:
        if data.shape != self.output_shape:
            return None
        return self.views[0].blurred(data[: self._stops[0]].reshape(self.views[0].output_shape))


class Mask(Operator):
    """Multiplies each pixel by its weight: a mask, or a pattern of illumination."""

    def __init__(self, weights: ArrayLike) -> None:
        weights = np.asarray(weights)
        if weights.dtype == bool:
            weights = weights.astype(np.float32)
        self.weights = checks.numbers("weights", weights, least=0).astype(np.float32)
        self.input_shape = self.output_shape = self.weights.shape

    def forward(self, x: Array, threads: int = 1) -> Array:
        return np.asarray(floats(x, self.input_shape) * self.weights)

    def adjoint(self, r: Array, threads: int = 1) -> Array:
        return self.forward(r)


class Binning(Operator):
    """Sums blocks of `factors` pixels, one number or one for each axis, of an array of `shape`."""

    def __init__(self, factors: int | Sequence[int], shape: Sequence[int]) -> None:
        self.input_shape = shape_of("shape", shape)
        sides = shape_of("factors", factors if isinstance(factors, Sequence) else [factors] * len(shape))
        if len(sides) != len(shape) or np.any(np.mod(shape, sides)):
            raise InputError(Argument("factors", factors), " must divide the sides of ", Argument("shape", shape))
        self.output_shape = tuple(length // side for length, side in zip(self.input_shape, sides, strict=True))
        self._blocks = [n for pair in zip(self.output_shape, sides, strict=True) for n in pair]
        self._within = tuple(range(1, len(self._blocks), 2))

    def forward(self, x: Array, threads: int = 1) -> Array:
        return np.asarray(floats(x, self.input_shape).reshape(self._blocks).sum(self._within))

    def adjoint(self, r: Array, threads: int = 1) -> Array:
        spread = np.broadcast_to(np.expand_dims(floats(r, self.output_shape), self._within), self._blocks)
        return spread.copy().reshape(self.input_shape)


class Matrix(Operator):
    """A dense or `scipy.sparse` matrix, with a row for each datum. It acts on the flattened object."""

    def __init__(
        self, matrix: Any, input_shape: Sequence[int] | None = None, output_shape: Sequence[int] | None = None
    ) -> None:
        self.matrix = scipy.sparse.csr_array(matrix) if scipy.sparse.issparse(matrix) else np.asarray(matrix)
        checks.numbers("matrix", self.matrix.data if scipy.sparse.issparse(matrix) else self.matrix, least=0)
        self.input_shape = shape_of("input_shape", input_shape or self.matrix.shape[1:])
        self.output_shape = shape_of("output_shape", output_shape or self.matrix.shape[:1])
        if self.matrix.shape != (math.prod(self.output_shape), math.prod(self.input_shape)):
            raise InputError(
                "a ",
                Argument("matrix"),
                f" of shape {self.matrix.shape} cannot map {self.input_shape} to {self.output_shape}",
            )

    def forward(self, x: Array, threads: int = 1) -> Array:
        return np.reshape(self.matrix @ floats(x, self.input_shape).ravel(), self.output_shape)

    def adjoint(self, r: Array, threads: int = 1) -> Array:
        return np.reshape(self.matrix.T @ floats(r, self.output_shape).ravel(), self.input_shape)


class Linear(Operator):
    """An operator from two functions, which must leave their arguments unchanged."""

    def __init__(
        self, forward: Callable[[Array], ArrayLike], adjoint: Callable[[Array], ArrayLike], input_shape: Sequence[int]
    ) -> None:
        self._forward = forward
        self._adjoint = adjoint
        self.input_shape = shape_of("input_shape", input_shape)
        self.output_shape = np.shape(forward(np.ones(self.input_shape, np.float32)))

    def forward(self, x: Array, threads: int = 1) -> Array:
        return floats(self._forward(floats(x, self.input_shape)), self.output_shape).copy()

    def adjoint(self, r: Array, threads: int = 1) -> Array:
        return floats(self._adjoint(floats(r, self.output_shape)), self.input_shape).copy()


class Nonlinear(ForwardModel):
    """A stage from functions, which must leave their arguments unchanged.

    Parameters
    ----------
    forward : callable
        ``forward(x)`` is the stage's output.
    backward : callable
        ``backward(x, r)`` is the transposed Jacobian at x, times r.
    unsigned : callable, optional
        `backward` with every minus sign made a plus; it scales the steps. By default the absolute value of `backward`,
        which is as good unless terms of both signs are added.
    """

    def __init__(
        self,
        forward: Callable[[Array], ArrayLike],
        backward: Callable[[Array, Array], ArrayLike],
        input_shape: Sequence[int],
        unsigned: Callable[[Array, Array], ArrayLike] | None = None,
    ) -> None:
        self._forward = forward
        self._backward = backward
        self._unsigned = unsigned or (lambda x, r: np.abs(backward(x, r)))
        self.input_shape = shape_of("input_shape", input_shape)
        self.output_shape = np.shape(forward(np.ones(self.input_shape, np.float32)))

    def linearize(self, x: Array, threads: int = 1) -> tuple[Array, Back]:
        mean = floats(self._forward(floats(x, self.input_shape)), self.output_shape).copy()

        def back(r: Array, unsigned: bool) -> Array:
            backward = self._unsigned if unsigned else self._backward
            return floats(backward(x, r), self.input_shape).copy()

        return mean, back
