"""A mixture of chains (van de Pol and Langeheine 1990): kinds of people who start and move
in their own ways, and give the same answers in each state.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ltabayes.data.histories import distinct_rows
from ltabayes.data.panel import Panel
from ltabayes.spec.arguments import refuse
from ltabayes.spec.blocks.base import Component, Mixture, Request
from ltabayes.spec.priors import Dirichlet, prior_numbers
from ltabayes.spec.variables import Simplexes, Values, Variable


@dataclass(frozen=True, eq=False, kw_only=True)
class Chains(Mixture):
    """`pi` and `tau` have a first axis of components, whose sizes are `component_share`."""

    changes, score_name = ("pi", "tau"), "component"
    table = "components", "Components", "", "share"
    captions: ClassVar = {"component_share": "The share of people in each component of the mixture"}
    share: Variable
    moves_alike: bool
    kinds: np.ndarray
    """Equal for components whose priors are."""

    @property
    def scores(self) -> np.ndarray:
        return np.arange(1.0, 1 + self.share.shape[0])

    def components(self, values: Values) -> list[Component]:
        share = values[self.share.name]
        return [
            Component(
                share[..., number],
                values | {n: values[n].take([number], axis=share.ndim - 1) for n in self.changes},
            )
            for number in range(share.shape[-1])
        ]

    @property
    def patterns(self) -> np.ndarray:
        return np.asarray(self.kinds[:, None] == self.kinds)[None]

    def likeness(self, draws: Values) -> np.ndarray:
        arrays = [np.sqrt(draws[name]) for name in (*self.changes, self.share.name)]
        return np.dstack([array.reshape(*array.shape[:2], -1) for array in arrays])

    def reordered(self, draws: Values, order: np.ndarray) -> Values:
        own = np.arange(len(draws["pi"]))[:, None]
        return draws | {name: draws[name][own, order] for name in (*self.changes, self.share.name)}

    def by_person(self, probabilities: np.ndarray) -> Values:
        each = {f"{self.score_name}_{n}": own for n, own in enumerate(probabilities.T, start=1)}
        return each | {self.score_name: probabilities.argmax(axis=1) + 1}

    def remarks(self) -> dict[str, str]:
        return {
            "effects": "Effects hold within each component.",
            "durations": "All components are pooled.",
        }

    def describe(self) -> dict[str, str]:
        return {"mixture": f"{len(self.scores)} components, each with its own pi and tau"}

    def unidentified(self, panel: Panel) -> str:
        too_short = panel.n_waves < 3 and self.moves_alike
        return "over two waves a mixture of chains is just another chain" * too_short

    def start(self, rng: np.random.Generator) -> Values:
        return {self.share.name: rng.dirichlet(np.full(len(self.scores), 5.0))}


def chains_block(request: Request, chain: Sequence[Variable], moves_alike: bool) -> Chains:
    """`moves_alike` says that nothing known about a person changes a component's matrix."""
    options, name = request.options, "component_share"
    refuse(
        {
            "With one state all chains are alike, so a mixture has nothing to explain.": (
                options.states == 1
            ),
            "Stayers are a component that never moves, which a mixture finds by itself. Ask for "
            "one more component in place of stayers.": options.stayers,
        }
    )
    prior = Dirichlet(prior_numbers(name, request.priors.component_share, (options.mixture,)))
    share = Variable(
        name, request.along("component"), Simplexes((slice(0, options.mixture),)), prior
    )
    kinds = distinct_rows(*(array for own in (*chain, share) for array in own.prior))[1]
    return Chains(share=share, moves_alike=moves_alike, kinds=kinds)
