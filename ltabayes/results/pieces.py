"""A large panel in pieces, so that what is computed for each history fits in memory."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ltabayes.spec.model import LTA


def with_rows(model: LTA, rows: np.ndarray, frequency: np.ndarray) -> LTA:
    """The same model, with its centring and priors, of some of its own panel's rows."""
    return replace(model, panel=model.panel.take(rows, frequency), _scaling=model.design.scaling)


def pieces(model: LTA, most: int) -> Iterator[tuple[np.ndarray, LTA]]:
    """Models of at most `most` histories each, and where their histories lie among `model`'s."""
    histories, most = model.histories, max(most, 1)
    for start in range(0, len(histories), most):
        chosen = np.arange(start, min(start + most, len(histories)))
        piece = with_rows(model, histories.rows[chosen], histories.frequency[chosen])
        yield chosen[piece.histories.rows], piece
