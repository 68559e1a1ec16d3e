"""The random intercept (Muthén and Asparouhov 2022): a normal trait shifts each item's logit.

The trait is integrated out on an even grid. For a smooth integrand of standard deviation s, a grid
of spacing h errs by about 2 exp(-2 π² s² / h²) (Trefethen and Weideman 2014). Large loadings and
many answers make s small, so the grid follows the loadings.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit, logit, softmax

from ltabayes.spec.arguments import refuse
from ltabayes.spec.blocks.base import Component, Mixture, Request
from ltabayes.spec.blocks.emission import Emission
from ltabayes.spec.priors import Normal, pair_by_label
from ltabayes.spec.variables import Real, Values, Variable, shape_of

LOADING_SD = 2.0
MOST_NODES = 4_001
"""Enough for 1,000 answers with loadings of 20. It stops a loading that runs away to infinity."""
COARSER = (0.25, 0.3, 0.35, 0.45, 0.6)
TOTAL_ERROR = 0.01
"""About how far the grid may move the whole panel's log-likelihood."""


@dataclass(frozen=True, eq=False, kw_only=True)
class RandomIntercept(Mixture):
    """The logit of each binary item's second level gains `loading` (item) times the trait.

    Attributes
    ----------
    most_answers : int array (item,)
        The most that one person gave.
    trait : float array (node,)
        The grid.
    """

    changes, score_name = ("delta",), "trait"
    table = "loadings", "The trait", "", "loading"
    loading: Variable
    most_answers: np.ndarray
    people: int
    trait: np.ndarray

    @property
    def scores(self) -> np.ndarray:
        return self.trait

    @property
    def weights(self) -> np.ndarray:
        """The probability of each node."""
        return softmax(-(self.trait**2) / 2)

    def components(self, values: Values) -> list[Component]:
        delta, loading = values["delta"], values["loading"]
        draws = loading.shape[:-1]
        loading = loading.reshape(*draws, *[1] * (delta.ndim - loading.ndim), -1)
        components = []
        for trait, weight in zip(self.trait, self.weights, strict=True):
            shifted = (logit(delta[..., 1::2]) + loading * trait)[..., None]
            changed = {"delta": expit(shifted * [-1, 1]).reshape(delta.shape)}
            components.append(Component(np.full(draws, weight), values | changed))
        return components

    def near(self, values: Values) -> Self:
        loadings = values["loading"].reshape(-1, len(self.most_answers))
        # An answer tells at most loading² / 4 about the trait, and people's errors are independent.
        sharpest = 1 + (loadings**2 @ self.most_answers).max(initial=0) / 4
        exponent = math.log(2 * math.sqrt(self.people) / TOTAL_ERROR)
        spacing = math.pi * math.sqrt(2 / exponent / sharpest)
        reach = math.hypot(self._furthest(values), math.sqrt(2 * exponent))
        half = min(math.ceil(reach / spacing), MOST_NODES // 2)
        return replace(self, trait=np.arange(-half, half + 1) * (reach / half))

    def coarser(self) -> list[Self]:
        """Spacing and reach both give way, which keeps their two errors in balance."""
        sizes = sorted({math.ceil(share * len(self.trait)) for share in COARSER})
        ends = (self.trait[-1] * (size / len(self.trait)) ** 0.4 for size in sizes)
        grids = (np.linspace(-end, end, size) for end, size in zip(ends, sizes, strict=True))
        return [replace(self, trait=grid) for grid in grids]

    def _furthest(self, values: Values) -> float:
        """The likeliest trait of somebody whose every answer points one way."""
        items, trait = len(self.most_answers), np.linspace(-30, 30, 121)[:, None, None]
        loading = values["loading"].reshape(-1, items)[-1]
        logits = logit(values["delta"].reshape(values["loading"].size // items, -1, items, 2))
        towards = np.sign(trait * loading)
        answers = -np.logaddexp(0, -towards * (logits[-1, ..., 1].clip(-30, 30) + trait * loading))
        density = (answers @ self.most_answers).max(axis=1) - trait.ravel() ** 2 / 2
        return float(max(60 - density[:60].argmax(), 1 + density[61:].argmax()) / 2)

    def describe(self) -> dict[str, str]:
        return {"trait": "a standard normal random intercept per person"}

    def remarks(self) -> dict[str, str]:
        return {
            "delta": "delta holds for a person whose trait is 0.",
            "profiles": ", averaged over the trait",
        }

    def start(self, rng: np.random.Generator) -> Values:
        spread = rng.uniform(0.2, 1.2)
        return {"loading": rng.normal(rng.uniform(0, 1.5), spread, len(self.most_answers))}


def random_intercept_block(request: Request, items: Emission) -> RandomIntercept:
    """Its grid suits loadings of 1, until `near` is told better."""
    panel, names = request.panel, request.panel.item_names
    binary = [item.name for item in panel.items if len(item.levels) == 2 and not item.ordinal]
    others = ", ".join(name for name in names if name not in binary)
    refuse({f"random_intercept needs binary items, and these are not: {others}.": others})
    coords, defaults = {"item": binary}, dict.fromkeys(names, (0.0, LOADING_SD))
    prior = pair_by_label("loading", Normal, request.priors.loading, defaults, shape_of(coords))
    certain = items.variables["delta"].fixed.reshape(-1, len(binary), 2).all(axis=(0, 2))
    prior.mean[certain] = 0
    return RandomIntercept(
        loading=Variable("loading", coords, Real(), prior, certain, mirrored=not prior.mean.any()),
        most_answers=panel.over_time(np.add, panel.given * 1).max(axis=0),
        people=panel.n_people,
        trait=np.zeros(1),
    ).near({"loading": np.ones(len(names)), "delta": np.full(2 * len(names), 0.5)})
