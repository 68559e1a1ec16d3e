"""Continuous time: people move at constant rates, and are seen now and then.

With the rates off the diagonal of a generator Q, whose rows sum to 0, the matrix for a gap is
exp(Q · gap). If the gap ends with the very entry into a state b, it is the density
Σ_k exp(Q · gap)[a, k] · rates[k, b] instead (Jackson 2011).
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import expm

from ltabayes.data.visits import Visits
from ltabayes.spec.arguments import refuse
from ltabayes.spec.blocks.base import TINY, Block, Request, draw_categories
from ltabayes.spec.blocks.chain import Design, by_group, describe_moves
from ltabayes.spec.blocks.entries import Entries, entries_block
from ltabayes.spec.blocks.logit import effects_on
from ltabayes.spec.priors import Gamma, pair
from ltabayes.spec.variables import Positive, Values, Variable, shape_of

SHORT = 0.1
"""The default prior of a rate is one move in the time that this share of the gaps fall short of.
That is next to nothing beside the time that a panel spends in a state, even a fleeting one."""
GAP, ENTRY, X = 0, 1, slice(2, None)
"""The columns of a move's design, once visits stand side by side."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Rates(Block):
    """`rates` is ([group], from_state, to_state), with zeros on the diagonal.

    `effects` ([from_state], to_state, transition_covariate) are log hazard ratios. Covariates hold
    from the visit that gives them until the next.
    """

    by_patterns = False
    rates: Variable
    effects: Variable | None
    entries: Entries | None
    allowed: np.ndarray
    phrase: str

    @property
    def reachable(self) -> np.ndarray:
        """Which states can follow which after a gap, into which any number of moves fit."""
        return np.asarray(np.linalg.matrix_power(self.allowed, len(self.allowed)))

    def by_origin(self, values: Values) -> np.ndarray:
        """The effects as (..., from_state or 1, to_state, covariate). There may be no covariate."""
        if self.effects is None:
            rates = self.rates.expand(values, "group", "from_state", "to_state")
            return rates[..., 0, :, :, None][..., :0]
        return self.effects.expand(values, "from_state", *self.effects.dims[-2:])

    def generator(self, values: Values, group: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Q (..., row, from_state, to_state), for rows with a group and centred predictors."""
        rates = self.rates.expand(values, "group", "from_state", "to_state")[..., group, :, :]
        rates = rates * np.exp(np.einsum("rp,...abp->...rab", x, self.by_origin(values)))
        return np.asarray(rates - rates.sum(axis=-1, keepdims=True) * np.eye(len(self.allowed)))

    def draw_path(
        self,
        values: Values,
        panel: Visits,
        design: Design,
        first: np.ndarray,
        possible: np.ndarray | None,
        rng: np.random.Generator,
    ) -> tuple[Visits, np.ndarray]:
        """The visits that take place and the state at each, from each row's chances of its `first`.

        Given what is `possible` (visit, state), exact entries stay where the panel has them.
        Products along each person's visits are taken by doubling, so that no loop is long.
        """
        generator = self.generator(values, design.group, design.transition[:, 0])
        step = np.roll(over(generator, panel.gaps), 1, axis=0)  # the one that leads to a visit
        spans = 2 ** np.arange(int(panel.visits.max() - 1).bit_length())
        if possible is not None and self.entries:
            entry = np.flatnonzero(panel.by_visit(self.entries.where))
            step[entry] = step[entry] @ generator[entry - 1].clip(0)
        step[panel.starts] = first[:, None]
        if possible is not None:
            step *= possible[:, None]
            ahead = np.where(panel.opening[..., None], 1.0, step)
            for span in spans:
                ahead[:-span] = ahead[:-span] @ ahead[span:]
                ahead /= ahead.max(axis=(1, 2), keepdims=True)
            step[:-1] *= ahead[1:].sum(axis=2)[:, None]
        leads = draw_categories(step + TINY, rng)  # where each state before would lead
        leads[panel.starts] = leads[panel.starts, :1]
        for span in spans:
            leads[span:] = np.take_along_axis(leads[span:], leads[:-span], axis=1)
        if possible is None and self.entries:
            panel = self.entries.record(
                panel, leads[:, 0], lambda at, t: over(generator[at], t), rng
            )
        return panel, leads[:, :1]

    def describe(self) -> dict[str, str]:
        return describe_moves(self.phrase, self.allowed, self.rates.coords["to_state"])

    def remarks(self) -> dict[str, str]:
        return {"rates": "rates hold at the covariates' means."} if self.effects else {}

    def ties(self, by: str) -> bool:
        return self.effects is not None

    def start(self, rng: np.random.Generator) -> Values:
        pace = self.rates.unit * rng.uniform(0.1, 0.6) / self.allowed.sum(axis=1, keepdims=True)
        return {"rates": pace * rng.gamma(4, 1 / 4, self.allowed.shape) * self.rates.constant}


def over(generator: np.ndarray, time: np.ndarray | float) -> np.ndarray:
    """P(state | state so long before), from generators (..., state, state) and times (...)."""
    return np.asarray(expm(generator * np.asarray(time)[..., None, None]).clip(0, 1))


def rates_block(request: Request, panel: Visits) -> Rates:
    """Each group has its own rates."""
    options, coords = request.options, request.along("group", "from_state", "to_state")
    stays, allowed = np.eye(options.states, dtype=bool), options.allowed
    refuse(
        {
            "In continuous time staying cannot be forbidden.": not allowed.diagonal().all(),
            "Nobody answered at two visits, so nothing tells of the rates. Read one wave.": (
                not (request.scaling or panel.spanned.any())
            ),
            "No move is allowed, so transition covariates have nothing to explain.": (
                options.transition_covariates and (allowed == stays).all()
            ),
        }
    )
    gaps = request.scaling.get("gaps") or _gaps(panel)
    given = (1, gaps["short"]) if request.priors.rates is None else request.priors.rates
    prior, moves = pair("rates", Gamma, given, shape_of(coords)), allowed & ~stays
    prior.shape[:] *= moves
    rates = Variable(
        "rates", coords, Positive(), prior, ~moves, unit=1 / gaps["mean"], absent=stays
    )
    effects, phrase, scaling = None, "rates in continuous time" + by_group(request), {"gaps": gaps}
    if options.transition_covariates:
        by_origin = options.transition_effects == "by_origin"
        coords = request.along(*["from_state"] * by_origin, "to_state")
        idle = ~(moves if by_origin else moves.any(axis=0))[..., None]
        effects = effects_on(request, "transition", coords, False, idle)
        whose = "by origin state" if by_origin else "for all origins"
        phrase += f", with effects of {', '.join(options.transition_covariates)} {whose}"
        scaling["transition"] = request.centring["transition"]
    entries = entries_block(request) if options.exact else None
    return Rates(
        rates=rates,
        effects=effects,
        entries=entries,
        allowed=allowed,
        phrase=phrase,
        scaling=scaling,
    )


def _gaps(panel: Visits) -> dict[str, float]:
    counts = panel.spanned[:, 0]
    gaps, people = panel.gaps[counts], panel.represented[panel.owner[counts]]
    short = np.quantile(gaps, SHORT, weights=people, method="inverted_cdf")
    return {"short": float(short), "mean": float(np.average(gaps, weights=people))}
