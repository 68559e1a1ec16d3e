"""The density that NUTS moves on: that of `pymc_model`, with a weighted term for each history."""

from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt

from ltabayes.models.coordinates import Coordinates
from ltabayes.models.likelihood import LikelihoodGraph
from ltabayes.models.parts import Array, Part, Tensor, Tensors, log_of, restriction
from ltabayes.models.priors import density
from ltabayes.models.ratios import fitted_ratios
from ltabayes.models.supports import coordinates
from ltabayes.spec.model import LTA
from ltabayes.spec.variables import Values

JOINT = "all probabilities"
"""They share one map, as each step of a graph has a fixed cost."""


class Posterior(NamedTuple):
    """`places` are in the `JOINT` vector. `depth` is that of the penalty which replaces a wall."""

    coordinates: dict[str, Coordinates]
    places: dict[str, Array]
    priors: dict[str, Part]
    restrictions: list[Any]
    depth: Array
    likelihood: LikelihoodGraph

    def pieces(self, point: Tensor) -> Tensors:
        """Each map's part of the unconstrained numbers, (..., coordinate)."""
        pieces, start = {}, 0
        for name, own in self.coordinates.items():
            static = own.origin.type.shape[0]
            end = start + (own.origin.shape[0] if static is None else static)
            pieces[name], start = point[..., start:end], end
        return pieces

    def constrain(self, point: Tensor) -> Tensors:
        """The variables at some unconstrained numbers."""
        values = {
            name: self.coordinates[name].backward(u) for name, u in self.pieces(point).items()
        }
        values |= {name: pt.exp(log_of(values[JOINT])[..., at]) for name, at in self.places.items()}
        return {name: values[name] for name in self.priors}

    def unconstrain(self, values: Tensors) -> Tensor:
        """The unconstrained numbers at which the variables have these values."""
        if self.places:
            values = values | {
                JOINT: pt.concatenate([values[name].ravel() for name in self.places])
            }
        return pt.concatenate([own.forward(values[name]) for name, own in self.coordinates.items()])

    def logp(self, point: Tensor) -> Tensor:
        """The log density of the unconstrained numbers."""
        values, likelihood = self.constrain(point), self.likelihood
        total = (likelihood.frequency * likelihood.by_history(values)).sum()
        total += sum(prior(values[name]) for name, prior in self.priors.items())
        total += sum(
            self.coordinates[name].log_jac_det(u) for name, u in self.pieces(point).items()
        )
        for own in self.restrictions:
            total -= ((pt.minimum(own.margins(values), 0) / self.depth) ** 2).sum() / 2
        return total


def restrictions_of(model: LTA) -> list[Any]:
    """All that the blocks put on the prior."""
    return list(filter(None, map(restriction, model.blocks)))


def posterior_near(
    model: LTA, likelihood: LikelihoodGraph, near: Values, depth: float
) -> Posterior:
    """The posterior, in coordinates that suit the neighbourhood of some values, or of draws."""
    variables, people = model.variables, model.panel.n_people
    ratios, places = fitted_ratios([v for v in variables.values() if v.parts], near, people)
    maps = {
        name: coordinates(v.support, v).near(v, near[name], people)
        for name, v in variables.items()
        if not v.parts
    }
    priors = {name: density(v.prior, v) for name, v in variables.items()}
    restrictions = restrictions_of(model)
    return Posterior(
        {JOINT: ratios} | maps, places, priors, restrictions, np.array(depth), likelihood
    )
