"""A model as nothing but arrays, so that a compiled graph can be handed another model's."""

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor

from ltabayes.models.layout import Array, Layout, lay_out
from ltabayes.models.priors import Priors, build_priors
from ltabayes.spec.model import LTA
from ltabayes.spec.order import level_weights


@dataclass(frozen=True, eq=False)
class Order:
    """The restriction of an ordered prior.

    Attributes
    ----------
    weights : dict of (response,) or (measure,)
        What `delta` and `mu` add to a state's mean level.
    rises : (state, gap)
        From the states' mean levels to the rise from each rank to the next.
    depth : (), optional
        Of a cushion in place of the wall; see `ltabayes.models.order`.
    """

    weights: dict[str, Array]
    rises: Array
    depth: Array | None

    def gaps(self, values: dict[str, Array]) -> Array:
        """The rise from each rank to the next, ([wave or group], gap)."""
        levels = sum((values[name] * weight).sum(axis=-1) for name, weight in self.weights.items())
        return levels @ self.rises

    def wall(self, values: dict[str, Tensor]) -> Tensor:
        """0 where the states are in order, and elsewhere minus infinity or the cushion."""
        if self.depth is not None:
            return -((pt.minimum(self.gaps(values), 0) / self.depth) ** 2).sum() / 2
        return pt.switch((self.gaps(values) > 0).all(), 0.0, -np.inf)


@dataclass(frozen=True, eq=False)
class Description:
    """All that a graph of the posterior reads."""

    priors: Priors
    order: Order | None
    data: Layout


def describe(model: LTA, padded: bool = False, cushion: float | None = None) -> Description:
    """The arrays of a model."""
    order = None
    if len(model.ranking) > 1:
        rises = np.diff(np.eye(model.states)[:, model.ranking])
        order = Order(level_weights(model), rises, None if cushion is None else np.array(cushion))
    return Description(build_priors(model), order, lay_out(model, padded))


def map_arrays(function: Callable[[np.ndarray], Any], part: Any) -> Any:
    """A description, or a part of one, with `function` applied to each array in a fixed order."""
    if isinstance(part, np.ndarray):
        return function(part)
    if isinstance(part, dict):
        return {name: map_arrays(function, entry) for name, entry in part.items()}
    if is_dataclass(part) and not isinstance(part, type):
        entries = {field.name: getattr(part, field.name) for field in fields(part)}
        return replace(part, **map_arrays(function, entries))
    return part
