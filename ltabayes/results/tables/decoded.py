"""What decoders find, laid out as a panel's own arrays are."""

from collections.abc import Iterator

import numpy as np

from ltabayes.data.panel import Panel
from ltabayes.exact.decoding import Decoder, decoders
from ltabayes.exact.likelihood import pieces_of
from ltabayes.progress import watched
from ltabayes.spec.model import LTA
from ltabayes.spec.variables import Values


class Piece:
    """Some of a panel's rows, whose `entries` are places along the first axis of its arrays."""

    def __init__(self, panel: Panel, rows: np.ndarray) -> None:
        self.rows, self.entries, lengths = rows, panel.entries(rows), panel.lengths[rows]
        self._real = None if panel.waves else np.arange(lengths.max()) < lengths[:, None]

    def __call__(self, found: np.ndarray, draws: bool = False) -> np.ndarray:
        """A decoder's ([draw], row, wave, ...) as ([draw], entry, wave, ...).

        A decoder sets visits side by side, where a panel lists them.
        """
        if self._real is None:
            return found
        return found[:, self._real][:, :, None] if draws else found[self._real][:, None]


def pieces(model: LTA, task: str = "") -> Iterator[tuple[Piece, Decoder]]:
    """All of a model's rows, a few at a time, with their decoder. A slow `task` shows a bar."""
    everybody = np.arange(len(model.panel.ids))
    total = len(pieces_of(model, everybody, whole=0))
    for rows, decoder in watched(decoders(model, everybody), total, task):
        yield Piece(model.panel, rows), decoder


def distinct(model: LTA) -> LTA:
    """The model with a row for each history."""
    return model.take(model.histories.rows, model.histories.frequency)


def state_probabilities(model: LTA, draws: Values) -> np.ndarray:
    """P(state | answers) for every row, averaged over some draws: (entry, wave, state)."""
    own = distinct(model)
    return row_by_row(own, draws)[own.panel.entries(model.histories.of_row)]


def row_by_row(model: LTA, draws: Values) -> np.ndarray:
    """The same without looking for rows that are alike, which for one draw is quicker."""
    found = np.empty((*model.panel.answers.shape[:2], model.states))
    for piece, decoder in pieces(model):
        found[piece.entries] = piece(decoder.average(draws).sum(axis=2))
    return found
