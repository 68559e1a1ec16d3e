"""What every map from unconstrained numbers to a variable is.


Every entry reads a few positions of one flat vector. Forbidden moves, items with their own numbers
of levels and repeated entries are then only a matter of which positions.
"""

from dataclasses import dataclass

import numpy as np
import pytensor.tensor as pt
from pymc.distributions import transforms

from ltabayes.models.parts import Array, Tensor
from ltabayes.spec.variables import Variable


@dataclass(frozen=True, eq=False)
class Coordinates(transforms.Transform):
    """`origin` (coordinate,) holds zeros, and `free` is 1 at the entries that are their own."""

    name = "free"
    origin: Array
    free: Array

    def near(self, variable: Variable, draws: np.ndarray, people: int) -> "Coordinates":
        """A map of the same variable that suits these draws of it, or this one value."""
        return self


def repeating(variable: Variable, position: np.ndarray) -> np.ndarray:
    """Entries that repeat read the positions of the first slot."""
    return np.where(variable.repeated, position[:1], position) if variable.dims else position


@dataclass(frozen=True, eq=False)
class WithAxes(transforms.Transform):
    """A map whose flat vector has as many axes as its variable, as pymc-extras assumes."""

    name = "free"
    flat: Coordinates
    axes: int

    def _vector(self, value: Tensor) -> Tensor:
        return pt.as_tensor(value).squeeze(tuple(range(-self.axes, -1)))

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return self.flat.backward(self._vector(value))

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return pt.atleast_Nd(self.flat.forward(value), n=self.axes)

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return self.flat.log_jac_det(self._vector(value))
