"""The commonest sequences of states."""

from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from ltabayes.results.population import (
    Population,
    affordable,
    chunks,
    over_sample,
    stayer_share,
    take_draws,
    whole_sample,
)
from ltabayes.results.tables import finish, intervals, posterior_mean, unpack
from ltabayes.spec.model import LTA
from ltabayes.spec.options import whole_number
from ltabayes.spec.probabilities import initial_probabilities, transition_probabilities
from ltabayes.spec.variables import Values

BEAM = 1_000
"""How many beginnings of paths the search keeps from one wave to the next."""


def common_paths(fit: xr.DataTree, top: int = 10, *, prob: float = 0.95) -> pd.DataFrame:
    """The `top` commonest paths through the states, by a label such as "1 > 1 > 2".

    Returns
    -------
    DataFrame
        The share of all people, stayers included, who follow each path from the first wave to
        the last, and the expected number of `people`. Counting the paths that `classify` gives
        would overstate the common ones.
    """
    model, values = unpack(fit)
    top, sample = whole_number("top", top, most=BEAM // 2), whole_sample(model)
    # The search is rough about draws and people, so it proposes more paths than are wanted.
    paths = _candidates(model, posterior_mean(values), sample.sketch())[: 2 * top + 5]
    cost = len(sample.people) * model.panel.n_waves * (model.states**2 + len(paths))
    shares = over_sample(partial(_shares, model, paths), affordable(values, cost), sample)
    best = np.argsort(-shares.mean(axis=0), kind="stable")[:top]
    labels = [" > ".join(str(model.coords["state"][state]) for state in p) for p in paths[best]]
    table = intervals(shares[:, best], pd.Index(labels, name="path"), prob)
    table["people"] = table["mean"] * model.panel.respondents.sum()
    return finish(table, fit, "The share of people who follow each of the commonest paths.")


def _candidates(model: LTA, values: Values, sample: Population) -> np.ndarray:
    """A beam search for the possible paths with the largest shares, best first: (path, wave)."""
    states, stays = model.states, values.get("stayer_share", 0.0)
    first = initial_probabilities(model, values, sample.design).T * sample.people
    movers, stayers = (1 - stays) * first, stays * first  # (path, kind)
    last, steps = np.arange(states), [np.arange(states)]
    for move in range(model.panel.n_waves - 1):
        tau = transition_probabilities(model, values, sample.design, move).transpose(1, 2, 0)
        movers = (movers[:, None] * tau[last]).reshape(len(last) * states, -1)
        stayers = (stayers[:, None] * np.eye(states)[last, :, None]).reshape(movers.shape)
        weight = (movers + stayers).sum(axis=1)
        kept = np.argsort(-weight, kind="stable")[: min(BEAM, np.count_nonzero(weight))]
        movers, stayers = movers[kept] / weight.max(), stayers[kept] / weight.max()
        last = kept % states
        steps.append(kept)
    position, columns = np.argsort(-(movers + stayers).sum(axis=1), kind="stable"), []
    for kept in reversed(steps):
        position, state = np.divmod(kept[position], states)
        columns.append(state)
    return np.column_stack(columns[::-1])


def _shares(model: LTA, paths: np.ndarray, values: Values, sample: Population) -> np.ndarray:
    """The share of all people on each path, (draw, path)."""
    weights, constant = sample.shares(1)[:, 0], np.ptp(paths, axis=1) == 0
    shares = np.zeros((len(values["pi"]), len(paths)))
    for draws, kinds in chunks(len(shares), len(weights), model.states**2 + len(paths)):
        some, design = take_draws(values, draws), sample.design.take(kinds)
        first = initial_probabilities(model, some, design)[..., paths[:, 0]]
        moving = np.ones_like(first)
        for move in range(model.panel.n_waves - 1):
            tau = transition_probabilities(model, some, design, move)
            moving *= tau[..., paths[:, move], paths[:, move + 1]]
        stays = stayer_share(some)[:, None, None]
        shares[draws] += weights[kinds] @ (first * ((1 - stays) * moving + stays * constant))
    return shares
