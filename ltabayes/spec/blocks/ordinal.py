"""Ordinal items, by cumulative logits (McCullagh 1980): logit P(y ≥ level) = shift - cut[level].

The states share an item's cut points, and each has one shift. So an item costs one parameter a
state, however many levels it has.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import expit, log_expit

from ltabayes.data.panel import MISSING, Item, Panel
from ltabayes.spec.arguments import refuse
from ltabayes.spec.blocks.base import TINY, Request
from ltabayes.spec.blocks.emission import Emission, fields_of
from ltabayes.spec.blocks.logit import zero_sum_prior
from ltabayes.spec.priors import Dirichlet, Normal, Parts, by_position, pair_by_label, prior_numbers
from ltabayes.spec.variables import Coded, Simplexes, Values, Variable, ZeroSum, stretches

SHIFT_SD = 4.0
SPAN = 8.0
"""The shift that takes an item from about its first level to about its last."""


class LevelDirichlet(NamedTuple):
    """Of cut points: the levels' probabilities at a shift of 0 are a symmetric Dirichlet."""

    concentration: np.ndarray


@dataclass(frozen=True)
class Increasing(Coded):
    """Cut points, which rise along each of these stretches. They stand for the levels' shares."""

    parts: Parts

    @property
    def levels(self) -> Parts:
        """Where each item's shares lie."""
        return stretches([part.stop - part.start + 1 for part in self.parts])

    def plain(self, variable: Variable) -> Variable:
        item = np.repeat([p.start for p in self.parts], [p.stop - p.start for p in self.levels])
        *leading, (dim, _) = variable.coords.items()
        coords = dict(leading) | {dim: item.tolist()}
        prior = Dirichlet(variable.prior.concentration[..., item])
        repeated = variable.repeated[..., item]
        return Variable(
            variable.name, coords, Simplexes(self.levels, True), prior, repeated=repeated
        )

    def encode(self, array: np.ndarray) -> np.ndarray:
        low = np.insert(array, [part.start for part in self.parts], -np.inf, axis=-1)
        high = np.insert(array, [part.stop for part in self.parts], np.inf, axis=-1)
        shares = expit(high) * expit(-low) * -np.expm1(np.minimum(low - high, 0))
        return np.where(low <= high, np.maximum(shares, TINY), np.nan)

    def decode(self, plain: np.ndarray) -> np.ndarray:
        shares = [np.maximum(plain[..., part], TINY) for part in self.levels]
        below = [own.cumsum(axis=-1)[..., :-1] for own in shares]
        above = [own[..., ::-1].cumsum(axis=-1)[..., -2::-1] for own in shares]
        return np.log(np.concatenate(below, axis=-1)) - np.log(np.concatenate(above, axis=-1))

    def log_jacobian(self, array: np.ndarray, free: np.ndarray) -> np.ndarray:
        return np.asarray(free * (log_expit(array) + log_expit(-array)))


@dataclass(frozen=True, eq=False, kw_only=True)
class Ordinal(Emission):
    """`shift` ([wave or group], state, ordinal) sums to 0, and `cut` is ([wave or group], cut).

    `steps` lists each item's levels, by position, but for any that reveals a state.
    """

    array, link, short = "answers", "cumulative log odds", "ordinal"
    captions: ClassVar = {
        "cut": "Cut points: the log odds of a level or a higher one are the shift less these",
        "shift": "Shifts of the states along each ordinal item, in log odds",
    }
    shift: Variable
    cut: Variable
    increasing: Increasing
    scales: tuple[Item, ...]
    steps: list[np.ndarray]

    def answers(self, panel: Panel) -> np.ndarray:
        """Positions among the `steps`."""
        given = super().answers(panel)
        found = np.full_like(given, MISSING)
        for item, steps in enumerate(self.steps):
            own = given[..., item]
            np.copyto(found[..., item], steps.searchsorted(own), where=np.isin(own, steps))
        return found

    @property
    def profile_rows(self) -> list[tuple[str, str]]:
        return [(item.name, level) for item in self.scales for level in item.levels]

    def owners(self, variable: Variable) -> list[tuple[str, ...]]:
        if variable is not self.cut:
            return super().owners(variable)
        return [(item,) for item, own in zip(self.items, self.steps, strict=True) for _ in own[1:]]

    def _thresholds(self, shift: np.ndarray, cut: np.ndarray) -> np.ndarray:
        sizes = [len(steps) - 1 for steps in self.steps]
        return np.asarray(cut - shift.repeat(sizes, axis=-1))

    def profile(self, values: Values) -> np.ndarray:
        shares = self.increasing.encode(self._thresholds(*self.by_slot(values)))
        parts = stretches([len(item.levels) for item in self.scales])
        profile = np.zeros((*shares.shape[:-1], parts[-1].stop))
        profile[..., np.hstack([p.start + s for p, s in zip(parts, self.steps, strict=True)])] = (
            shares
        )
        for state, item, level in self.codes:
            profile[..., state, parts[item]] = np.arange(len(self.scales[item].levels)) == level
        return profile

    def describe(self) -> dict[str, str]:
        return {"ordinal": f"cumulative logits for {', '.join(self.items)}"} | super().describe()

    def level_weights(self) -> np.ndarray:
        return np.full(len(self.items), 1 / SPAN)

    def start(self, rng: np.random.Generator) -> Values:
        even = self.increasing.decode(np.ones(self.increasing.levels[-1].stop))
        shift = rng.normal(0, rng.uniform(0.5, 2), self.shift.shape[-2:])
        return {"shift": self.shift.decode(shift), "cut": even * rng.uniform(1, 2)}

    def features(self, values: Values) -> Values:
        return {"shift": np.tanh(values["shift"] / 4)} | super().features(values)

    def draw(self, rng: np.random.Generator, offset: np.ndarray, *own: np.ndarray) -> np.ndarray:
        shift, cut = own
        passed = self._thresholds(shift + offset + rng.logistic(size=shift.shape), cut) < 0
        parts = zip(self.steps, self.increasing.parts, strict=True)
        return np.dstack([steps[passed[..., part].sum(axis=-1)] for steps, part in parts])


def ordinal_block(request: Request) -> Ordinal | None:
    """All of a panel's ordinal items."""
    panel, priors = request.panel, request.priors
    if not (scales := tuple(item for item in panel.items if item.ordinal)):
        return None
    names = [item.name for item in scales]
    fields, steps = fields_of(request, names, len(panel.items) - len(scales)), []
    for at, item in enumerate(scales):
        taken = [level for _, own, level in fields["codes"] if own == at]
        steps.append(np.delete(np.arange(len(item.levels)), taken))
        lone = f"The ordinal item {item.name!r} needs two levels that do not reveal a state."
        refuse({lone: len(steps[-1]) < 2})
    increasing = Increasing(stretches([len(own) - 1 for own in steps]))
    cuts = [(i.name, i.levels[at]) for i, own in zip(scales, steps, strict=True) for at in own[1:]]
    labels = [f"{name}>={level}" for name, level in cuts]
    cut = request.measured("threshold", labels, [name for name, _ in cuts], by_state=False)
    concentration = np.ones(cut.shape)
    by_item = priors.cut if isinstance(priors.cut, Mapping) else dict.fromkeys(names, priors.cut)
    for at, own in by_position("cut", by_item, names).items():
        concentration[..., increasing.parts[at]] = prior_numbers("cut", own, ())

    shift, defaults = request.measured("ordinal", names, names), dict.fromkeys(names, (0, SHIFT_SD))
    prior = pair_by_label("shift", Normal, priors.shift, defaults, shift.shape)
    return Ordinal(
        **fields,
        shift=zero_sum_prior(shift.variable("shift", ZeroSum(), prior)),
        cut=cut.variable("cut", increasing, LevelDirichlet(concentration)),
        increasing=increasing,
        scales=scales,
        steps=steps,
    )
