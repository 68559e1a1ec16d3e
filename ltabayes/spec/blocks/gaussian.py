"""Continuous items: normal, with a mean and a standard deviation for each state."""

from dataclasses import dataclass

import numpy as np

from ltabayes.data.panel import Panel
from ltabayes.spec.blocks.base import Predictor, Request, moments
from ltabayes.spec.blocks.emission import fields_of
from ltabayes.spec.blocks.numeric import Numeric, tally
from ltabayes.spec.priors import Normal, ScaledInverseChi2, pair_by_label
from ltabayes.spec.variables import Positive, Real, Values, Variable

MEAN_SD = 2.5
"""Of the default prior of a mean, in standard deviations of the item."""
WIDEST_GUESS, WEIGHT = 0.2, 3.0
"""The default prior of `sigma` where the states' spreads are alike, in the same unit."""
FEWEST_IN_A_CLUSTER, DENSER = 10, 10
"""So many answers, lying so much closer than the densest tenth, are a cluster and not chance."""
REACH, FEWEST_IN_REACH = 3, 5
"""A state has collapsed if so many sigmas around its mean hold one value, or fewer answers."""
OWN_SLOPES = 10
"""States may each fit this much more closely than one regression shows."""
NO_SPREAD = 1e-6
"""Where means are not tied to one value, a state has collapsed at this share of the item's sd."""
RUNAWAY = 1e100
"""An empty state's `sigma` can grow until its square overflows, which stops a climb half-way."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Gaussian(Numeric):
    """`mu` is ([wave or group], state, measure), and `sigma` too unless the states share it."""

    array, link, short = "measures", "mean", "mu"
    mu: Variable
    sigma: Variable

    @property
    def is_shared(self) -> bool:
        """Whether all states have the same spread."""
        return "state" not in self.sigma.dims

    @property
    def predictors(self) -> list[Predictor]:
        return [own._replace(unit=self.sd[own.position]) for own in super().predictors]

    def spread(self, *own: np.ndarray) -> np.ndarray:
        return own[1]

    def describe(self) -> dict[str, str]:
        shared = {"covariance": "diagonal, the same in all states"} if self.is_shared else {}
        return shared | super().describe()

    def start(self, rng: np.random.Generator) -> Values:
        ranks, width = rng.random(self.mu.shape[-2:]), rng.uniform(0.15, 0.5)
        low, mu, high = (self.quantiles(ranks + shift) for shift in (-width, 0, width))
        least = self.sigma.prior.guess.reshape(-1, len(self.items)).min(axis=0)
        sigma = np.maximum((high - low) / 2, least)
        return {"mu": mu, "sigma": sigma.max(axis=0) if self.is_shared else sigma}

    def features(self, values: Values) -> Values:
        spread = {} if self.is_shared else {"sigma": np.log(values["sigma"] / self.sd) / 2}
        return super().features(values) | spread

    def flaw(self, values: Values) -> str:
        # The likelihood grows without bound as a state shrinks onto one value.
        means, sigmas = self.by_slot(values, self.mu, self.sigma)
        real = ~self.mu.fixed.reshape(means.shape)
        for item, (seen, below) in enumerate(self.ranked):
            name, own = self.items[item], real[..., item]
            mu, reach = means[..., item][own], REACH * sigmas[..., item][own]
            if reach.max(initial=0) > RUNAWAY * np.ptp(seen):
                return f"a state holds no answer to {name!r}. Use fewer states"
            if self.is_shared or self.shifted[item]:
                if reach.min(initial=np.inf) < NO_SPREAD * self.sd[item]:
                    return f"a state fits some answers to {name!r} exactly. Use fewer states"
                continue
            first, end = seen.searchsorted(mu - reach), seen.searchsorted(mu + reach, "right")
            few = (end - first < FEWEST_IN_REACH) & (len(seen) > 10 * FEWEST_IN_REACH)
            rare = below[end - 1] - below[first % len(seen)] < FEWEST_IN_REACH / len(seen)
            for at in np.flatnonzero((end - first == 1) | (few & rare & (end > first))):
                return (
                    f"a state collapses onto the value {seen[first[at]]:g} of "
                    f"{name!r}. Use fewer states, or read that item as categorical"
                )
        return ""

    def draw(self, rng: np.random.Generator, offset: np.ndarray, *own: np.ndarray) -> np.ndarray:
        return rng.normal(own[0] + offset, own[1])


def gaussian_block(request: Request) -> Gaussian | None:
    """All of a panel's continuous items, independent given the state."""
    if not (names := request.panel.continuous):
        return None
    panel, priors, earlier = request.panel.uncoded(), request.priors, request.scaling
    measures = earlier.get("measure") or {
        name: moments(*tally(panel, name, must_vary=True)) for name in names
    }
    centre, sd = np.transpose(list(measures.values()))
    guesses = earlier.get("sigma") or {
        name: _guess(panel, at, sd[at], request.x[..., request.design_of(name)])
        for at, name in enumerate(names)
    }
    by_state = not request.options.covariance.startswith("shared")
    mu, sigma = (request.measured("measure", names, names, own) for own in (True, by_state))
    means = {name: (mean, MEAN_SD * unit) for name, (mean, unit) in measures.items()}
    mu_prior = pair_by_label("mu", Normal, priors.mu, means, mu.shape)
    sigma_prior = pair_by_label("sigma", ScaledInverseChi2, priors.sigma, guesses, sigma.shape)
    return Gaussian(
        **fields_of(request, names),
        mu=mu.variable("mu", Real(), mu_prior, centre=centre, unit=sd),
        sigma=sigma.variable("sigma", Positive(), sigma_prior, unit=sd),
        panel=panel,
        sd=sd,
        scaling={"measure": measures, "sigma": guesses},
    )


def _guess(panel: Panel, item: int, sd: float, x: np.ndarray) -> tuple[float, float]:
    """The default (guess, weight) of an item's `sigma`.

    The guess is no wider than the tightest cluster of answers, or of what `x` leaves of them,
    or one far-off state would blur the rest. The weight falls with it, so that a state as wide as
    the item stays equally plausible.
    """
    guess = min(_tightest_cluster(*tally(panel, panel.continuous[item])), WIDEST_GUESS * sd)
    if x.shape[-1]:
        row, wave = np.nonzero(~np.isnan(y := panel.measures[..., item]))
        y, people = y[row, wave] / sd, panel.represented[panel.owner[row]]
        x = x[row, wave] / x[row, wave].std(axis=0)  # centred, so no constant is needed
        left = y - x @ np.linalg.solve(x.T * people @ x, x.T * people @ y)
        values, which = np.unique(left.round(9), return_inverse=True)
        tightest = min(_tightest_cluster(values, np.bincount(which, people)), guess / sd)
        guess = sd * tightest / OWN_SLOPES
    return guess, WEIGHT * float(np.log(WIDEST_GUESS) / np.log(guess / sd))


def _tightest_cluster(values: np.ndarray, counts: np.ndarray) -> float:
    """The width of the densest tenth of the answers, or of a far denser cluster of fewer."""

    def narrowest(size: float) -> float:
        # No value fills over a third of a cluster, so a heap at a ceiling is not one.
        running = np.append(0, np.minimum(counts, size / 3).cumsum())
        last = running.searchsorted(running[:-1] + size * (1 - 1e-9)) - 1
        whole = last < len(values)
        return float((values[last[whole]] - values[whole]).min(initial=np.inf))

    size = max(counts.sum() / 10, FEWEST_IN_A_CLUSTER)
    width = narrowest(size)
    density = size / width
    while (size := size / 2) >= FEWEST_IN_A_CLUSTER:
        if size / (closer := narrowest(size)) > DENSER * density:
            width, density = closer, size / closer
    return width
