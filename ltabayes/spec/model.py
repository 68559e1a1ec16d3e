"""`LTA`: a frozen description of what is to be fitted."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, InitVar, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ltabayes.data.errors import InputError
from ltabayes.data.histories import Histories, distinct_histories
from ltabayes.data.panel import Panel
from ltabayes.spec.covariates import Design, Scaling, build_design, prepare_panel
from ltabayes.spec.describe import describe, notes
from ltabayes.spec.moves import allowed_moves
from ltabayes.spec.new_people import conform
from ltabayes.spec.options import check_combination, check_size, tidy_options
from ltabayes.spec.priors import Priors, resolve_priors
from ltabayes.spec.variables import Variable, coordinates, count_parameters, declare_variables


@dataclass(frozen=True, eq=False, repr=False)
class LTA:
    """A latent transition model of a panel. Printing it shows its blocks and priors.

    States are numbered from 1.

    Parameters
    ----------
    panel : Panel
    states : int
        The number of hidden states.
    priors : Priors, or a mapping of its arguments
    transitions : "constant" or "by_wave"
        One transition matrix, or one for each pair of waves.
    measurement : "invariant", "by_wave" or "by_group"
        Whether a state's answer probabilities may differ between waves or groups.
    varying_items : list of str
        The items whose measurement differs; all of them if none is named.
    initial_covariates, transition_covariates : list of str
        Covariates that tilt the first state and the moves. The destination wave's values drive
        a move.
    transition_effects : "by_origin" or "shared"
        Whether each origin state has its own effects.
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
    random_intercept : bool
        A standard normal trait per person shifts the logit of every binary item.
    state_names : list of str
        Labels to show in place of the states' numbers.

    Examples
    --------
    >>> model = LTA(panel, states=3, transitions="by_wave", absorbing="highest")
    """

    panel: Panel
    states: int
    _: KW_ONLY
    priors: Priors | Mapping[str, Any] | None = None
    transitions: Literal["constant", "by_wave"] = "constant"
    measurement: Literal["invariant", "by_wave", "by_group"] = "invariant"
    varying_items: Sequence[str] = ()
    initial_covariates: Sequence[str] = ()
    transition_covariates: Sequence[str] = ()
    transition_effects: Literal["by_origin", "shared"] = "by_origin"
    missing_covariates: Literal["error", "drop"] = "error"
    group: str | None = None
    forbid: Sequence[Sequence[int | str]] | Literal["backward"] = ()
    absorbing: Sequence[int | str] | int | str = ()
    ordered: bool | Sequence[int] = False
    stayers: bool = False
    random_intercept: bool = False
    state_names: Sequence[str] = ()
    # The centres and scales of an earlier model, which replicates and new people keep.
    _scaling: InitVar[Scaling | None] = None

    design: Design = field(init=False)
    """Each panel row's group and centred covariates."""
    prior: Mapping[str, Any] = field(init=False)
    """Each variable's prior, with its numbers spread to the variable's shape."""

    def __post_init__(self, _scaling: Scaling | None) -> None:
        def settle(**values: object) -> None:
            for name, value in values.items():
                object.__setattr__(self, name, value)

        settle(**tidy_options(self))
        check_combination(self)
        settle(panel=prepare_panel(self, keep_levels=_scaling is not None))
        settle(design=build_design(self, _scaling))
        check_size(self)
        settle(prior=resolve_priors(self))

    def __repr__(self) -> str:
        return describe(self)

    def with_panel(self, panel: Panel) -> "LTA":
        """The same model, with the same levels, centring and priors, of other people."""
        return replace(self, panel=conform(panel, self), _scaling=self.design.scaling)

    @cached_property
    def allowed(self) -> np.ndarray:
        """Which moves can happen, as booleans (from_state, to_state)."""
        return allowed_moves(self)

    @property
    def ranking(self) -> np.ndarray:
        """The states' positions from lowest to highest if the prior orders them, else empty."""
        if isinstance(self.ordered, bool):
            return np.arange(self.states if self.ordered else 0)
        return np.array(self.ordered) - 1

    @cached_property
    def coords(self) -> dict[str, list[Any]]:
        """The labels along every dimension."""
        return coordinates(self)

    @cached_property
    def variables(self) -> dict[str, Variable]:
        """The model's unknowns, by name."""
        return declare_variables(self)

    @cached_property
    def histories(self) -> Histories:
        """The panel's distinct histories: answers, group and covariates all alike."""
        panel, design = self.panel, self.design
        columns = panel.answers, panel.measures, design.group, design.initial, design.transition
        return distinct_histories(panel.frequency, *columns)

    @property
    def n_parameters(self) -> int:
        """The number of free parameters."""
        return count_parameters(self)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What a user should know before trusting a fit of this model."""
        return notes(self)


def check_model(function: str, model: object) -> None:
    """Refuse a panel, a fit or anything else where `function` takes a model."""
    if not isinstance(model, LTA):
        raise InputError(
            f"{function} takes an LTA, not a {type(model).__name__}. Make one with "
            "LTA(panel, states), or get a fit's with model_of(fit)."
        )
