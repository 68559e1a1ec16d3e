"""The bundles of arrays that the compiled kernels take. `trellis` builds them from a model."""

from typing import NamedTuple

import numpy as np

from ltabayes.exact.tilts import Tilts


class Tree(NamedTuple):
    """The prefix tree. The roots come first, and a parent comes before its children.

    Attributes
    ----------
    parent : int array (node,)
    step : int array (node,)
        Where in the table the node's transition matrix begins; for a root, its initial row.
    symbol : int array (node,)
        Which distinct one-wave set of answers the node has.
    leaf : int array (history, class)
    frequency : float array (history,)
    by_frequency : int array (history,)
        The histories, sorted by frequency.
    class_at, class_weight : arrays (class,)
        A class has the probability ``table[class_at] * class_weight``.
    """

    n_roots: int
    parent: np.ndarray
    step: np.ndarray
    symbol: np.ndarray
    leaf: np.ndarray
    frequency: np.ndarray
    by_frequency: np.ndarray
    class_at: np.ndarray
    class_weight: np.ndarray


class Answers(NamedTuple):
    """The categorical answers of each symbol.

    Attributes
    ----------
    response : int array (symbol, item)
        A row of `chance_at`. Row 0, for a missing answer, points at the constant 1.
    chance_at : int array (response, state)
    """

    response: np.ndarray
    chance_at: np.ndarray


class Measures(NamedTuple):
    """The continuous answers of each symbol.

    Attributes
    ----------
    value : float array (symbol, measure)
    slot : int array (symbol,)
    gaussian : int array (slot, measure, state)
        A row of `positions`.
    positions : int array (gaussian, 2)
        Where each mean and standard deviation lie in the table.
    """

    value: np.ndarray
    slot: np.ndarray
    gaussian: np.ndarray
    positions: np.ndarray


class Blocks(NamedTuple):
    """What fills the table and the emissions. A block that is None is not even compiled."""

    answers: Answers
    measures: Measures | None
    tilts: Tilts | None


class Work(NamedTuple):
    """The arrays that one chain computes in.

    Attributes
    ----------
    table, counts : float arrays (table,)
        Probabilities, and the number of people to whom each applied.
    chance : float array (response, state)
        The table's entries at `Answers.chance_at`.
    emission, emission_scale : float arrays (symbol, state), (symbol,)
        P(answers | state) is ``emission * exp(emission_scale)``.
    alpha, alpha_scale : float arrays (node, state), (node,)
        P(answers so far, state now) is ``alpha * exp(alpha_scale)``.
    likelihood, likelihood_scale : float arrays (history,)
        P(all answers) is ``likelihood * exp(likelihood_scale)``.
    people, symbol_people : float arrays (node, state), (symbol, state)
        How many people are in each state.
    moments : float array (gaussian, 3)
        The number of answers, and the sums of their residuals and squared residuals.
    scratch : float array (2, class * state)
    """

    table: np.ndarray
    counts: np.ndarray
    chance: np.ndarray
    emission: np.ndarray
    emission_scale: np.ndarray
    alpha: np.ndarray
    alpha_scale: np.ndarray
    likelihood: np.ndarray
    likelihood_scale: np.ndarray
    people: np.ndarray
    symbol_people: np.ndarray
    moments: np.ndarray
    scratch: np.ndarray

    @property
    def log_likelihood(self) -> np.ndarray:
        """Of one person with each history, (history,)."""
        with np.errstate(divide="ignore"):
            return np.log(self.likelihood) + self.likelihood_scale
