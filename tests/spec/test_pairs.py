"""Every pair of a model's options gives the sum over all paths, or is refused for its reason."""

import re
from dataclasses import fields
from itertools import combinations

import numpy as np
import pytest
from enumeration import log_likelihood_by_enumeration
from panels import blank_panel, blank_visits

import ltabayes as lta
from ltabayes.spec.options import Options
from ltabayes.spec.simulation import draw_prior

EVERY_FAMILY = {"levels": (3, 2, 4), "ordinal": 1, "measures": 2, "counts": 1, "code": 999}
CHAIN = {
    "states_by_wave": {"states": [2, 3, 2]},
    "mixture": {"mixture": 2},
    "stayers": {"stayers": True},
    "transitions": {"transitions": "by_wave"},
    "measurement_by_wave": {"measurement": "by_wave"},
    "measurement_by_group": {"measurement": "by_group", "group": "region"},
    "varying_items": {"measurement": "by_wave", "varying_items": ["b"]},
    "group": {"group": "region"},
    "initial_covariates": {"initial_covariates": "age", "missing_covariates": "drop"},
    "transition_covariates": {"transition_covariates": "stress"},
    "shared_effects": {"transition_covariates": "sex", "transition_effects": "shared"},
    "forbid": {"forbid": [(1, 3)]},
    "absorbing": {"absorbing": 2},
    "ordered": {"ordered": True},
    "start": {"start": [1, 2]},
    "state_names": {"state_names": ["low", "middle", "high"]},
    "priors": {"priors": {"pi": 2, "delta": 0.7}},
    "known_level": {"known": {3: ("b", 2)}},
    "effects_on_b": {"item_covariates": {"b": "stress"}},
}
ITEMS = {
    "poisson": {"count_family": "poisson"},
    "full": {"covariance": "full"},
    "shared_full": {"covariance": "shared_full"},
    "shared_diagonal": {"covariance": "shared_diagonal"},
    "known_code": {"known": {3: ("y", 999)}},
    "known_ordinal": {"known": {1: ("c", 4)}},
    "item_covariates": {
        "item_covariates": {"a": ["sex"], "c": "stress", "y": "np.log(age)", "visits": ["sex"]}
    },
    "item_effects": {
        "item_covariates": dict.fromkeys(["a", "c", "y", "visits"], "stress"),
        "item_effects": "by_state",
    },
    "misreport": {"misreport": [(1, 2), (2, 1), (2, 3), (3, 2)]},
    "verified": {"misreport": [(1, 2), (2, 1), (2, 3), (3, 2)], "verified": "first"},
}
TRAIT = {"random_intercept": {"random_intercept": True}}
EXACT = {"exact": {"known": {3: ("y", 999)}, "exact": 3}}
EVERY_OPTION = CHAIN | ITEMS | TRAIT | EXACT
LASTING = {
    *("stayers", "known", "varying_items", "forbid"),
    *("absorbing", "ordered", "state_names", "misreport"),
}


def pairs_of(kind):
    """A panel, and the pairs of names to try on it."""
    if kind == "waves":
        return blank_panel(30, **EVERY_FAMILY), combinations(CHAIN | ITEMS, 2)
    if kind == "binary":
        return blank_panel(30, levels=(2, 2)), ((name, *TRAIT) for name in CHAIN)
    pairs = combinations(CHAIN | ITEMS | EXACT, 2)
    return blank_visits(30, 3, **EVERY_FAMILY | {"code": None}), pairs


def reason_against(kind, names, options):
    """Part of the message with which a pair must be refused, if it must."""
    by_wave = "by_wave" in (options.get("transitions"), options.get("measurement"))
    if kind == "visits" and (by_wave or names & {"states_by_wave", "mixture", "stayers"}):
        return "needs waves"
    if "states_by_wave" in names and (options.keys() & LASTING or "measurement_by_group" in names):
        return "no state lasts"
    if names == {"mixture", "stayers"}:
        return "never moves"
    return "nothing to explain" * (names == {"known_level", "effects_on_b"})


def of_those_who_fit(panel, options):
    """Random answers can contradict a model, and each refusal must name somebody who does."""
    while True:
        try:
            return lta.LTA(panel, **options)
        except lta.InputError as error:
            if not (named := re.match(r"No state fits the answers of id (\d+)", str(error))):
                raise
            panel = panel.take(np.flatnonzero(panel.ids != int(named[1])))


def models_of(kind):
    panel, pairs = pairs_of(kind)
    for names in map(set, pairs):
        one, other = (EVERY_OPTION[name] for name in sorted(names))
        if one.keys() & other.keys():
            continue
        options = {"states": 3} | one | other
        if reason := reason_against(kind, names, options):
            with pytest.raises(lta.InputError, match=reason):
                lta.LTA(panel, **options)
        else:
            yield sorted(names), of_those_who_fit(panel, options)


def test_every_option_is_among_the_pairs():
    used = {name for options in EVERY_OPTION.values() for name in options}
    assert {field.name for field in fields(Options)} - used == {"panel", "states_by_wave"}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["waves", "binary", "visits"])
def test_each_pair_is_right_or_refused_for_its_reason(kind):
    rng = np.random.default_rng(0)
    for names, model in models_of(kind):
        values = draw_prior(model, rng)
        few = model.with_answers(lta.simulate(model, seed=1, **values)[0]).take(np.arange(2))
        expected = log_likelihood_by_enumeration(few, values)
        assert np.isfinite(expected).all(), names
        found = lta.log_likelihood(few, **values)
        np.testing.assert_allclose(found, expected, 1e-6, err_msg=f"{names}")
