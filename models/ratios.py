"""Probabilities, by their ratios to one entry of each simplex."""

from dataclasses import dataclass, replace

import numpy as np
import pytensor.tensor as pt

from ltabayes.models.coordinates import Coordinates, repeating
from ltabayes.models.forward import log_sum_exp
from ltabayes.models.parts import LOG_ZERO, Array, Tensor, log_of
from ltabayes.spec.variables import Simplexes, Values, Variable

STRAIGHT = 30.0
"""Softplus is straight above this, and the exponential below minus this, to the last digit."""
SMALLEST = 1e-300


def to_log_ratios(scale: Array, u: Tensor) -> tuple[Tensor, Tensor]:
    """The logarithms of the ratios that `Ratios` describes, and those of their slopes."""
    bend = pt.sqrt(1 + (scale * u / 2) ** 2)
    z = pt.maximum(u * bend, -STRAIGHT)
    softplus = pt.log1p(pt.exp(pt.minimum(z, STRAIGHT))) + pt.maximum(z - STRAIGHT, 0)
    log_share = pt.log(-pt.expm1(-scale * softplus))
    log_slope = pt.log(scale * (2 * bend - 1 / bend)) + z - softplus - log_share
    return scale * softplus + log_share + u * bend - z, log_slope


def from_ratios(scale: Array, ratios: Tensor) -> Tensor:
    """The inverse."""
    softplus = pt.log1p(ratios) / scale
    z = softplus + pt.log(-pt.expm1(-softplus))
    return z * pt.sqrt(2 / (1 + pt.sqrt(1 + (scale * z) ** 2)))


@dataclass(frozen=True, eq=False)
class Ratios(Coordinates):
    """Each probability's ratio r to one of its simplex, with log(1 + r) = scale · softplus(z).

    With the largest as that one, and a scale of half the posterior's sd, z is straight along the
    likelihood's ridges and logarithmic near 0. A scale of 1 gives log ratios. Far out z bends, as
    u · sqrt(1 + (scale · u / 2)²), so that a rare answer's exponential tail is Gaussian in u.

    `member` (slot, simplex) points into the log ratios, followed by 0 and log 0, and `entry` into
    `member`, flattened. `above` and `below` (coordinate,) are each ratio's entries, flattened.
    """

    scale: Array
    member: Array
    entry: Array
    above: Array
    below: Array

    def shaped(self, variable: Variable, places: Values) -> "Ratios":
        """The flat map of a single variable, as one to its own shape."""
        return replace(self, entry=self.entry[places[variable.name]], free=1.0 * variable.free)

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        known = pt.broadcast_to(np.array([0, LOG_ZERO]), (*value.shape[:-1], 2))
        logs = pt.concatenate([to_log_ratios(self.scale, value)[0], known], axis=-1)[
            ..., self.member
        ]
        logs -= log_sum_exp(logs, axis=-2)[..., None, :]
        return pt.exp(logs.flatten(value.ndim)[..., self.entry])

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        entries = value.ravel() + SMALLEST
        return from_ratios(self.scale, entries[self.above] / entries[self.below])

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        slopes = to_log_ratios(self.scale, value)[1]
        return (self.free * log_of(self.backward(value))).sum() + slopes.sum()


def log_ratios(support: Simplexes, variable: Variable) -> Ratios:
    """Against the first entry of each simplex."""
    flat, places = joint_ratios([variable], {variable.name: 1.0 * variable.free})
    return flat.shaped(variable, places)


def fitted_ratios(variables: list[Variable], near: Values, people: int) -> tuple[Ratios, Values]:
    """`joint_ratios`, with the scales that suit some draws, or one value among so many people."""
    draws = {v.name: near[v.name].reshape(-1, *v.shape) for v in variables}
    ratios, places = joint_ratios(variables, {n: own.mean(axis=0) for n, own in draws.items()})
    flat = np.hstack([own.reshape(len(own), -1) for own in draws.values()])
    spread = np.log1p(flat[:, ratios.above] / (flat[:, ratios.below] + SMALLEST)).std(axis=0)
    least = 1 / people if len(flat) > 1 else people**-0.5
    return replace(ratios, scale=np.clip(spread / 2, least, 1)), places


def joint_ratios(variables: list[Variable], near: Values) -> tuple[Ratios, Values]:
    """One map to a flat vector of all these variables' probabilities, and their places in it.

    Its scale is 1, and its ratios are to the entries that are largest in `near`.
    """
    places, simplexes, size = {}, [], 0
    for variable in variables:
        value, own = near[variable.name], (variable.prior[0] > 0) & ~variable.repeated
        flat, size = size + np.arange(value.size).reshape(value.shape), size + value.size
        places[variable.name] = repeating(variable, flat)
        simplexes += [  # each with its largest entry first
            flat[row][part][kept][np.argsort(-value[row][part][kept], kind="stable")]
            for row in np.ndindex(value.shape[:-1])
            for part in variable.parts
            if (kept := own[row][part]).any()
        ]
    above = np.concatenate([entries[1:] for entries in simplexes])
    below = np.concatenate([entries[:1].repeat(len(entries) - 1) for entries in simplexes])
    source = np.full(size, len(above))
    source[above] = np.arange(len(above))
    width = max(part.stop - part.start for variable in variables for part in variable.parts)
    member, entry = np.full((width, len(simplexes)), len(above) + 1), np.full(size, -1)
    for number, entries in enumerate(simplexes):
        member[: len(entries), number] = source[entries]
        entry[entries] = np.arange(len(entries)) * len(simplexes) + number
    entry[entry < 0] = member.argmax()  # a forbidden entry leaves a slot empty
    free = np.concatenate([1.0 * variable.free for variable in variables], axis=None)
    origin = np.zeros(len(above))
    return Ratios(origin, free, origin + 1, member, entry, above, below), places
