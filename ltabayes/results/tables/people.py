"""Each person's states: their probabilities, the most likely path, and draws of whole paths."""

from typing import Any

import numpy as np
import pandas as pd

from ltabayes.data.errors import InputError
from ltabayes.data.panel import Panel
from ltabayes.gibbs.ffbs import backward_sampling
from ltabayes.results.tables.common import Fit, finish, n_draws, plausible, unpack
from ltabayes.results.tables.decoded import distinct, pieces
from ltabayes.results.tables.population import FEW, affordable
from ltabayes.spec.arguments import whole_number
from ltabayes.spec.model import LTA
from ltabayes.spec.variables import Values, evenly, mean_draw, take_draws

MAX_PATH_ROWS = 100_000_000


def classify(fit: Fit, panel: Panel | None = None) -> pd.DataFrame:
    """Where each person probably was at each wave, given all their answers.

    Parameters
    ----------
    fit : DataTree or MaximumLikelihood
    panel : Panel, optional
        New people, with the same items and predictors. By default the fit's own.

    Returns
    -------
    DataFrame indexed by (id, wave), or with visit times by (id, time)
        ``p_1``, ``p_2``, ...: each state's probability, averaged over any posterior.
        `state`: the likeliest state at that wave. `path`: the state on the likeliest whole path,
        at the estimates; unlike `state`, it never makes a forbidden move. `forecast`: the
        wave comes after the person's last answer. `frequency`: how many people the id stands for.
        Each mixture in the model adds the person's expected score on it, or their probability of
        each component and the likeliest.
    """
    own, values = unpack(fit)
    values = plausible(values)
    model = own if panel is None else own.with_panel(panel).near(values)
    typical, values = mean_draw(values), decoding_draws(model, decoding_draws(own, values))
    kinds, mixtures = np.empty((len(model.histories), model.n_components)), model.blocks.mixtures
    shape = (some := distinct(model)).panel.answers.shape[:2]
    probabilities, paths = np.empty((*shape, model.states)), np.empty(shape, dtype=np.int8)
    for piece, decoder in pieces(some, "classifying"):
        joint = decoder.average(values)
        probabilities[piece.entries] = piece(joint.sum(axis=2))
        kinds[piece.rows] = joint[:, 0].sum(axis=2)
        paths[piece.entries] = piece(decoder.likeliest_paths(typical))

    history, lengths = model.histories.of_row, model.panel.lengths
    entries = some.panel.entries(history)
    columns: dict[str, Any] = {
        f"p_{label}": probabilities[entries, :, state].ravel()
        for state, label in enumerate(model.coords["state"])
    }
    columns["state"] = _labels(model, probabilities.argmax(axis=2)[entries])
    columns["path"] = _labels(model, paths[entries])
    columns["forecast"] = ~model.panel.followed.ravel()
    columns["frequency"] = model.panel.frequency.repeat(lengths)
    by_mixture = kinds.reshape(len(kinds), *(len(mixture.scores) for mixture in mixtures))
    for axis, mixture in enumerate(mixtures, start=1):
        own_kinds = np.einsum(by_mixture, range(by_mixture.ndim), [0, axis])
        columns |= {n: a[history].repeat(lengths) for n, a in mixture.by_person(own_kinds).items()}
    table = pd.DataFrame(columns, index=_person_waves(model.panel), copy=False)
    notes = () if panel is None else model.panel.notes
    description = f"Each person's probability of each state at each {table.index.names[-1]}."
    return finish(table, fit, description, notes)


def sample_paths(fit: Fit, draws: int = 20, *, seed: int | None = None) -> pd.DataFrame:
    """Draw everybody's whole path by FFBS, once at each of `draws` posterior draws.

    The draws know only the items and predictors of the model. Set against any other variable, they
    understate its relation to the states.

    Returns
    -------
    DataFrame indexed by (draw, id, [copy], wave or time)
        `state`, and `forecast` for the waves after a person's last answer. A row of frequency 3
        is three people, who are told apart by `copy`.
    """
    model, values = unpack(fit)
    draws, panel = whole_number("draws", draws), model.panel
    if (size := draws * int(panel.frequency @ panel.lengths)) > MAX_PATH_ROWS:
        raise InputError(
            f"Draws x people x waves is {size:,}, and the limit is {MAX_PATH_ROWS:,}. "
            "Ask for fewer draws."
        )
    values = take_draws(values, evenly(draws, n_draws(plausible(values))))
    each, rng = model.one_row_each(), np.random.default_rng(seed)
    paths = np.empty((draws, *each.panel.answers.shape[:2]), dtype=np.int8)
    for piece, decoder in pieces(each, "drawing paths"):
        drawn = decoder.states(values, backward_sampling(rng))
        found = np.vstack([some.sum(axis=3).argmax(axis=3) for some in drawn])
        paths[:, piece.entries] = piece(found, draws=True)

    once = _person_waves(each.panel)
    index = pd.MultiIndex(
        [range(draws), *once.levels],
        [np.arange(draws).repeat(len(once)), *(np.tile(codes, draws) for codes in once.codes)],
        names=["draw", *once.names],
    )
    forecast = np.tile(~each.panel.followed.ravel(), draws)
    table = pd.DataFrame({"state": _labels(model, paths), "forecast": forecast}, index=index)
    return finish(table, fit, "Draws of each person's path through the states.")


def decoding_draws(model: LTA, values: Values) -> Values:
    """The draws to average over: all of them, unless the panel is large."""
    messages = model.panel.lengths[model.histories.rows].sum() * model.states * model.n_components
    return affordable(values, messages, least=FEW)


def _labels(model: LTA, positions: np.ndarray) -> Any:
    if model.state_names:
        return pd.Categorical.from_codes(positions.ravel(), list(model.state_names))
    return positions.ravel().astype(np.int64) + 1


def _person_waves(panel: Any) -> pd.MultiIndex:
    """The index (id, [copy], wave or time) of a panel's rows."""
    person, ids = pd.factorize(panel.ids)
    levels, codes = {"id": ids}, [person.repeat(panel.lengths)]
    if len(ids) < len(person):
        copy = pd.Series(person).groupby(person).cumcount().to_numpy()
        levels["copy"] = np.arange(1, copy.max() + 2)
        codes.append(copy.repeat(panel.lengths))
    if panel.waves:
        when, levels["wave"] = np.tile(np.arange(panel.n_waves), len(person)), panel.waves
    else:
        times, when = np.unique(panel.time, return_inverse=True)
        levels["time"] = (
            pd.to_datetime((times * 86_400e3).round(), unit="ms") if panel.dated else times
        )
    return pd.MultiIndex(list(levels.values()), [*codes, when], names=list(levels))
