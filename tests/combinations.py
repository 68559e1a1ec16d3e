"""Options together, beyond the catalogue, on panels small enough to list all paths."""

from dataclasses import replace

import numpy as np
from panels import CATALOGUE, TIMED, blank_panel, blank_visits

from ltabayes import LTA

COMBINATIONS = {
    "trait_by_wave": (
        {"levels": (2, 2, 2)},
        {"random_intercept": True, "measurement": "by_wave", "transition_covariates": ["stress"]},
    ),
    "trait_by_group": (
        {"levels": (2, 2)},
        {"random_intercept": True, "group": "sex", "measurement": "by_group"},
    ),
    "shared_effects_by_wave": (
        {"levels": (1, 5), "measures": 2},
        {
            "transitions": "by_wave",
            "transition_covariates": ["stress", "region"],
            "transition_effects": "shared",
            "group": "sex",
            "measurement": "by_group",
        },
    ),
    "all_effects_by_wave": (
        {"levels": (2, 4, 3, 3, 2, 4), "ordinal": 3, "measures": 2, "counts": 2},
        {
            "states": 3,
            "measurement": "by_wave",
            "varying_items": ["a", "d", "x", "y", "falls"],
            "covariance": "full",
            "item_covariates": dict.fromkeys(["a", "c", "d", "f", "y", "falls"], "stress + sex"),
            "item_effects": "by_state",
            "priors": {"cut": {"d": 0.4, "f": 3}, "correlation": [[0.5], [1], [2]]},
        },
    ),
    "shared_by_group": (
        {"levels": (3, 3), "ordinal": 1, "measures": 3, "counts": 1},
        {
            "group": "sex",
            "measurement": "by_group",
            "covariance": "shared_full",
            "item_covariates": dict.fromkeys(["a", "b", "z", "visits"], "age"),
        },
    ),
    "known_everywhere": (
        {"levels": (3, 4), "ordinal": 1, "measures": 3, "code": 999, "missing": 0.3},
        {
            "states": 4,
            "known": {4: ("y", 999)},
            "covariance": "full",
            "item_covariates": {"y": ["age"]},
            "item_effects": "by_state",
            "stayers": True,
        },
    ),
    "known_level": (
        {"levels": (4,), "ordinal": 1},
        {"known": {2: ("a", "2")}, "item_covariates": {"a": ["age"]}},
    ),
    "one_ordinal_state": ({"levels": (2, 4), "ordinal": True}, {"states": 1}),
    "mixture_trait_groups": (
        {"levels": (2, 2)},
        {
            "mixture": 2,
            "random_intercept": True,
            "group": "sex",
            "transitions": "by_wave",
            "initial_covariates": ["age"],
            "transition_covariates": ["stress"],
            "item_covariates": {"a": ["stress"]},
        },
    ),
    "mixture_forbidden": ({}, {"states": 3, "mixture": 2, "forbid": "backward"}),
    "misreports": (
        {"levels": (3, 2), "missing": 0.3},
        {
            "states": 3,
            "misreport": [(1, 2), (2, 1), (2, 3), (3, 2)],
            "verified": "first",
        },
    ),
    "first_states": ({}, {"states": 3, "start": [1, 3], "initial_covariates": ["age"]}),
    "nobody_moves": ({}, {"absorbing": [1, 2]}),
    "uneven_priors": (
        {"measures": 1},
        {
            "states": 3,
            "ordered": [1, 2, 3],
            "stayers": True,
            "initial_covariates": ["age"],
            "priors": {
                "delta": 0.4,
                "stayer_share": (2, 5),
                "beta_initial": ([[0.1], [0.3], [-0.2]], 0.5),
                "sigma": (0.7, 5),
            },
        },
    ),
}


TIMED_COMBINATIONS = {
    "timed_trait": ({"levels": (2, 2)}, {"random_intercept": True, "group": "sex"}),
    "timed_one_state": ({}, {"states": 1}),
}
EVERYTHING = CATALOGUE | COMBINATIONS | TIMED_COMBINATIONS


def small_model(name):
    """Six rows, two of which stand for several people, and one with no answer."""
    shape, options = EVERYTHING[name]
    blank = blank_visits if name in TIMED | TIMED_COMBINATIONS else blank_panel
    model = LTA(blank(40, **shape), **{"states": 2, **options})
    panel = model.panel.take(np.array([3, 0, 1, 2, 3, 5]))
    silent = panel.owner == 1
    panel.answers[silent], panel.measures[silent], panel.counts[silent] = -1, np.nan, np.nan
    frequency = np.array([1, 1, 3, 1, 2, 1])
    return model.with_panel(replace(panel, frequency=frequency, ids=np.arange(6)))
