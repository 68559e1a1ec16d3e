"""The mover-stayer model: some people never leave their first state."""

from dataclasses import dataclass

import numpy as np

from ltabayes.data.panel import Panel
from ltabayes.spec.blocks.base import Component, Mixture, Request
from ltabayes.spec.blocks.chain import check_staying
from ltabayes.spec.priors import Beta, pair
from ltabayes.spec.variables import Probability, Values, Variable


@dataclass(frozen=True, eq=False, kw_only=True)
class Stayers(Mixture):
    """Movers follow `tau`, and stayers the identity matrix. Both start from `pi`."""

    changes, score_name = ("tau",), "stayer"
    table = "stayers", "Stayers", "never change state", "share"
    share: Variable
    moves_alike: bool

    @property
    def scores(self) -> np.ndarray:
        return np.array([0.0, 1.0])

    def components(self, values: Values) -> list[Component]:
        share, tau = values[self.share.name], values["tau"]
        stay = np.broadcast_to(np.eye(tau.shape[-1]), tau.shape)
        return [Component(1 - share, values), Component(share, values | {"tau": stay})]

    def describe(self) -> dict[str, str]:
        return {"stayers": "an unknown share of people never move"}

    def remarks(self) -> dict[str, str]:
        return {
            "tau": "tau is the movers' matrix.",
            "transitions": ", for movers",
            "effects": "Effects on moves hold among movers.",
            "durations": "Totals count stayers. Spells are movers', since a stayer's never ends.",
            "findings": "These figures include the stayers, who never change state",
        }

    def unidentified(self, panel: Panel) -> str:
        too_short = panel.n_waves < 3 and self.moves_alike
        return "two waves cannot tell stayers from movers who happened to stay" * too_short

    def ties(self, by: str) -> bool:
        return by == "wave"

    def start(self, rng: np.random.Generator) -> Values:
        return {self.share.name: np.asarray(rng.uniform(0.05, 0.6))}


def stayers_block(request: Request, moves_alike: bool) -> Stayers:
    """`moves_alike` says that nothing known about a person changes a mover's matrix."""
    check_staying(request.options.allowed, "stayers")
    given = request.priors.stayer_share
    prior = pair("stayer_share", Beta, (1, 1) if given is None else given, ())
    return Stayers(
        share=Variable("stayer_share", {}, Probability(), prior), moves_alike=moves_alike
    )
