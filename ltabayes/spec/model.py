"""`LTA`: a frozen description of what is to be fitted."""

import copy
import json
import math
from collections.abc import Callable
from dataclasses import InitVar, dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from ltabayes.data import stored
from ltabayes.data.conform import conform
from ltabayes.data.errors import InputError
from ltabayes.data.histories import Histories
from ltabayes.data.panel import Panel
from ltabayes.data.visits import Visits
from ltabayes.spec import describe
from ltabayes.spec.blocks.base import Block, Component, Scaling
from ltabayes.spec.blocks.chain import Design
from ltabayes.spec.options import Options
from ltabayes.spec.possible import check_possible
from ltabayes.spec.priors import as_priors
from ltabayes.spec.resolve import Blocks, resolve
from ltabayes.spec.tidy import check_combination, tidy, tidy_states
from ltabayes.spec.variables import Coords, Values, Variables


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LTA(Options):
    """A latent transition model of a panel. Printing it shows its blocks and priors.

    States are numbered from 1.

    Parameters
    ----------
    panel : Panel
    states : int, or list of int
        The number of hidden states, or one for each wave. Where those differ, each wave has its
        own measurement and moves; the model's `states` is then the largest, and `states_by_wave`
        has them all.
    priors : Priors, or a mapping of its arguments
    transitions : "constant" or "by_wave"
        One transition matrix, or one for each pair of waves.
    measurement : "invariant", "by_wave" or "by_group"
        Whether a state's answer probabilities may differ between waves or groups.
    varying_items : list of str
        The items whose measurement differs; all of them if none is named.
    initial_covariates, transition_covariates : list of str, or a formula
        Predictors of the first state and of the moves, by multinomial logits. The destination
        wave's values drive a move. A formula such as "age * sex + I(age**2)" can stand for a name.
    transition_effects : "by_origin" or "shared"
        Whether each origin state has its own effects.
    item_covariates : mapping
        Covariates, or a formula, that act on each item named, at the same wave.
    item_effects : "shared" or "by_state"
        Whether each state has its own effects on the items.
    missing_covariates : "error" or "drop"
        What to do about people who lack a covariate that matters.
    group : str
        A covariate that is fixed within people. Each group has its own `pi` and `tau`.
    forbid : list of (from, to) pairs, or "backward"
        Moves that cannot happen. "backward" forbids every move to a lower number. A state is
        its number, or its rank: "lowest" or "highest".
    absorbing : list of states
        States that nobody leaves.
    ordered : bool, or list of int
        Restrict the prior so that the states' mean levels rise with their numbers (or in the
        order listed). A number then is a rank. Naming a state by rank turns this on.
    stayers : bool
        An unknown share of people never change state.
    mixture : int
        So many unseen kinds of people each have their own `pi` and `tau`.
    random_intercept : bool
        A standard normal trait per person shifts the logit of every binary item.
    count_family : "negative_binomial" or "poisson"
        The distribution of counts within a state.
    covariance : "diagonal", "shared_diagonal", "shared_full" or "full"
        Whether continuous items are correlated within a state, and all states have one covariance.
    known : mapping from states to (item, level)
        That answer is given in that state, and in no other. It may be a code in a numeric item.
    misreport : list of (state, level) pairs
        One item has a level for each state, and these are the only wrong answers that can occur.
        With ``[]`` the states are seen without error.
    verified : "first", or a covariate
        That item is right at each person's first visit, or where the covariate is 1.
    start : list of states
        The only ones in which a person can begin.
    exact : list of states
        With visit times: absorbing states, such as death, whose entry is timed exactly.
    state_names : list of str
        Labels to show in place of the states' numbers.

    Examples
    --------
    >>> model = LTA(panel, states=3, transitions="by_wave", absorbing="highest")
    """

    _scaling: InitVar[Scaling | None] = None
    design: Design = field(init=False)
    """Each panel row's group and centred predictors."""
    blocks: Blocks = field(init=False)
    """The parts that the options resolve to."""

    def __post_init__(self, _scaling: Scaling | None) -> None:
        vars(self).update(tidy_states(self))
        vars(self).update(tidy(self))
        check_combination(self)
        panel, design, blocks = resolve(self, _scaling)
        vars(self).update(panel=panel, design=design, blocks=blocks)
        check_possible(self, blocks, self.possible)

    def __repr__(self) -> str:
        return describe.whole(self, self.blocks)

    def to_json(self) -> str:
        """All but the panel's arrays, as a fit stores it for `model_of`."""
        options = {f.name: getattr(self, f.name) for f in fields(Options) if f.name != "panel"}
        described = {
            "options": options | {"priors": vars(as_priors(self.priors))},
            "scaling": self.blocks.scaling,
            **stored.labels_of(self.panel.only(self.predictors)),
        }
        return json.dumps(described)

    def _with(self, **changes: Any) -> "LTA":
        """A copy with other people or finer blocks, which need no new checks."""
        other = copy.copy(self)
        for name in ("histories", "notes") if "panel" in changes else ():
            vars(other).pop(name, None)
        vars(other).update(changes)
        return other

    def with_options(self, **options: Any) -> "LTA":
        """The model with some options changed, but the same centring and default priors."""
        options = {"states_by_wave": ()} | options if "states" in options else options
        return replace(self, **options, _scaling=self.blocks.scaling)

    def with_panel(self, panel: Panel) -> "LTA":
        """The same model, with the same levels, centring and priors, of other people."""
        by_wave = any({"wave", "move"} & set(v.dims) for v in self.variables.values())
        known = replace(self.panel, outcomes=()).only(self.predictors)
        return self.with_options(panel=conform(panel, known, by_wave))

    def with_answers(self, panel: Panel) -> "LTA":
        """The model of a replicate: the same rows, with other answers in the same places."""
        return self._with(panel=panel)

    def take(self, rows: np.ndarray, frequency: np.ndarray | None = None) -> "LTA":
        """The model of some of its own panel's rows; `frequency` replaces theirs."""
        design = self.design.take(self.panel.entries(rows))
        return self._with(panel=self.panel.take(rows, frequency), design=design)

    def side_by_side(self, rows: np.ndarray) -> "LTA":
        """`take`, with arrays of (row, wave) as the engines need them.

        Each person's visits become waves, as many as the longest history among these rows has. A
        move's design is then its gap, whether it ends with an exact entry, and its predictors.
        """
        part = self.take(rows)
        if not isinstance(visits := part.panel, Visits):
            return part
        panel, design, entries = visits.side_by_side(), part.design, self.blocks.chain[1].entries
        entry = entries.where(panel) if entries else np.zeros(panel.answers.shape[:2])
        gaps, x = (visits.spread(own)[:, :-1] for own in (visits.gaps[:, None], design.transition))
        first, moves = design.take(visits.starts), np.dstack([gaps, entry[:, 1:], x])
        design = Design(first.group, first.initial, moves, visits.spread(design.items))
        return self._with(panel=panel, design=design)

    def possible(self, panel: Panel) -> np.ndarray:
        """The states that a panel's answers leave possible by the masks, (row, wave, state)."""
        possible = np.ones((len(panel.ids), panel.n_waves, self.states), dtype=bool)
        for mask in self.blocks.masks:
            mask.narrow(panel, possible)
        return possible

    def evidence(self) -> dict[Any, np.ndarray]:
        """Each family with the answers that it explains, (row, wave, item)."""
        panel = self.panel
        for mask in self.blocks.masks:
            panel = mask.unexplained(panel)
        return {block: block.answers(panel) for block in self.blocks.emissions}

    def one_row_each(self) -> "LTA":
        """The model with a row for each person."""
        return self.take(rows := self.panel.person_rows, np.ones_like(rows))

    def near(self, values: Values) -> "LTA":
        """The same model, with any integral in it made accurate at all these values."""
        mixtures = tuple(mixture.near(values) for mixture in self.blocks.mixtures)
        return self._with(blocks=replace(self.blocks, mixtures=mixtures)) if mixtures else self

    def coarser(self) -> list["LTA"]:
        """The model with ever finer approximations of an integral in it, if it has one."""
        own = self.blocks.mixtures
        sets = [(*own[:at], m, *own[at + 1 :]) for at in range(len(own)) for m in own[at].coarser()]
        return [self._with(blocks=replace(self.blocks, mixtures=mixtures)) for mixtures in sets]

    def unmixed(self) -> "LTA":
        """The model of a person for whom the variables hold as they stand."""
        return self._with(blocks=replace(self.blocks, mixtures=()))

    def components(self, values: Values, *blocks: Block) -> list[Component]:
        """The kinds of people for whom `blocks`, or by default any blocks, differ unseen."""
        names = {name for block in blocks or self.blocks for name in block.variables}
        found = [Component(np.ones(self.draw_axes(values)), values)]
        for mixture in self.blocks.mixtures:
            if names & set(mixture.changes):
                found = [
                    Component(weight * part.weight, part.values)
                    for weight, own in found
                    for part in mixture.components(own)
                ]
        return found

    def average(
        self, values: Values, function: Callable[[Values], np.ndarray], *blocks: Block
    ) -> np.ndarray:
        """The mean over people of a function of some blocks' values, which keeps leading axes."""
        terms = (weight.T * function(own).T for weight, own in self.components(values, *blocks))
        return sum(terms, np.zeros(())).T

    @property
    def n_components(self) -> int:
        """How many kinds of people its mixtures make."""
        return math.prod(len(mixture.scores) for mixture in self.blocks.mixtures)

    def draw_axes(self, values: Values) -> tuple[int, ...]:
        """The shape of the axes that come before each variable's own."""
        return values["pi"].shape[: -len(self.variables["pi"].dims)]

    def flaw(self, values: Values) -> str:
        """Why a maximum of the likelihood at these values would mean nothing; else empty."""
        return next(filter(None, (block.flaw(values) for block in self.blocks)), "")

    def remarks(self, topic: str) -> list[str]:
        """What the blocks have to say to the reader of a table or a variable."""
        return list(filter(None, dict.fromkeys(own.remarks().get(topic) for own in self.blocks)))

    @property
    def variables(self) -> Variables:
        """The model's unknowns, by name."""
        return self.blocks.variables

    @property
    def prior(self) -> dict[str, Any]:
        """Each variable's prior, with its numbers spread to the variable's shape."""
        return {name: variable.prior for name, variable in self.variables.items()}

    @cached_property
    def coords(self) -> Coords:
        """The labels along every dimension."""
        own = {dim: at for v in self.variables.values() for dim, at in v.coords.items()}
        return self.blocks.axes | own

    @cached_property
    def histories(self) -> Histories:
        """The panel's distinct histories: answers and design all alike."""
        hidden = (mask.unexplained(self.panel).answers for mask in self.blocks.masks)
        return self.panel.histories(*vars(self.design).values(), *hidden)

    @property
    def n_parameters(self) -> int:
        """The number of free parameters."""
        return sum(variable.n_parameters for variable in self.variables.values())

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What a user should know before trusting a fit of this model."""
        return describe.notes(self, self.blocks)


def check_model(function: str, model: object) -> None:
    """Refuse a panel, a fit or anything else where `function` takes a model."""
    if not isinstance(model, LTA):
        raise InputError(
            f"{function} takes an LTA, not a {type(model).__name__}. Make one with "
            "LTA(panel, states), or get a fit's with model_of(fit)."
        )
