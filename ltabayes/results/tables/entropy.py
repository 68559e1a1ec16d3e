"""How sharply people's answers tell the states apart."""

import numpy as np
import pandas as pd

from ltabayes.optimize.delta import Steps
from ltabayes.optimize.maximum import MaximumLikelihood
from ltabayes.results.tables.common import (
    Fit,
    existing,
    finish,
    index_along,
    intervals,
    is_lasting,
    n_draws,
    plausible,
    unpack,
)
from ltabayes.results.tables.decoded import distinct, pieces
from ltabayes.results.tables.path_entropy import MOST_LISTED, path_entropy
from ltabayes.results.tables.people import decoding_draws
from ltabayes.spec.model import LTA
from ltabayes.spec.variables import Values, evenly, take_draws

PATH_DRAWS = 50
"""A posterior shows only the mean of the paths' entropy, which is dear. These draws are enough."""
DEFINITIONS = {
    "mplus": 'as in Mplus, dropouts count at every wave, and "all" is for whole paths',
    "in_study": 'people count from their first answer to their last, and "all" averages the waves',
}


def entropy(fit: Fit, *, prob: float = 0.95) -> pd.DataFrame:
    """Relative entropy at each wave, and in the last row, "all", over all waves.

    It is 1 - H / log(states), where H is the mean entropy of a person's state probabilities: 1 if
    everybody's state is certain, and 0 if the answers say nothing. It is NaN for one state.
    With visit times there is only the last row, over all visits.

    Returns
    -------
    DataFrame indexed by wave
        `mplus` is as Mplus defines it: everybody who ever answered counts at every wave, and "all"
        is the entropy of whole paths. In `in_study` a person counts from their first answer to
        their last, and "all" averages the waves. `mean` and its interval are those of the first of
        these two columns, which is `mplus` for maximum likelihood and otherwise `in_study`.
    """
    model, values = unpack(fit)
    index = pd.Index([*model.coords["wave"], "all"], name="wave")
    found = entropy_draws(model, values, "entropy")
    first, second = list(DEFINITIONS)[:: 1 if isinstance(fit, MaximumLikelihood) else -1]
    table = intervals(found[first], index, prob, fit)
    table[first], table[second] = table["mean"], intervals(found[second], index, prob, fit)["mean"]
    description = f"Relative entropy, from 0 (states unknown) to 1 (certain): {DEFINITIONS[first]}."
    notes = [f"In the column {second}, {DEFINITIONS[second]}."]
    if model.states > 1 and np.isnan(table["mplus"].iloc[-1]):
        notes.append(f"In a mixture, over {MOST_LISTED:,} paths are too many to list.")
    return finish(table, fit, description, notes)


def entropy_draws(
    model: LTA, values: Values, task: str = "", paths: bool = True
) -> dict[str, np.ndarray]:
    """Relative entropy by each definition, (draw, each wave and then all).

    Without `paths`, that of whole paths is NaN.
    """
    values, present = decoding_draws(model, values), _present(model)
    panel = (own := distinct(model)).panel
    everybody = panel.over_time(np.maximum, present)[panel.owner, None]
    weights = np.stack(np.broadcast_arrays(everybody, present))
    draws, people = n_draws(values), weights.sum(axis=1)
    total = np.zeros((draws, *people.shape))
    for piece, decoder in pieces(own, task):
        doubt = (piece(_entropy(some), True) for some in decoder.margins(values))
        total += np.vstack([np.einsum("jhw,dhw->djw", weights[:, piece.entries], u) for u in doubt])
    most = people * np.log(model.exists.sum(axis=1))
    total, most = (np.append(a, a.sum(axis=-1, keepdims=True), -1) for a in (total, most))
    if not isinstance(values, Steps):
        values = take_draws(values, evenly(min(PATH_DRAWS, draws), draws))
    total[:, 0, -1] = np.resize(path_entropy(model, values), draws) if paths else np.nan
    relative = 1 - total / np.where(most > 0, most, np.nan)
    relative = relative if panel.waves else relative[..., -1:]
    return dict(zip(DEFINITIONS, relative.swapaxes(0, 1), strict=True))


def _entropy(probabilities: np.ndarray) -> np.ndarray:
    """Along the last axis. SciPy's `entr` takes three times as long."""
    return -np.einsum("...k,...k", probabilities, np.log(probabilities + np.finfo(float).tiny))


def average_probabilities(fit: Fit, *, prob: float = 0.95) -> pd.DataFrame:
    """The mean probability of each state, among the person-waves that `classify` assigns to each.

    Returns
    -------
    DataFrame indexed by ([wave], assigned, state)
        `person_waves` counts those assigned; the rest is NaN where there are none. A person
        counts from their first answer to their last.
    """
    model, values = unpack(fit)
    values, states = decoding_draws(model, values), model.states
    slots = 1 if is_lasting(model) else model.panel.n_waves
    total, assigned = np.zeros((n_draws(values), slots, states, states)), np.zeros((slots, states))
    present = _present(model)
    for piece, decoder in pieces(distinct(model), "classifying"):
        likeliest = np.eye(states)[piece(decoder.average(plausible(values)).sum(axis=2)).argmax(2)]
        members = (likeliest * present[piece.entries, :, None]).reshape(-1, slots, states)
        assigned += members.sum(axis=0)
        some = (piece(own, True).reshape(-1, *members.shape) for own in decoder.margins(values))
        total += np.vstack([members.transpose(1, 2, 0) @ own.swapaxes(1, 2) for own in some])
    dims = ["wave"] * (slots > 1) + ["assigned", "state"]
    index = index_along(model, dims, {"assigned": model.coords["state"]})
    with np.errstate(invalid="ignore"):
        table = intervals(total / assigned[..., None], index, prob, fit)
    table["person_waves"] = assigned.repeat(states).astype(np.int64)
    table = existing(model, table[model.exists[:slots].repeat(states)])
    return finish(table, fit, "The mean probability of each state, by the state assigned.")


def _present(model: LTA) -> np.ndarray:
    """The people with each history who are in the study, (history, wave)."""
    panel = distinct(model).panel
    return panel.in_study * model.histories.weight[panel.owner, None]
