"""From a user's options to the blocks of a model."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from ltabayes.data.panel import Panel
from ltabayes.data.visits import Visits
from ltabayes.spec.arguments import refuse
from ltabayes.spec.blocks.base import Block, Mixture, Request, Scaling
from ltabayes.spec.blocks.categorical import categorical_block
from ltabayes.spec.blocks.chain import Design, Initial, Transition, initial_block, transition_block
from ltabayes.spec.blocks.chains import chains_block
from ltabayes.spec.blocks.counts import count_block
from ltabayes.spec.blocks.covariance import with_correlations
from ltabayes.spec.blocks.emission import Emission
from ltabayes.spec.blocks.gaussian import gaussian_block
from ltabayes.spec.blocks.known import known_block, with_codes
from ltabayes.spec.blocks.logit import initial_logit, transition_logit
from ltabayes.spec.blocks.masks import Mask
from ltabayes.spec.blocks.order import Order
from ltabayes.spec.blocks.ordinal import ordinal_block
from ltabayes.spec.blocks.random_intercept import random_intercept_block
from ltabayes.spec.blocks.rates import Rates, rates_block
from ltabayes.spec.blocks.stayers import stayers_block
from ltabayes.spec.blocks.verified import verified_block
from ltabayes.spec.covariates import build_design, prepare_panel
from ltabayes.spec.options import CHAIN, Options
from ltabayes.spec.priors import Priors, as_priors
from ltabayes.spec.variables import STATE_DIMS, Coords, Variables, shape_of


@dataclass(frozen=True, eq=False)
class Blocks:
    """A model's parts. `Visits` have `rates` in place of a `transition`, and one wave has neither.

    `axes` labels states, waves, moves, groups and any components. `learnt` is what formulas and the
    items' covariates took from the data.
    """

    initial: Initial
    transition: Transition | None
    rates: Rates | None
    emissions: tuple[Emission, ...]
    masks: tuple[Mask, ...]
    mixtures: tuple[Mixture, ...]
    order: Order
    axes: Coords
    learnt: Scaling

    def __iter__(self) -> Iterator[Block]:
        return iter([*self.chain, *self.emissions, *self.masks, self.order, *self.mixtures])

    @property
    def chain(self) -> list[Any]:
        """The initial block, and then the one that moves people if there is one."""
        return [block for block in (self.initial, self.transition, self.rates) if block]

    @property
    def labelled(self) -> list[Any]:
        """The mixtures whose components have labels that may be traded."""
        return [mixture for mixture in self.mixtures if mixture.patterns is not None]

    @cached_property
    def variables(self) -> Variables:
        """All unknowns, by name."""
        return {name: variable for block in self for name, variable in block.variables.items()}

    @property
    def scaling(self) -> Scaling:
        """All that the blocks took from the data."""
        return {t: numbers for block in self for t, numbers in block.scaling.items()} | self.learnt


def resolve(options: Options, scaling: Scaling | None) -> tuple[Panel, Design, Blocks]:
    """The people who are modelled, their design, and the blocks.

    `options` are tidy. `scaling` is that of an earlier model to keep to, if there is one.
    """
    panel = with_codes(options, prepare_panel(options, keep_levels=scaling is not None))
    scaling = scaling or {}
    design, centring = build_design(options, panel, scaling)
    states: list[Any] = list(options.state_names or range(1, options.states + 1))
    axes = dict.fromkeys(STATE_DIMS, states) | {
        "wave": list(panel.waves),
        "move": [f"{origin} to {destination}" for origin, destination in pairwise(panel.waves)],
        "group": list(panel.covariate(options.group).levels) if options.group else [],
    }
    if options.mixture > 1:
        axes["component"] = list(range(1, options.mixture + 1))
    known = known_block(options, panel, scaling, states) if options.known else None
    priors, silent = as_priors(options.priors), known.silent if known else {}
    request = Request(options, panel, priors, axes, scaling, centring, design.items, silent)

    initial, transition, rates = initial_block(request), None, None
    if options.initial_covariates:
        initial = initial_logit(request, initial)
    if isinstance(panel, Visits):
        rates = rates_block(request, panel)
    elif panel.n_waves > 1:
        transition = transition_block(request)
        if options.transition_covariates:
            transition = transition_logit(request, transition)

    verified = verified_block(request) if options.verified else None
    masks = tuple(mask for mask in (known, rates and rates.entries, verified) if mask)
    families: list[Emission | None] = [
        categorical_block(request),
        ordinal_block(request),
        with_correlations(request, gaussian_block(request)),
        count_block(request),
    ]
    emissions, mixtures = tuple(own.completed(request) for own in families if own), list[Mixture]()
    if transition and options.mixture > 1:
        own = initial.pi, transition.tau
        mixtures.append(chains_block(request, own, moves_alike=not options.transition_covariates))
    if options.stayers:
        mixtures.append(stayers_block(request, moves_alike=not options.transition_covariates))
    if options.random_intercept:
        mixtures.append(random_intercept_block(request, emissions[0]))
    unranked = np.isin(options.ranking, list(silent))
    unranked |= options.misreport is not None  # their own levels rank them
    order = Order(emissions=emissions, ranking=options.ranking[~unranked], states=states)

    learnt = {topic: own for topic, own in centring.items() if own and topic not in CHAIN}
    blocks = Blocks(
        initial, transition, rates, emissions, masks, tuple(mixtures), order, axes, learnt
    )
    shape_of(*(variable.coords for variable in blocks.variables.values()))
    for name, value in vars(request.priors).items():
        owner = "tau" if name == "sticky" else name
        idle = owner not in blocks.variables and value != getattr(Priors, name)
        refuse({f"A prior is given for {name}, but this model has no {owner}.": idle})
    return panel, design, blocks
