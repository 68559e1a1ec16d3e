"""The likelihood of given parameters, person by person or history by history."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ltabayes.exact.arrays import Work
from ltabayes.exact.forward import evaluate
from ltabayes.exact.trellis import Trellis, build_trellis
from ltabayes.spec.model import LTA, check_model
from ltabayes.spec.values import check_values
from ltabayes.spec.variables import Values


def log_likelihood(model: LTA, **variables: Any) -> np.ndarray:
    """Each person's log-likelihood, with the trajectories summed out.

    Parameters
    ----------
    model : LTA
    **variables : arrays
        A value for each of the model's variables, with any leading axes of draws.

    Returns
    -------
    float array (..., person)
        In panel order. A row of frequency 3 gives three people.
    """
    check_model("log_likelihood", model)
    values = check_values(model, variables, leading=None)
    by_history = history_log_likelihood(build_trellis(model), values)
    return by_history[..., model.histories.of_row[model.panel.person_rows]]


def filtered(trellis: Trellis, values: Values) -> Iterator[Work]:
    """Run the forward pass at each draw in turn. The same `Work` is refilled every time."""
    work = trellis.new_work()
    for theta in np.ascontiguousarray(trellis.layout.pack(values)).reshape(-1, trellis.layout.size):
        evaluate(trellis.tree, trellis.blocks, work, theta)
        yield work


def _draw_axes(trellis: Trellis, values: Values) -> tuple[int, ...]:
    return values["pi"].shape[: -trellis.layout.index["pi"].ndim]


def history_log_likelihood(trellis: Trellis, values: Values) -> np.ndarray:
    """The log-likelihood of one person with each history, (..., history)."""
    result = np.empty((*_draw_axes(trellis, values), len(trellis.tree.leaf)))
    for row, work in zip(
        result.reshape(-1, result.shape[-1]), filtered(trellis, values), strict=True
    ):
        row[:] = work.log_likelihood
    return result


def total_log_likelihood(trellis: Trellis, values: Values) -> np.ndarray:
    """The whole panel's log-likelihood at each draw, (...)."""
    totals = [work.log_likelihood @ trellis.tree.frequency for work in filtered(trellis, values)]
    return np.reshape(totals, _draw_axes(trellis, values))
