"""The unknowns of a model. Each carries its labels, its support and its prior."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise, starmap
from typing import Any

import numpy as np

from ltabayes.data.errors import InputError
from ltabayes.data.limits import MAX_PARAMETERS
from ltabayes.spec.priors import Dirichlet, Parts

STATE_DIMS = ("state", "from_state", "to_state")

type Coords = dict[str, list[Any]]
"""The labels along each dimension, in the order of the axes."""
type Values = dict[str, np.ndarray]
"""Arrays by variable name. Axes before a variable's own count draws."""


@dataclass(frozen=True)
class Simplexes:
    """Probabilities that sum to 1 over each of these stretches of the last axis.

    They are `cumulative` if they are those of ordered levels, which the model sums up in order.
    """

    parts: Parts
    cumulative: bool = False


class Positive:
    """Numbers above 0."""


class Real:
    """Any numbers."""


class ZeroSum:
    """Numbers that sum to 0 over the states, which are the last axis but one."""


class Coded:
    """Numbers that stand one to one for those of a plainer support, along the last axis."""

    bounds = -math.inf, math.inf

    def plain(self, variable: "Variable") -> "Variable":
        """The variable that a coded one stands for, with the same prior in its own terms."""
        raise NotImplementedError

    def encode(self, array: np.ndarray) -> np.ndarray:
        """The plain numbers. They are not finite where `array` lies outside the support."""
        raise NotImplementedError

    def decode(self, plain: np.ndarray) -> np.ndarray:
        """The inverse of `encode`."""
        raise NotImplementedError

    def log_jacobian(self, array: np.ndarray, free: np.ndarray) -> np.ndarray:
        """Terms that sum to log |d plain / d array|, over the `free` entries."""
        return np.zeros_like(array)


class Probability(Coded):
    """One number from 0 to 1, which is the second entry of a simplex of two."""

    bounds = 0, 1

    def plain(self, variable: "Variable") -> "Variable":
        prior = Dirichlet(np.array([variable.prior.b, variable.prior.a]))
        return Variable(variable.name, {"event": [False, True]}, Simplexes((slice(0, 2),)), prior)

    def encode(self, array: np.ndarray) -> np.ndarray:
        return np.stack([1 - array, array], axis=-1)

    def decode(self, plain: np.ndarray) -> np.ndarray:
        return plain[..., 1]


@dataclass(frozen=True, eq=False)
class Variable:
    """One unknown array.

    Attributes
    ----------
    prior : a family of `ltabayes.spec.priors`
        Its numbers have the variable's shape.
    fixed : bool array
        Entries that the model holds at 0 or 1, such as forbidden moves.
    repeated : bool array
        Entries that copy the one at position 0 of the first dimension.
    centre, unit : float arrays
        Roughly where and how widely the entries lie, so that no method depends on the data's units.
    absent : bool array
        Entries that mean nothing, such as a mean in a state that gives no answer. They are fixed.
    mirrored : bool
        The posterior stays the same if all entries change sign together.
    """

    name: str
    coords: Coords
    support: Simplexes | Positive | Real | ZeroSum | Coded
    prior: Any
    fixed: Any = False
    repeated: Any = False
    centre: Any = 0.0
    unit: Any = 1.0
    absent: Any = False
    mirrored: bool = False

    def __post_init__(self) -> None:
        fixed = np.broadcast_to(np.logical_or(self.fixed, self.absent), self.shape)
        if self.zero_sum:  # a lone entry that sums to 0 is 0
            fixed = fixed | ((~fixed).sum(axis=-2, keepdims=True) == 1)
        object.__setattr__(self, "fixed", fixed)
        for field in ("repeated", "centre", "unit", "absent"):
            object.__setattr__(self, field, np.broadcast_to(getattr(self, field), self.shape))
        if self.repeated.any() and any(((a != a[:1]) & self.repeated).any() for a in self.prior):
            raise InputError(
                f"The prior for {self.name} differs by {self.dims[0]} for an item whose "
                "measurement does not."
            )

    @property
    def dims(self) -> tuple[str, ...]:
        """The name of each axis."""
        return tuple(self.coords)

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return tuple(map(len, self.coords.values()))

    @property
    def free(self) -> np.ndarray:
        """The entries that have a posterior of their own."""
        return np.asarray(~(self.fixed | self.repeated))

    @property
    def parts(self) -> Parts:
        """The simplexes along the last axis, if there are any."""
        return self.support.parts if isinstance(self.support, Simplexes) else ()

    @property
    def zero_sum(self) -> bool:
        """Whether it sums to 0 over the states."""
        return isinstance(self.support, ZeroSum)

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the most that an entry can be."""
        if isinstance(self.support, Coded):
            return self.support.bounds
        least = 0 if isinstance(self.support, Simplexes | Positive) else -math.inf
        return least, 1 if self.parts else math.inf

    @property
    def constant(self) -> np.ndarray:
        """What each `fixed` entry is held at: 1 if its support and its prior exclude 0, else 0."""
        is_positive = isinstance(self.support, Simplexes | Positive)
        return np.asarray(is_positive & (self.prior[0] > 0), dtype=float)

    @cached_property
    def plain(self) -> "Variable":
        """Itself, or the variable that it stands for if its support is `Coded`."""
        return self.support.plain(self) if isinstance(self.support, Coded) else self

    def encode(self, array: np.ndarray) -> np.ndarray:
        """Its values as those of `plain`."""
        return self.support.encode(np.asarray(array)) if isinstance(self.support, Coded) else array

    def decode(self, plain: np.ndarray) -> np.ndarray:
        """The inverse of `encode`. What sums to 0 may come with any sum."""
        if isinstance(self.support, Coded):
            return self.support.decode(plain)
        return plain - self.level(plain) if self.zero_sum else plain

    def level(self, array: np.ndarray) -> np.ndarray:
        """For each entry that is not fixed, the mean of such entries over the states; else 0."""
        own = ~self.fixed
        return own * (array * own).sum(-2, keepdims=True) / own.sum(-2, keepdims=True).clip(1)

    @cached_property
    def n_parameters(self) -> int:
        """The free entries, less one for each sum that is known."""
        free = self.free
        sums = sum(free[..., part].any(axis=-1).sum() for part in self.parts)
        return int(free.sum() - sums - (free.any(axis=-2).sum() if self.zero_sum else 0))

    def expand(self, values: Values, *dims: str) -> np.ndarray:
        """Its array in `values`, with an axis of length 1 for each of `dims` that it lacks.

        Any other axis of its own must have length 1, as in one component's values, and is dropped.
        """
        extra, lacking = (
            tuple(at - len(these) for at, dim in enumerate(these) if dim not in those)
            for these, those in [(self.dims, dims), (dims, self.dims)]
        )
        return np.expand_dims(np.squeeze(values[self.name], extra), lacking)

    def draw(self, rng: np.random.Generator, *leading: int) -> np.ndarray:
        """A draw from the prior, or an array of them with these `leading` axes."""
        plain, prior = self.plain, self.plain.prior
        if leading:
            prior = prior._make(np.broadcast_to(own, (*leading, *plain.shape)) for own in prior)
        draw = np.where(plain.fixed, plain.constant, prior.draw(rng, plain.parts))
        return self.decode(np.where(plain.repeated, draw.take([0], len(leading)), draw))


type Variables = dict[str, Variable]


def stretches(sizes: Sequence[int]) -> Parts:
    """Consecutive stretches of an axis, of these lengths."""
    return tuple(starmap(slice, pairwise([0, *accumulate(sizes)])))


def shape_of(*coords: Coords) -> tuple[int, ...]:
    """The shape of the first of some variables. Too many entries in all are refused."""
    shapes = [tuple(map(len, own.values())) for own in coords]
    if (size := sum(map(math.prod, shapes))) > MAX_PARAMETERS:
        raise InputError(
            f"This model has {size:,} parameters or more, and the limit is {MAX_PARAMETERS:,}. "
            "Use fewer states, groups or predictors, or hold more of it constant over waves."
        )
    return shapes[0]


def free_labels(variables: Variables) -> list[str]:
    """A label such as ``tau[1, 2]`` for each column of `free_values`."""
    labels = []
    for name, variable in variables.items():
        for index in np.argwhere(variable.free):
            place = (own[i] for own, i in zip(variable.coords.values(), index, strict=True))
            labels.append(f"{name}[{', '.join(map(str, place))}]" if variable.dims else name)
    return labels


def free_values(variables: Variables, values: Values) -> np.ndarray:
    """The free entries of all variables side by side, (..., parameter)."""
    columns = [values[name][..., variable.free] for name, variable in variables.items()]
    return np.concatenate(columns, axis=-1)


def complements(variables: Variables) -> dict[int, int]:
    """For each column of `free_values` that is 1 less an earlier one, that one."""
    found, start = dict[int, int](), 0
    for variable in variables.values():
        free = variable.free
        position = start + free.cumsum().reshape(free.shape) - 1
        for part in variable.parts:
            in_pair = free[..., part] & (free[..., part].sum(axis=-1, keepdims=True) == 2)
            found |= dict(position[..., part][in_pair].reshape(-1, 2)[:, ::-1].tolist())
        start += int(free.sum())
    return found


def evenly(count: int, total: int) -> np.ndarray:
    """`count` evenly spaced positions below `total`, the first and the last among them."""
    return np.linspace(0, total - 1, count).round().astype(int)


def take_draws(values: Values, which: Any) -> Values:
    """The values at an index into their leading axes."""
    return {name: array[which] for name, array in values.items()}


def mean_draw(values: Values) -> Values:
    """The mean of draws (draw, ...)."""
    return {name: np.asarray(array.mean(axis=0)) for name, array in values.items()}
