"""The commonest sequences of states."""

from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd

from ltabayes.results.tables.common import (
    Fit,
    finish,
    intervals,
    needs_waves,
    unpack,
)
from ltabayes.results.tables.population import Population, affordable, population_of, sample_mean
from ltabayes.spec.arguments import whole_number
from ltabayes.spec.blocks.chain import Design
from ltabayes.spec.model import LTA
from ltabayes.spec.variables import Values, mean_draw

BEAM = 1_000
"""How many beginnings of paths the search keeps from one wave to the next."""


def common_paths(fit: Fit, top: int = 10, *, prob: float = 0.95) -> pd.DataFrame:
    """The `top` commonest paths through the states, by a label such as "1 > 1 > 2".

    Returns
    -------
    DataFrame
        The share of all people who follow each path from the first wave to the last, and the
        expected number of `people`. Counting the paths that `classify` gives would overstate the
        common ones.
    """
    model, values = unpack(fit)
    needs_waves(model, "A table of paths", "classify has each person's own.")
    top, sample = whole_number("top", top, most=BEAM // 2), population_of(model)
    # The search is rough about draws and people, so it proposes more paths than are wanted.
    paths = _candidates(model, mean_draw(values), sample.sketch())[: 2 * top + 5]
    steps, size = partial(_followed, model, paths), model.states**2 + len(paths)
    values = affordable(values, len(sample.people) * model.panel.n_waves * size)
    of_one_chain = partial(sample_mean, steps, sample=sample, groups=1, size=size)
    shares = model.average(values, of_one_chain, *model.blocks.chain)[:, 0, 0]
    best = np.argsort(-shares.mean(axis=0), kind="stable")[:top]
    labels = [" > ".join(str(model.coords["state"][state]) for state in p) for p in paths[best]]
    table = intervals(shares[:, best], pd.Index(labels, name="path"), prob, fit)
    table["people"] = table["mean"] * model.panel.respondents.sum()
    return finish(table, fit, "The share of people who follow each of the commonest paths.")


def _candidates(model: LTA, values: Values, sample: Population) -> np.ndarray:
    """A beam search for the possible paths with the largest shares, best first: (path, wave)."""
    states, (initial, *transition) = model.states, model.blocks.chain
    components = model.components(values, *model.blocks.chain)
    first = [weight * initial.probabilities(own, sample.design).T for weight, own in components]
    people = np.hstack([own * sample.people for own in first])  # (path, component · pattern)
    last, steps = np.arange(states), [np.arange(states)]
    for move in range(model.panel.n_waves - 1):
        tau = np.vstack(
            [transition[0].probabilities(c.values, sample.design, move) for c in components]
        )
        people = (people[:, None] * tau.transpose(1, 2, 0)[last]).reshape(len(last) * states, -1)
        weight = people.sum(axis=1)
        kept = np.argsort(-weight, kind="stable")[: min(BEAM, np.count_nonzero(weight))]
        people, last = people[kept] / weight.max(), kept % states
        steps.append(kept)
    position, columns = np.argsort(-people.sum(axis=1), kind="stable"), []
    for kept in reversed(steps):
        position, state = np.divmod(kept[position], states)
        columns.append(state)
    return np.column_stack(columns[::-1])


def _followed(model: LTA, paths: np.ndarray, values: Values, design: Design) -> list[np.ndarray]:
    """The probability of each path, (draw, pattern, path), as the only step."""
    initial, *transition = model.blocks.chain
    followed = initial.probabilities(values, design)[..., paths[:, 0]]
    for move, (origin, destination) in enumerate(pairwise(paths.T)):
        followed *= transition[0].probabilities(values, design, move)[..., origin, destination]
    return [followed]
