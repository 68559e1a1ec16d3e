"""An ordered prior: the states' mean levels must rise along a ranking."""

from typing import NamedTuple

import numpy as np

from ltabayes.data.errors import InputError
from ltabayes.models.parts import Array, restriction
from ltabayes.spec.blocks.order import Order, level_weights
from ltabayes.spec.model import LTA
from ltabayes.spec.simulation import draw_prior
from ltabayes.spec.variables import Variable

MOST_PROPOSED_NUMBERS = 10**8


class Rising(NamedTuple):
    """`weights` give each state's mean level, and `rises` (state, gap) the gaps between ranks."""

    names: list[str]
    weights: list[Array]
    slotless: list[str]
    rises: Array

    def margins(self, values: dict[str, Array]) -> Array:
        """(..., slot · gap), from tensors or from NumPy arrays."""
        levels = {n: (values[n] * w).sum(-1) for n, w in zip(self.names, self.weights, strict=True)}
        gaps = sum(a[..., None, :] if n in self.slotless else a for n, a in levels.items())
        gaps = gaps @ self.rises
        return gaps.reshape((*gaps.shape[:-2], gaps.shape[-2] * gaps.shape[-1]))

    def draw(self, model: LTA, rng: np.random.Generator, *given: np.ndarray) -> np.ndarray:
        """The next of `names` from its prior, by rejection, given those before it."""
        known, name = dict(zip(self.names, given, strict=False)), self.names[len(given)]
        variables = [model.variables[other] for other in self.names[len(given) :]]
        if not given and not any(np.ptp(a, axis=-2).any() for v in variables for a in v.prior):
            return draw_prior(model, rng)[name]  # which sorts states that the prior treats alike
        # Waves or groups that share no entry are accepted one by one.
        apart = all(len(v.dims) == 3 and not v.repeated.any() for v in variables)
        size, result = sum(v.free.size for v in variables), np.full(variables[0].shape, np.nan)
        count, proposed, slots = 1, 0, result if apart else result[None]
        while np.isnan(result).any():
            if proposed > MOST_PROPOSED_NUMBERS:
                raise InputError(
                    "The prior almost never puts the states in the order asked for, so it cannot "
                    f"be drawn from. Give {name} a prior that agrees with that order."
                )
            draws = {v.name: _draw_many(v, count, rng) for v in variables}
            inside = (self.margins(known | draws) > 0).reshape(count, len(slots), -1).all(axis=-1)
            done = np.flatnonzero(inside.any(axis=0))
            slots[done] = draws[name].reshape(count, *slots.shape)[inside.argmax(0)[done], done]
            proposed, count = proposed + count * size, min(4 * count, 10**6 // size + 1)
        return result


def _draw_many(variable: Variable, count: int, rng: np.random.Generator) -> np.ndarray:
    prior = variable.prior._make(np.broadcast_to(a, (count, *a.shape)) for a in variable.prior)
    draws = np.where(variable.fixed, variable.constant, prior.draw(rng, variable.parts))
    return variable.decode(np.where(variable.repeated, draws[:, :1], draws))


@restriction.register
def _rising(block: Order) -> Rising | None:
    weights, rises = (
        level_weights(block.emissions),
        np.diff(np.eye(len(block.states))[:, block.ranking]),
    )
    slotless = [n for own in block.emissions for n, v in own.variables.items() if len(v.dims) == 2]
    return Rising([*weights], [*weights.values()], slotless, rises) if rises.size else None
