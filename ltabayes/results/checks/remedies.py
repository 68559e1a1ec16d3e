"""What may mend a model whose predictive check is flagged."""

import pandas as pd

from ltabayes.results.checks.test_statistics import APPARENT, MISFIT, SPREAD
from ltabayes.results.tables.common import is_lasting
from ltabayes.spec.model import LTA

MOST_NAMED = 4
"""One fault flags many rows, so a summary gives only the remedies of the largest gaps."""
MORE_STATES = "More states may be needed."


def remedies(model: LTA, table: pd.DataFrame) -> list[str]:
    """A sentence for each flagged row of a check, and "" for the others."""
    z, found = table["z"].to_dict(), []
    for (check, item, _, statistic), gap, is_flagged in table[["z", "flagged"]].itertuples():
        if not is_flagged:
            found.append("")
        elif check == "margins":
            found.append(_of_margin(model, item, statistic, z.get((check, item, "all", SPREAD), 0)))
        elif check == "waves":
            found.append(_of_memory(model, item) if gap > 0 else MORE_STATES)
        else:
            found.append(
                (_of_pair if check == "pairs" else _of_covariate)(model, *_both(model, item))
            )
    return found


def remedies_in(table: pd.DataFrame) -> list[str]:
    """Those of a table's largest gaps, each once."""
    if "remedy" not in table:
        return []
    ranked = table.sort_values("z", key=abs, ascending=False)["remedy"]
    return list(filter(None, dict.fromkeys(ranked)))[:MOST_NAMED]


def _both(model: LTA, label: str) -> tuple[str, str]:
    """The names in "a & b", which may hold that sign themselves."""
    others = {*model.panel.item_names, *model.predictors}
    splits = ((name, label.removeprefix(f"{name} & ")) for name in model.panel.item_names)
    return next((one, other) for one, other in splits if other != label and other in others)


def _of_margin(model: LTA, item: str, statistic: str, spread: float) -> str:
    is_shape = not statistic.startswith(("mean", "shift"))
    if item in model.panel.count and model.count_family == "poisson" and is_shape and spread > 0:
        return f'{item} varies more than a Poisson count: try count_family="negative_binomial".'
    if statistic == MISFIT:
        return (
            f"{item} fails proportional odds: leave it out of ordinal=, to read it as categorical."
        )
    if item in model.panel.continuous and is_shape and model.covariance.startswith("shared"):
        own = model.covariance.removeprefix("shared_")
        return f'The states may differ in the spread of {item}: try covariance="{own}".'
    if item in model.panel.numeric and is_shape:
        return f"{item} has another shape than its family: try more states, or read it as ordinal."
    if not model.panel.waves:
        return "The rates may change over time: try the time itself as a transition covariate."
    options = ['transitions="by_wave"'] * (
        model.transitions != "by_wave" and model.panel.n_waves > 2
    )
    options += ['measurement="by_wave"'] * (not model.varies(item) and model.panel.n_waves > 1)
    return f"The waves may differ: try {' or '.join(options)}." if options else MORE_STATES


def _of_pair(model: LTA, one: str, other: str) -> str:
    if {one, other} <= {*model.panel.continuous} and model.covariance != "full":
        shared = ' or "shared_full"' * (model.covariance != "shared_full")
        return f'Continuous items are correlated within a state: try covariance="full"{shared}.'
    return f"Items depend on each other within a state: try more states{_or_trait(model)}."


def _of_covariate(model: LTA, item: str, covariate: str) -> str:
    fault = f"{item} depends on {covariate} within a state"
    if covariate == model.group and model.measurement == "invariant":
        return f'{fault}: try measurement="by_group" and varying_items=["{item}"].'
    if item not in model.item_covariates or covariate not in model.terms(f"item {item}").names:
        return f'{fault}: try item_covariates={{"{item}": ["{covariate}"]}}.'
    by_state = 'item_effects="by_state", or ' * (model.item_effects == "shared")
    return f"{fault} in another way: try {by_state}a formula that bends its effect."


def _of_memory(model: LTA, item: str) -> str:
    if model.states == 1:
        return MORE_STATES
    if not model.panel.waves:
        return (
            "People differ in how they move: try more states, misreports or transition covariates."
        )
    options = f"mixture={model.mixture + 1}"
    if model.stayers:
        options += " in place of stayers"
    elif model.mixture == 1 and is_lasting(model):
        options = f"stayers=True or {options}"
    trait = _or_trait(model) * (item != APPARENT)
    return f"People differ in how they move, more than this chain allows: try {options}{trait}."


def _or_trait(model: LTA) -> str:
    panel = model.panel
    is_binary = not panel.numeric and all(len(i.levels) == 2 and not i.ordinal for i in panel.items)
    return ", or random_intercept=True" * (is_binary and not model.random_intercept)
