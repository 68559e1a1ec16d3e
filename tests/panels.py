"""Small panels, and a catalogue of every model variant with parameters worth recovering."""

import numpy as np

from ltabayes import LTA, Panel, simulate
from ltabayes.data.panel import Covariate, Item
from ltabayes.data.visits import as_visits

BINARY = {"levels": (2, 2, 2, 2, 2)}
VARIANTS = {  # name: (arguments of blank_panel, arguments of LTA)
    "base": ({}, {"states": 3}),
    "one_state": ({}, {"states": 1}),
    "one_wave": ({"waves": 1}, {}),
    "by_wave": ({}, {"transitions": "by_wave"}),
    "covariates": (
        {},
        {"states": 3, "initial_covariates": ["age", "region"], "transition_covariates": ["stress"]},
    ),
    "shared_effects": (
        {},
        {"states": 3, "transition_covariates": ["stress", "sex"], "transition_effects": "shared"},
    ),
    "groups": ({}, {"group": "sex"}),
    "measurement_by_wave": ({"waves": 2}, {"measurement": "by_wave"}),
    "measurement_by_group": ({}, {"group": "sex", "measurement": "by_group"}),
    "partial_invariance": ({}, {"measurement": "by_wave", "varying_items": ["b"]}),
    "forbidden": ({}, {"states": 3, "forbid": "backward"}),
    "ranked": ({}, {"states": 3, "absorbing": "highest"}),
    "informative": ({}, {"priors": {"pi": [3, 1], "sticky": 4, "delta": {"a": [[4, 1], [1, 4]]}}}),
    "continuous": ({"levels": (), "measures": 2}, {}),
    "mixed_items": ({"levels": (2, 3), "measures": 1}, {"states": 3}),
    "poisson": ({"levels": (), "counts": 2}, {"count_family": "poisson"}),
    "all_families": (
        {"levels": (2,), "measures": 1, "counts": 2},
        {
            "count_family": "poisson",
            "ordered": True,
            "measurement": "by_wave",
            "varying_items": ["visits"],
        },
    ),
    "stayers": ({"waves": 4}, {"stayers": True}),
    "random_intercept": (BINARY, {"random_intercept": True}),
    "time_groups_covariates": (
        {},
        {
            "transitions": "by_wave",
            "group": "sex",
            "initial_covariates": ["age"],
            "transition_covariates": ["stress"],
            "measurement": "by_group",
            "varying_items": ["a"],
        },
    ),
    "ranked_continuous_stayers": (
        {"levels": (2, 3), "measures": 1, "waves": 4},
        {
            "states": 3,
            "forbid": [("lowest", "highest")],
            "transition_covariates": ["stress"],
            "measurement": "by_wave",
            "varying_items": ["x"],
            "stayers": True,
        },
    ),
    "trait_stayers_covariates": (
        BINARY,
        {"random_intercept": True, "stayers": True, "initial_covariates": ["age"]},
    ),
    "negative_binomial": ({"levels": (), "counts": 2}, {}),
    "ordinal": (
        {"levels": (5, 3, 4), "ordinal": True},
        {"measurement": "by_wave", "varying_items": ["b"]},
    ),
    "covariances": ({"levels": (), "measures": 3}, {"covariance": "full"}),
    "item_covariates": (
        {"levels": (3, 4), "ordinal": 1, "measures": 2, "counts": 1},
        {
            "covariance": "shared_full",
            "item_covariates": {
                "a": ["stress"],
                "b": ["sex"],
                "y": ["stress", "sex"],
                "visits": ["age"],
            },
        },
    ),
    "item_covariates_by_state": (
        {"levels": (2, 2), "measures": 1, "counts": 1},
        {
            "count_family": "poisson",
            "item_covariates": {"b": ["sex"], "x": ["age"], "visits": ["stress"]},
            "item_effects": "by_state",
        },
    ),
    "known": (
        {"levels": (3, 2), "measures": 1},
        {"states": 3, "known": {1: ("a", "3")}, "ordered": True, "covariance": "shared_diagonal"},
    ),
    "known_code": (
        {"levels": (), "measures": 3, "code": 999},
        {"states": 3, "known": {3: ("y", 999)}, "covariance": "full"},
    ),
    "states_by_wave": (
        {"levels": (2, 3), "ordinal": 1, "measures": 2},
        {"states": [2, 3, 2], "initial_covariates": ["age"], "transition_covariates": ["sex"]},
    ),
    "mixture": ({"waves": 5}, {"mixture": 2}),
}
TIMED = {  # the same, for people who are seen at their own times
    "timed": ({}, {"states": 3}),
    "timed_covariates": (
        {"levels": (2, 2), "measures": 1},
        {
            "group": "sex",
            "initial_covariates": ["age"],
            "transition_covariates": ["stress"],
            "item_covariates": {"x": ["stress"]},
        },
    ),
    "timed_misreports": (
        {"levels": (3, 2), "missing": 0},
        {
            "states": 3,
            "misreport": [(1, 2), (2, 1)],
            "start": [1, 2],
            "forbid": [(2, 1)],
            "exact": 3,
            "verified": "first",
        },
    ),
    "timed_code": (
        {"levels": (), "measures": 2, "counts": 1},
        {
            "states": 3,
            "known": {3: ("y", 999)},
            "exact": 3,
            "transition_covariates": ["sex"],
            "transition_effects": "shared",
        },
    ),
}
CATALOGUE = VARIANTS | TIMED


def blank_panel(
    people,
    waves=3,
    levels=(2, 3, 2, 4),
    measures=0,
    counts=0,
    missing=0.1,
    seed=0,
    ordinal=0,
    code=None,
):
    """Random answers, some missing, with fixed, categorical and time-varying covariates.

    So many of the last categorical items are `ordinal`, or all if that is True. Some answers to the
    second continuous item are a `code`.
    """
    rng = np.random.default_rng(seed)
    answers = (rng.random((people, waves, len(levels))) * levels).astype(np.int16)
    values = rng.normal(size=(people, waves, measures))
    answers[rng.random(answers.shape) < missing] = -1
    if code:
        values[:, :, 1][values[:, :, 1] > 0.7] = code
    nominal = 0 if ordinal is True else len(levels) - ordinal
    values[rng.random(values.shape) < missing] = np.nan
    left = np.flatnonzero(rng.random(people) < missing * (waves > 1))
    answers[left, -1], values[left, -1] = -1, np.nan

    def fixed(column):
        return np.repeat(column[:, None].astype(float), waves, axis=1)

    events = rng.poisson(rng.exponential(4, (people, waves, counts))).astype(float)
    events[rng.random(events.shape) < missing] = events[left, -1] = np.nan
    person = np.arange(people)
    return Panel(
        answers=answers,
        items=tuple(
            Item("abcdefghij"[j], tuple(str(level + 1) for level in range(n)), True, j >= nominal)
            for j, n in enumerate(levels)
        ),
        measures=values,
        continuous=("x", "y", "z")[:measures],
        counts=events,
        count=("visits", "falls")[:counts],
        waves=tuple(str(wave + 1) for wave in range(waves)),
        ids=person + 1,
        frequency=np.ones(people, dtype=np.int64),
        covariates=(
            Covariate("age", fixed(rng.integers(20, 60, people))),
            Covariate("sex", fixed(person % 2), ("f", "m")),
            Covariate("region", fixed(person % 3), ("north", "south", "west")),
            Covariate("stress", rng.normal(5, 2, (people, waves)).round()),
        ),
    )


def as_timed(panel, visits, gaps):
    """Each person's first so many waves, as visits with gaps (row, wave) before them."""
    kept = np.arange(panel.n_waves) < np.broadcast_to(visits, len(panel.ids))[:, None]
    rows = kept.nonzero()[0]
    own = {"waves": ("1",), "ids": panel.ids[rows], "frequency": panel.frequency[rows]}
    each = panel.mapped(lambda array: array[kept][:, None], **own)
    return as_visits(each, np.cumsum(np.broadcast_to(gaps, kept.shape), axis=1)[kept])


def blank_visits(people, waves=5, seed=0, **shape):
    """One to so many visits each, about a unit apart. Every third person may end with a death.

    That is the last level of an item of three, or the code 999 in a second continuous item.
    """
    panel, rng = blank_panel(people, waves, seed=seed, **shape), np.random.default_rng([seed, 1])
    visits = waves - np.arange(people) % waves
    dying = np.arange(1, people, 3)[visits[1::3] > 1]
    if shape.get("levels", [0])[:1] == (3,):
        panel.answers[:, :, 0] = np.minimum(panel.answers[:, :, 0], 1)
        panel.answers[dying, visits[dying] - 1, 0] = 2
    if shape.get("measures") == 2:
        panel.measures[dying, visits[dying] - 1, 1] = 999
    return as_timed(panel, visits, rng.gamma(3, 1 / 3, (people, waves)))


def blank_model(variant, people, seed=0):
    """The variant on a panel of random answers."""
    (shape, options), blank = CATALOGUE[variant], blank_visits if variant in TIMED else blank_panel
    return LTA(blank(people, seed=seed, **shape), **{"states": 2, **options})


def clear_truth(model, seed=0):
    """Parameters with well separated states, numbered from low to high."""
    rng, states, truth = np.random.default_rng(seed), model.states, {}
    for name, variable in model.variables.items():
        noise = rng.uniform(-1, 1, variable.shape)
        if variable.repeated.any():
            noise = np.where(variable.repeated, noise[:1], noise)
        position = np.linspace(0, 1, states)[:, None]
        if model.states_by_wave and variable.dims[:2] == ("wave", "state"):
            position = (np.arange(states) / (model.exists.sum(axis=1)[:, None] - 1))[..., None]
        if name in ("pi", "tau"):
            weight = np.exp(0.3 * noise) * variable.constant
            if name == "tau":
                staying = np.reshape([9, -0.5], (2, *[1] * (noise.ndim - 1)))
                weight *= 1 + (staying if model.mixture > 1 else 1.5) * np.eye(states)
            value = weight / weight.sum(axis=-1, keepdims=True)
        elif name == "delta":
            value = np.empty(variable.shape)
            for item, part in enumerate(variable.parts):
                n = part.stop - part.start
                aim = position if n > 2 else position > (0.25, 0.75)[item % 2]
                weight = (np.exp(0.2 * noise) * variable.constant)[..., part] * (
                    0.12 / max(n - 1, 1) + np.exp(-12 * (np.linspace(0, 1, n) - aim) ** 2)
                )
                weight += model.blocks.emissions[0].own_level[:, part]
                value[..., part] = weight / weight.sum(axis=-1, keepdims=True)
        elif name == "count_mean":
            value = np.exp(2 * position + 0.2 * noise)
        elif name == "rates":
            value = 0.2 * np.exp(0.4 * noise)
        elif name == "cut":
            sizes = [part.stop - part.start for part in variable.support.parts]
            value = np.hstack([np.linspace(-2, 2, n + 2)[1:-1] * 1.5 for n in sizes]) + 0.2 * noise
        elif name == "correlation":
            value = 0.3 + 0.2 * noise
        elif name == "component_share":
            value = np.array([0.65, 0.35]) + 0.03 * noise[0] * np.array([1, -1])
        elif name.startswith("beta"):
            on_chain = name in ("beta_initial", "beta_transition")
            value = (0.25 if on_chain else 0.1) * noise * model.prior[name].sd
        else:
            centre = {"mu": 3 * position - 1.5, "sigma": 0.6, "stayer_share": 0.3, "loading": 1}
            centre |= {"shift": 4 * position, "count_dispersion": 0.2}
            value = centre[name] + 0.1 * noise
        value = np.where(variable.fixed, variable.constant, value)
        truth[name] = variable.decode(value) if variable.zero_sum else value
    return truth


def simulated_model(variant, people, seed=0):
    """The variant on a panel simulated from it, and the true parameters."""
    model = blank_model(variant, people, seed)
    truth = clear_truth(model, seed)
    return model.with_panel(simulate(model, seed=seed, **truth)[0]), truth
