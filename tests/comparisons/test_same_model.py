"""One posterior is recognised however its data were laid out, and no other is."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from panels import CATALOGUE, blank_model, blank_panel

from ltabayes import LTA
from ltabayes.comparisons.same_model import mismatch


@pytest.mark.parametrize("variant", CATALOGUE)
def test_the_order_of_rows_does_not_matter(variant):
    model = blank_model(variant, 50)
    shuffled = model.panel.take(np.random.default_rng(0).permutation(50))
    assert mismatch(model, replace(model, panel=shuffled)) == ""


def test_frequencies_labels_and_the_spelling_of_priors_do_not_matter():
    panel = blank_panel(20).take(np.arange(20), np.arange(20) % 3 + 1)
    rows = panel.person_rows
    one_by_one = replace(panel.take(rows, np.ones_like(rows)), waves=("x", "y", "z"))
    first = LTA(panel, 2, priors={"sticky": 2})
    second = LTA(one_by_one, 2, priors={"tau": [[3, 1], [1, 3]]}, state_names=["no", "yes"])
    assert mismatch(first, second) == ""


def test_no_two_variants_pass_for_each_other():
    models = {variant: blank_model(variant, 30) for variant in CATALOGUE}
    assert [pair for pair in combinations(models, 2) if not mismatch(*map(models.get, pair))] == []


def test_one_changed_answer_or_covariate_is_other_data():
    model = blank_model("covariates", 30)
    answers = model.panel.answers.copy()
    answers[0, 0, 0] = answers[0, 0, 0] != 1
    age, *others = model.panel.covariates
    swapped = replace(age, values=age.values[::-1])
    for change in ({"answers": answers}, {"covariates": (swapped, *others)}):
        assert "different data" in mismatch(model, model.with_panel(replace(model.panel, **change)))
