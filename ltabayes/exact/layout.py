"""All of a model's free entries in one vector, `theta`, and the arrays that go with it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ltabayes.exact.lanes import Lanes
from ltabayes.spec.variables import Positive, Values, Variables


@dataclass(frozen=True, eq=False)
class Layout:
    """Where each variable lies in `theta`: simplexes first, then positive entries, then the rest.

    A variable lies there in its `plain` form. Effects that sum to 0 are left free, and are centred
    when they are unpacked: the likelihood ignores their sum, and so does the prior of their
    differences.

    Attributes
    ----------
    index : dict of int arrays
        The position of each entry. Repeated entries share one, and fixed ones point just past the
        end, at the constants `zero` and `one`.
    edges : int array (simplex + 1,)
        Simplex s is ``theta[edges[s]:edges[s + 1]]``.
    n_positive : int
        The entries before this are positive, simplexes included.
    """

    variables: Variables
    index: dict[str, np.ndarray]
    edges: np.ndarray
    n_positive: int
    size: int

    @property
    def zero(self) -> int:
        """The position of the constant 0."""
        return self.size

    @property
    def one(self) -> int:
        """The position of the constant 1."""
        return self.size + 1

    def positions(self, *names: str) -> np.ndarray:
        """All that belong to these variables, in rising order."""
        own = np.zeros(self.size + 2, dtype=bool)
        for name in names:
            own[self.index[name]] = True
        own[: self.edges[-1]] = self.simplex_sums(own * 1) > 0
        return np.flatnonzero(own[: self.size])

    def pack(self, values: Values) -> np.ndarray:
        """`theta` from variables, keeping any leading axes."""
        return self._place({name: v.encode(values[name]) for name, v in self.variables.items()})

    def _place(self, plain: Values) -> np.ndarray:
        theta = np.zeros((*plain["pi"].shape[: -self.index["pi"].ndim], self.size + 2))
        for name, index in self.index.items():
            theta[..., index] = plain[name]
        return theta[..., : self.size]

    def pack_draws(self, values: Values, rng: np.random.Generator) -> np.ndarray:
        """`pack`, where effects that sum to 0 get back a mean, drawn from its prior."""
        values = dict(values)
        for name, variable in self.variables.items():
            if variable.zero_sum:
                mean, sd = variable.prior
                level = variable.level(rng.normal(mean, sd, values[name].shape))
                values[name] = values[name] + level
        return self.pack(values)

    def centred(self, theta: np.ndarray) -> np.ndarray:
        """Points (point, theta) in which the effects that should sum to 0 do."""
        theta = np.pad(theta, [(0, 0), (0, 2)])
        for name, variable in self.variables.items():
            if variable.zero_sum:
                theta[:, self.index[name]] = variable.decode(theta[:, self.index[name]])
        return theta[:, : self.size]

    def rearranged(self, index: dict[str, np.ndarray]) -> np.ndarray:
        """For each position, the one that another `index` has in its place."""
        positions = np.arange(self.size + 2)
        for name, own in self.index.items():
            positions[own] = index[name]
        return positions[: self.size]

    def pack_units(self) -> np.ndarray:
        """The rough size of each real entry of `theta`."""
        return self._place({name: variable.plain.unit for name, variable in self.variables.items()})

    def unpack(self, theta: np.ndarray) -> Values:
        """Variables from `theta`, keeping any leading axes."""
        constants = np.broadcast_to([0.0, 1.0], (*theta.shape[:-1], 2))
        theta = np.concatenate([theta, constants], axis=-1)
        return {n: v.decode(theta.take(self.index[n], axis=-1)) for n, v in self.variables.items()}

    def simplex_sums(self, array: np.ndarray) -> np.ndarray:
        """For each entry of a simplex, the sum of `array` over that simplex (on the last axis)."""
        sums = np.add.reduceat(array[..., : self.edges[-1]], self.edges[:-1], axis=-1)
        return sums.repeat(np.diff(self.edges), axis=-1)


def lay_out(variables: Variables) -> Layout:
    """The layout of a model's variables."""
    plain = {name: variable.plain for name, variable in variables.items()}

    def rank(name: str) -> int:
        return 0 if plain[name].parts else 1 if isinstance(plain[name].support, Positive) else 2

    index, sizes, size, n_positive = {}, [0], 0, 0
    for name in sorted(plain, key=rank):
        free = plain[name].free
        index[name] = size - 1 + free.cumsum().reshape(free.shape)
        size += int(free.sum())
        n_positive = size if rank(name) < 2 else n_positive
        counts = [free[..., part].sum(axis=-1).ravel() for part in plain[name].parts]
        sizes += [n for n in np.transpose(counts).flat if n]
    for name, variable in plain.items():
        own = np.where(variable.repeated, index[name][:1], index[name])
        index[name] = np.where(variable.fixed, size + variable.constant, own).astype(np.uint32)
    return Layout(variables, {n: index[n] for n in variables}, np.cumsum(sizes), n_positive, size)


class Point(NamedTuple):
    """A value of `theta` in each lane, and what has been worked out about a density there.

    The arrays go on past `theta`, with constants and with whatever mixtures derive from it.

    Attributes
    ----------
    log_theta : Lanes
        Of the positive entries.
    value : Lanes (3,)
        Terms of the log density: the likelihood's, the rest of its smooth part, and walls.
    slope : Lanes
        The gradient: in a positive entry's logarithm, and in any other entry itself. For a
        probability that is the number of people to whom it applied.
    information : Lanes
        The curvature along each entry, were the states known. A plain simplex needs none.
    """

    theta: Lanes
    log_theta: Lanes
    value: Lanes
    slope: Lanes
    information: Lanes
