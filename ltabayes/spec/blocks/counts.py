"""Counts: negative binomial or Poisson, with a mean for each state."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ltabayes.spec.arguments import refuse
from ltabayes.spec.blocks.base import Request, moments
from ltabayes.spec.blocks.emission import fields_of
from ltabayes.spec.blocks.numeric import Numeric, tally
from ltabayes.spec.priors import Gamma, pair_by_label
from ltabayes.spec.variables import Positive, Values, Variable

PRIOR_REACH = 10
"""The default prior of a mean is exponential, and centred so many of the item's standard deviations
above its mean. So it shrinks even a rare, far-off state by far less than that state's own error."""
DISPERSION = (0.5, 0.2)
"""The default (shape, rate). The root of a dispersion, which is the rate's spread relative to its
mean, is then half normal with a scale of 1.6: flat down to 0, where huge Poisson counts put it."""
LEAST_START = 0.05
"""A search starts a mean above this share of the item's, as its slope vanishes at 0."""
LARGEST_RATE = 1e18
"""NumPy draws no larger count. Only a wide prior asks for one."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Counts(Numeric):
    """`count_mean` is ([wave or group], state, count)."""

    array, link, short = "counts", "log mean", "count"
    mean: Variable

    def start(self, rng: np.random.Generator) -> Values:
        ranks = rng.random(self.mean.shape[-2:])
        return {"count_mean": self.quantiles(ranks) + LEAST_START * self.mean.unit * (1 + ranks)}

    def draw(self, rng: np.random.Generator, offset: np.ndarray, *own: np.ndarray) -> np.ndarray:
        return rng.poisson(np.minimum(own[0] * np.exp(offset), LARGEST_RATE)).astype(float)


@dataclass(frozen=True, eq=False, kw_only=True)
class Poisson(Counts):
    """The variance is the mean."""

    def spread(self, *own: np.ndarray) -> np.ndarray:
        return np.sqrt(own[0])

    def describe(self) -> dict[str, str]:
        return {"counts": "Poisson"} | super().describe()


@dataclass(frozen=True, eq=False, kw_only=True)
class NegativeBinomial(Counts):
    """The variance is mean + `count_dispersion` · mean²: Poisson, at a rate that is gamma."""

    captions: ClassVar = {
        "count_dispersion": "Dispersion: a count's variance is its mean plus this times its square"
    }
    dispersion: Variable

    def spread(self, *own: np.ndarray) -> np.ndarray:
        mean, dispersion = own
        return np.sqrt(mean + dispersion * mean**2)

    def describe(self) -> dict[str, str]:
        return {"counts": "negative binomial"} | super().describe()

    def start(self, rng: np.random.Generator) -> Values:
        widest = (self.sd / self.mean.unit) ** 2
        return super().start(rng) | {"count_dispersion": widest * 10 ** rng.uniform(-1.5, 0)}

    def features(self, values: Values) -> Values:
        excess = np.log1p(values["count_dispersion"] * values["count_mean"])
        return super().features(values) | {"count_dispersion": excess / 8}

    def draw(self, rng: np.random.Generator, offset: np.ndarray, *own: np.ndarray) -> np.ndarray:
        mean, dispersion = own
        return super().draw(rng, offset, mean * dispersion * rng.gamma(1 / dispersion))


def count_block(request: Request) -> Counts | None:
    """All of a panel's counts."""
    if not (names := request.panel.count):
        return None
    panel, priors, fields = request.panel.uncoded(), request.priors, fields_of(request, names)
    counts = request.scaling.get("count") or {
        name: moments(*tally(panel, name, must_vary=True)) for name in names
    }
    for _, item, code in () if request.scaling else fields["codes"]:
        ordinary = (
            f"Other states could give the count {code:g} of {names[item]!r} by chance, so it "
            "cannot reveal one. Use a code above all counts, or add a categorical item for it."
        )
        refuse({ordinary: 0 <= code < tally(panel, names[item])[0].max()})
    defaults = {name: (1.0, 1 / (mean + PRIOR_REACH * sd)) for name, (mean, sd) in counts.items()}
    axes, (unit, sd) = request.measured("count", names, names), np.transpose([*counts.values()])
    prior = pair_by_label("count_mean", Gamma, priors.count_mean, defaults, axes.shape)
    own: dict[str, Any] = {
        "mean": axes.variable("count_mean", Positive(), prior, unit=unit),
        "scaling": {"count": counts},
    }
    if request.options.count_family == "poisson":
        return Poisson(**fields, **own, panel=panel, sd=sd)
    name, defaults = "count_dispersion", dict.fromkeys(names, DISPERSION)
    prior = pair_by_label(name, Gamma, priors.count_dispersion, defaults, axes.shape)
    dispersion = axes.variable(name, Positive(), prior, unit=1 / (1 + unit))
    return NegativeBinomial(**fields, **own, panel=panel, sd=sd, dispersion=dispersion)
