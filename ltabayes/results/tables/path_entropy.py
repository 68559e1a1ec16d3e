"""How uncertain whole paths are. Given the answers, the states are again a Markov chain."""

from collections.abc import Iterator

import numpy as np
from scipy.special import entr

from ltabayes.exact.decoding import Decoder
from ltabayes.exact.lanes import LANES
from ltabayes.exact.likelihood import Frame, pieces_of
from ltabayes.exact.passes import Scratch
from ltabayes.results.tables.common import n_draws
from ltabayes.results.tables.population import MOST_DISTINCT, stand_ins
from ltabayes.spec.model import LTA
from ltabayes.spec.variables import Values, mean_draw, take_draws

MOST_LISTED = 5_000
"""A mixture of chains is no chain, so its paths are listed. Past this many, they are not."""


def path_entropy(model: LTA, draws: Values) -> np.ndarray:
    """The sum over people who answered of the entropy of their path, (draw,); NaN if too dear.

    As in `sample_mean`, all of a large sample count at the mean draw, and an evenly spaced few give
    each draw's departure from that.
    """
    if (
        model.n_components > 1
        and model.states ** min(int(model.panel.lengths.max()), 64) > MOST_LISTED
    ):
        return np.full(n_draws(draws), np.nan)
    rows = model.histories.rows
    people = model.histories.weight * (model.panel.respondents[rows] > 0)
    if len(rows) <= MOST_DISTINCT:
        return _total(model, draws, rows, people)
    (few, share), centre = stand_ins(people, MOST_DISTINCT), take_draws(mean_draw(draws), None)
    departure = _total(model, draws, rows[few], share) - _total(model, centre, rows[few], share)
    return _total(model, centre, rows, people) + departure


def _total(model: LTA, draws: Values, rows: np.ndarray, people: np.ndarray) -> np.ndarray:
    frame, scratch, total = Frame(model), Scratch(), np.zeros(n_draws(draws))
    for part in pieces_of(model, rows, whole=0):
        total += [
            _entropy(*own) @ people[part] for own in Paths(frame, rows[part], scratch).chains(draws)
        ]
    return total


class Paths(Decoder):
    """Some people's whole paths, given their answers."""

    def filled(self, draws: Values) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Each draw's table of moves, emissions (row, wave, component, state) and weights."""
        piece, frame = self._piece, self._frame
        tables = self._batch(piece.fill(), piece.probability, piece.log_emission)
        theta, components = frame.layout.pack(draws), frame.model.components(draws)
        weights = np.transpose([np.broadcast_to(own.weight, len(theta)) for own in components])
        for start in range(0, len(theta), LANES):
            some = slice(start, start + LANES)
            for table, emission, own in zip(*tables(theta[some]), weights[some], strict=True):
                yield table.reshape(-1, piece.states), emission.reshape(self._shape), own

    def chains(self, draws: Values) -> Iterator[tuple[np.ndarray, list[np.ndarray]]]:
        """`_given_answers` at each draw."""
        for table, emission, weights in self.filled(draws):
            yield _given_answers(table, self._piece.trellis.rows, emission, weights)


def _given_answers(
    table: np.ndarray, rows: np.ndarray, emission: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray]]:
    """P(component, first state), and each move's matrices (row, component, state, state).

    `table` and `rows` are as in `likeliest_paths`. `emission` is (row, wave, component, state).
    """
    ahead, moves, tiny = emission[:, -1], list[np.ndarray](), np.finfo(float).tiny
    for wave in range(rows.shape[1] - 1, 0, -1):
        move = table[rows[:, wave, :, None] + np.arange(table.shape[1])] * ahead[:, :, None]
        onward = np.einsum("rcab->rca", move)
        moves.insert(0, move / (onward[..., None] + tiny))
        ahead = emission[:, wave - 1] * onward
        ahead /= ahead.sum(axis=(1, 2), keepdims=True) + tiny
    first = weights[:, None] * table[rows[:, 0]] * ahead
    return first / (first.sum(axis=(1, 2), keepdims=True) + tiny), moves


def _entropy(first: np.ndarray, moves: list[np.ndarray]) -> np.ndarray:
    rows, components, states = first.shape
    if components > 1:
        for move in moves:
            first = first.reshape(rows, components, -1, states, 1) * move[:, :, None]
        return entr(first.sum(axis=1)).reshape(rows, -1).sum(axis=1)
    total = entr(first).sum(axis=(1, 2))
    for move in moves:  # the chain rule
        total += np.einsum("rca,rcab->r", first, entr(move))
        first = np.einsum("rca,rcab->rcb", first, move)
    return total
