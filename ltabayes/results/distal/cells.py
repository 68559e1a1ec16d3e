"""Each person's probability of each cell, and how well those tell the cells apart."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ltabayes.exact.likelihood import Frame, pieces_of
from ltabayes.exact.passes import Scratch
from ltabayes.results.distal.question import Question
from ltabayes.results.tables.path_entropy import Paths
from ltabayes.spec.variables import Values

NOBODY = 1e-3
"""A cell of fewer expected people, such as a forbidden move, is left out of the equations."""
FEWEST_EFFECTIVE = 20
"""A mean that is worth fewer people of known state gets no number: its interval would not cover."""
MOST_LEAK = 0.25
"""Small cells are left out as long as that moves no other mean by so many standard errors, were
their own outcomes a whole sd from the average."""


class _Cells(Paths):
    def probabilities(self, draws: Values, waves: slice) -> Iterator[np.ndarray]:
        """P(cell | all answers), (row, cell), at one draw after another."""
        if waves.stop == waves.start + 1:
            for some in self.states(draws):
                yield from np.einsum("drcs->drs", some[:, :, waves.start])
            return
        for now, moves in self.chains(draws):
            for move in moves[: waves.start]:
                now = np.einsum("rca,rcab->rcb", now, move)
            yield np.einsum("rca,rcab->rab", now, moves[waves.start]).reshape(len(now), -1)

    def likelihoods(self, draws: Values, waves: slice) -> np.ndarray:
        """P(the answers at those waves | cell) but for a factor, (row, cell), at the first draw."""
        _, emission, weights = next(self.filled(draws))
        found = weights[:, None] * emission[:, waves.start]
        for wave in range(waves.start + 1, waves.stop):
            found = found[..., None] * emission[:, wave, :, None]
        return found.sum(axis=1).reshape(len(found), -1)


class Membership:
    """Where the people of a question probably are. Those with one history are decoded once.

    Attributes
    ----------
    history : int array (row,)
    weight, squares : float arrays (history,)
        The share of the population that each stands for, and the sum of its people's squared ones.
    people : float array (all cells,)
        The expected number in each.
    occurs : bool array (all cells,)
        The other arrays have only these cells. One that is all but empty has a mean that the data
        cannot pin down, and solving for it would make the others' as vague.
    given_all, given_own : float arrays (history, cell)
        P(cell | all answers and covariates), and P(cell | the answers at its own waves), at the
        `centre`: one draw that stands for the estimate.
    assignment : float array (history, cell)
        The method's way to share each person among the cells. Rows sum to 1.
    """

    def __init__(self, question: Question, centre: Values) -> None:
        self._model, self._waves, panel = question.model, question.waves, question.panel
        histories = self._model.histories
        self._lone: _Cells | None = None
        is_used = np.bincount(of_row := histories.of_row[question.rows], None, len(histories)) > 0
        self._rows, self.history = histories.rows[is_used], (is_used.cumsum() - 1)[of_row]
        self.weight = np.bincount(self.history, question.share)
        found = [
            (next(own.probabilities(centre, self._waves)), own.likelihoods(centre, self._waves))
            for _, own in self._decoders()
        ]
        self._given, self._likelihoods = map(np.vstack, zip(*found, strict=True))
        self._method = question.method
        self.squares = np.bincount(self.history, question.share * question.weight)
        self.people = np.bincount(self.history, panel.frequency) @ self._given

        empty, small = (self.people <= NOBODY).sum(), (self.people < FEWEST_EFFECTIVE).sum()
        choices = range(empty + 1, small + 1) if small < len(self.people) else ()
        self._leave_out(empty + bisect_left(choices, True, key=self._leaks))

    def _leave_out(self, smallest: int) -> None:
        """Keep all but so many of the cells."""
        self.occurs = self.people.argsort().argsort() >= smallest
        self.given_all = self._given[:, self.occurs]
        prior = self.weight @ self.given_all
        self.given_own = _normalised(self._likelihoods[:, self.occurs] * prior)
        self.assignment = self.given_own
        if self._method == "bch_modal":
            self.assignment = np.eye(len(prior))[self.given_own.argmax(axis=1)]
        elif self._method == "two_step":
            self.assignment = _normalised(self.given_all)

    def _leaks(self, smallest: int) -> bool:
        """Whether the people of so many cells, if left out, would bias a mean that has a number."""
        self._leave_out(smallest)
        table = self.assignment.T * self.weight @ self.given_all
        weights = self.assignment @ _inverse(table).T
        leak = abs(weights.T * self.weight @ self._given[:, ~self.occurs]).sum(axis=1)
        is_biased = leak > MOST_LEAK * np.sqrt(self.squares @ weights**2)
        return bool(is_biased[self.people[self.occurs] >= FEWEST_EFFECTIVE].any())

    def _decoders(self) -> Iterator[tuple[np.ndarray, _Cells]]:
        """Each lasts until the next is made, so only a lone one is kept."""
        frame, scratch = Frame(self._model), Scratch()
        for part in pieces_of(self._model, self._rows, whole=0):
            decoder = self._lone or _Cells(frame, self._rows[part], scratch)
            self._lone = decoder if len(part) == len(self._rows) else None
            yield part, decoder

    def totals(
        self, draws: Values, of: Callable[[np.ndarray], Callable[[np.ndarray], np.ndarray]]
    ) -> np.ndarray:
        """A sum over all histories at each draw, (draw, ...).

        `of` takes some consecutive histories, and gives their sum as a function of `given_all`.
        """
        total = np.zeros(())
        for part, decoder in self._decoders():
            own, found = of(part), decoder.probabilities(draws, self._waves)
            total = total + np.array([own(p[:, self.occurs]) for p in found])
        return total


def _normalised(weights: np.ndarray) -> np.ndarray:
    weights = weights + 1e-100  # for somebody who is surely in a cell that is left out
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


@dataclass(frozen=True, eq=False)
class Unmixing:
    """The linear map from people's values to the cells' means, at each draw.

    Let h be a person's `assignment` to the cells, and p their probabilities. If a value is
    independent of h within cells, its means m solve E[h value] = E[h pᵀ] m. That is the correction
    of Bolck, Croon and Hagenaars (2004), as Vermunt (2010) states it.

    Attributes
    ----------
    weights : float array (history, cell)
        E[h pᵀ]⁻¹ h. The mean over people of these times a value is each cell's mean.
    shares : float array (draw, cell)
    change : float array (draw, cell, cell)
        Turns the means at the centre into those at a draw.
    is_identified : bool array (cell,)
    """

    weights: np.ndarray
    shares: np.ndarray
    change: np.ndarray
    is_identified: np.ndarray


def unmix(members: Membership, draws: Values) -> Unmixing:
    """The map at the centre of `members`, and how each of the `draws` changes it."""
    assignment = members.assignment
    weighted = assignment * members.weight[:, None]
    table = weighted.T @ members.given_all
    tables = members.totals(draws, lambda part: weighted[part].T.copy().dot)
    inverse = _inverse(table)
    is_identified = abs(np.diagonal(inverse @ table) - 1) < 1e-6
    return Unmixing(assignment @ inverse.T, tables.sum(1), _inverse(tables) @ table, is_identified)


def _inverse(table: np.ndarray) -> np.ndarray:
    """Scaled first, so that a small cell is not taken for one that is like the others."""
    assigned, shares = (table.sum(axis, keepdims=True) + 1e-100 for axis in (-1, -2))
    scale = np.sqrt(assigned * shares)
    return np.linalg.pinv(table / scale, rcond=1e-9) / scale.mT
