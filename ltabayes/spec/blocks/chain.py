"""The hidden chain: where people start, and how they move."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ltabayes.data.panel import Panel
from ltabayes.data.values import listed
from ltabayes.spec.arguments import refuse
from ltabayes.spec.blocks.base import Block, Request
from ltabayes.spec.priors import Dirichlet, prior_numbers
from ltabayes.spec.variables import Coords, Simplexes, Values, Variable, shape_of


@dataclass(frozen=True, eq=False)
class Design:
    """What a model knows about each panel row besides its answers.

    Attributes
    ----------
    group : int array (row,)
        All 0 in a model with no groups.
    initial, transition : float arrays (row, column) and (row, move, column)
        The centred predictors of the first state and of each move.
    items : float array (row, wave, column)
        Those of the items, one item after another.

    With `Visits`, a row is a visit, and its one move is the gap that follows it.
    """

    group: np.ndarray
    initial: np.ndarray
    transition: np.ndarray
    items: np.ndarray

    def take(self, rows: np.ndarray) -> "Design":
        """The design of the given rows."""
        return Design(*(array[rows] for array in vars(self).values()))


@dataclass(frozen=True, eq=False, kw_only=True)
class Initial(Block):
    """The first state is drawn from `pi` ([component], [group], state), as `phrase` says."""

    pi: Variable
    phrase: str

    def probabilities(self, values: Values, design: Design) -> np.ndarray:
        """P(first state) for each row of `design`, (..., row, state)."""
        return self.pi.expand(values, "group", "state")[..., design.group, :]

    def describe(self) -> dict[str, str]:
        return {"initial state": self.phrase}

    def start(self, rng: np.random.Generator) -> Values:
        return {"pi": _rows(self.pi, rng.gamma(5, size=_drawn_apart(self.pi)))}

    def features(self, values: Values) -> Values:
        return {} if "component" in self.pi.dims else {"pi": np.sqrt(values["pi"]) / 2}


@dataclass(frozen=True, eq=False, kw_only=True)
class Transition(Block):
    """Each later state is drawn from a row of `tau`.

    Its axes are ([component], [group], [move], from_state, to_state).
    """

    tau: Variable
    allowed: np.ndarray
    n_moves: int
    phrase: str

    @property
    def by_wave(self) -> bool:
        """Whether each move has a matrix of its own."""
        return "move" in self.tau.dims

    @property
    def lasting(self) -> bool:
        """Whether a state is the same one at the next wave, so that people can stay in it."""
        return not self.tau.absent.any()

    def probabilities(self, values: Values, design: Design, move: int) -> np.ndarray:
        """P(next state | state), (..., row, from_state, to_state). Move 0 leaves the first wave."""
        tau = self.tau.expand(values, "group", "move", "from_state", "to_state")
        return tau[..., move * self.by_wave, :, :][..., design.group, :, :]

    def describe(self) -> dict[str, str]:
        return describe_moves(self.phrase, self.allowed, self.tau.coords["to_state"])

    def remarks(self) -> dict[str, str]:
        lasting = {"forecast": "The last move's probabilities are taken to last."}
        return lasting if self.by_wave else {}

    def unidentified(self, panel: Panel) -> str:
        silent = ~panel.answered.any(axis=0)
        if self.by_wave and len(self.allowed) > 1 and silent.any():
            return (
                f"nobody answered at wave {panel.waves[silent.argmax()]}, which has its own moves"
            )
        return ""

    def ties(self, by: str) -> bool:
        return by == "wave" and self.n_moves > 1 and not self.by_wave

    def start(self, rng: np.random.Generator) -> Values:
        states, shape = len(self.allowed), _drawn_apart(self.tau)
        moves, staying = rng.gamma(2, size=shape), rng.uniform(0, 6, (*shape[:-2], 1, 1))
        return {"tau": _rows(self.tau, moves + staying * states * np.eye(states))}

    def features(self, values: Values) -> Values:
        staying = values["tau"].diagonal(axis1=-2, axis2=-1)
        return {} if "component" in self.tau.dims else {"tau": np.sqrt(staying) / 2}


def describe_moves(phrase: str, allowed: np.ndarray, states: list[Any]) -> dict[str, str]:
    """The headings of a block that moves people."""
    moves = ", ".join(f"{states[a]} to {states[b]}" for a, b in np.argwhere(~allowed))
    return {"transitions": phrase} | ({"forbidden": moves} if moves else {})


def _drawn_apart(variable: Variable) -> list[int]:
    """The shape of a start, which is alike in all groups and moves."""
    return [1 if dim in ("group", "move") else len(own) for dim, own in variable.coords.items()]


def _rows(variable: Variable, weights: np.ndarray) -> np.ndarray:
    weights = weights * variable.constant
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def _simplexes(name: str, coords: Coords, concentration: np.ndarray, absent: Any) -> Variable:
    """Probabilities of the states. A row that is `absent` as a whole leads to the first."""
    states, absent = concentration.shape[-1], np.broadcast_to(absent, concentration.shape)
    placeholder = absent.all(axis=-1, keepdims=True) & (np.arange(states) == 0)
    possible = (concentration := np.where(absent, placeholder, concentration)) > 0
    certain = ~possible | (possible.sum(axis=-1, keepdims=True) == 1)
    support = Simplexes((slice(0, states),))
    return Variable(name, coords, support, Dirichlet(concentration), certain, absent=absent)


def initial_block(request: Request) -> Initial:
    """Each group has its own probabilities."""
    coords = request.along("component", "group", "state")
    concentration = prior_numbers("pi", request.priors.pi, shape_of(coords))
    options, labels, phrase = request.options, coords["state"], "estimated"
    if first := sorted(set(map(options.position, listed(options.start)))):
        concentration *= np.isin(range(options.states), first)
        phrase = " or ".join(str(labels[state]) for state in first)
        refuse({f"The first wave has no state {phrase}.": not options.exists[0, first].all()})
    pi = _simplexes("pi", coords, concentration, ~options.exists[0])
    return Initial(pi=pi, phrase=phrase + by_group(request))


def transition_block(request: Request) -> Transition:
    """Each group has its own matrix, or one for each move."""
    options, priors, allowed = request.options, request.priors, request.options.allowed
    move = ["move"] * (options.transitions == "by_wave")
    coords = request.along("component", "group", *move, "from_state", "to_state")
    concentration = prior_numbers("tau", priors.tau, shape_of(coords))
    sticky = prior_numbers("sticky", priors.sticky, (options.states,), positive=False)
    refuse(
        {
            f"sticky cannot be negative, and is {priors.sticky!r}.": (sticky < 0).any(),
            "Every move from some state is forbidden, staying included.": not allowed.any(1).all(),
        }
    )
    exists = options.exists if move else options.exists[:2]
    absent = ~(exists[:-1, :, None] & exists[1:, None])[slice(None) if move else 0]
    return Transition(
        tau=_simplexes("tau", coords, (concentration + np.diag(sticky)) * allowed, absent),
        allowed=allowed,
        n_moves=request.panel.n_waves - 1,
        phrase=options.transitions.replace("_", " ") + by_group(request),
    )


def check_staying(allowed: np.ndarray, option: str) -> None:
    """Refuse forbidden moves that leave no room for an `option` that is set against staying."""
    refuse(
        {
            f"With one state there is nothing for {option} to explain.": len(allowed) == 1,
            f"No state has a choice of moves, so {option} have nothing to explain.": (
                (allowed.sum(axis=1) == 1).all()
            ),
            f"Staying cannot be forbidden in a model with {option}, as they are defined against "
            "staying.": not allowed.diagonal().all(),
        }
    )


def by_group(request: Request) -> str:
    """The end of a phrase about the chain."""
    return f", by {request.options.group}" if request.options.group else ""
