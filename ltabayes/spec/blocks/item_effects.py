"""Covariates that act on the items directly, within a state (differential item functioning)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ltabayes.spec.arguments import refuse
from ltabayes.spec.blocks.base import Block, Predictor, Request
from ltabayes.spec.blocks.logit import EFFECT_SD
from ltabayes.spec.priors import Normal, pair_by_label
from ltabayes.spec.variables import Real, Values, Variable


@dataclass(frozen=True, eq=False, kw_only=True)
class ItemEffects(Block):
    """Each *term* of `beta` ([wave or group], [state], term) adds to one of a family's predictors.

    Attributes
    ----------
    target, column : int arrays (term,)
        Which of the `size` predictors, in rising order, and which column of `Design.items`.
    terms : list of (item, predictor's label, column's label)
    """

    beta: Variable
    target: np.ndarray
    column: np.ndarray
    size: int
    terms: list[tuple[str, str, str]]

    def offset(self, beta: np.ndarray, x: np.ndarray) -> np.ndarray:
        """What the effects (..., term) add to each predictor, at a design (..., column)."""
        return np.asarray(beta * x[..., self.column] @ np.eye(self.size)[self.target])

    def describe(self) -> dict[str, str]:
        whose = "by state" if "state" in self.beta.dims else "in all states alike"
        columns = {item: [c for own, _, c in self.terms if own == item] for item, *_ in self.terms}
        return {
            f"item {item}": f"effects of {', '.join(dict.fromkeys(own))}, {whose}"
            for item, own in columns.items()
        }

    def features(self, values: Values) -> Values:
        own = np.tanh(values[self.beta.name] / self.beta.unit) / 2
        return {self.beta.name: own} if "state" in self.beta.dims else {}


def item_effects(
    request: Request, family: str, items: Sequence[str], predictors: Sequence[Predictor], size: int
) -> ItemEffects | None:
    """The effects ``beta_<family>``, if any of these predictors' items has covariates."""
    found = []
    for item in (name for name in items if name in request.options.item_covariates):
        own, columns = [p for p in predictors if p.item == item], request.centring[f"item {item}"]
        idle = f"The state settles the answer to {item!r}, so covariates have nothing to explain."
        refuse({idle: not own})
        places = list(zip(request.design_of(item), columns.items(), strict=True))
        found += [(p, at, label, p.unit / scale) for p in own for at, (label, (_, scale)) in places]
    if not found:
        return None
    name, (targets, positions, labels, units) = f"beta_{family}", zip(*found, strict=True)
    names = [f"{own.label}: {label}" for own, label in zip(targets, labels, strict=True)]
    refuse({f"Two effects on items are both called {n!r}.": names.count(n) > 1 for n in names})
    by_state = request.options.item_effects == "by_state"
    axes = request.measured(f"{family}_term", names, [own.item for own in targets], by_state)
    defaults = {term: (0.0, EFFECT_SD * unit) for term, unit in zip(names, units, strict=True)}
    prior = pair_by_label(name, Normal, getattr(request.priors, name), defaults, axes.shape)
    return ItemEffects(
        beta=axes.variable(name, Real(), prior, unit=units),
        target=np.array([own.position for own in targets]),
        column=np.array(positions),
        size=size,
        terms=[(own.item, own.label, label) for own, label in zip(targets, labels, strict=True)],
    )
