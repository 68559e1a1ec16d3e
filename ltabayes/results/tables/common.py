"""What all tables share: labelled rows, intervals, and a fit's warning."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ltabayes.comparisons.comparison import Comparison
from ltabayes.comparisons.convergence import ConvergenceWarning
from ltabayes.comparisons.design_effects import has_design
from ltabayes.comparisons.inference_data import model_of, pooled, values_of
from ltabayes.comparisons.verdict import compare
from ltabayes.data.errors import InputError
from ltabayes.optimize.delta import Steps, delta_method
from ltabayes.optimize.maximum import ERRORS, MaximumLikelihood
from ltabayes.results.tables.sharing import RULE
from ltabayes.spec.arguments import check_probability
from ltabayes.spec.model import LTA
from ltabayes.spec.variables import STATE_DIMS, Coords, Values, take_draws

type Fit = xr.DataTree | MaximumLikelihood
type Results = Fit | Comparison | Mapping[str, xr.DataTree]

NOT_CONVERGED = "NOT CONVERGED"
ONE_WAVE = "The panel has one wave, so there are no moves."
NOT_LASTING = (
    "Each wave has states of its own, so a number does not mean the same state at another wave."
)
SHARE, POSITIVE, REAL = (0, 1), (0, np.inf), (-np.inf, np.inf)
BOUNDARY = (
    "An estimate on the boundary is held there, so its standard error of 0 and its interval do not "
    "show how uncertain it is."
)
UNIDENTIFIED = (
    "Where there is no standard error, the data do not determine the estimate, and its interval is "
    "its whole range."
)
AGAINST_ORDER = "The maximum lies against the states' order, and standard errors hold it there."
NARROW = 0.01
"""A probability with a narrower interval gets a third decimal, or both ends could round alike."""


class NoMeaning(InputError):
    """What was asked for means nothing in this model, so a report leaves it out."""


def fits_of(results: Results) -> tuple[dict[str, Any], Comparison | None]:
    """The fits by name and under one labelling, and their comparison if there are several."""
    if isinstance(results, Mapping) and not isinstance(results, xr.DataTree):
        results = next(iter(results.values())) if len(results) == 1 else compare(results)
    if isinstance(results, Comparison):
        return results.idata, results
    model_of(results)
    return {results.attrs["engine"]: results}, None


def described(given: LTA | Fit) -> LTA:
    """A model, or a fit's."""
    return given if isinstance(given, LTA) else model_of(given)


def unpack(fit: Fit, most: int | None = None) -> tuple[LTA, Values]:
    """A fit's model, and at most `most` of its draws as arrays (draw, ...).

    Maximum likelihood has `Steps` in their place, which only `intervals` can turn into a spread.
    Given `most`, it has just the estimate.
    """
    model = model_of(fit)
    if isinstance(fit, MaximumLikelihood):
        values = plausible(fit.steps) if most else fit.steps
    else:
        values = pooled(values_of(fit, model), most)
    return model.near(values), values


def plausible(values: Values) -> Values:
    """What to average over or simulate from: all draws, or the estimate without its steps."""
    return take_draws(values, slice(1)) if isinstance(values, Steps) else values


def n_draws(values: Values) -> int:
    """How many draws (draw, ...) there are."""
    return len(next(iter(values.values())))


def state_label(state: object) -> str:
    """A state's name, or such as "State 2"."""
    return state if isinstance(state, str) else f"State {state}"


def part_label(dim: str, label: object) -> str:
    """Such as "wave 2", "waves 1 to 2" or a group's name."""
    words = {"wave": "wave ", "move": "waves ", "component": "component ", "time": "time "}
    return words.get(dim, "") + (f"{label:g}" if dim == "time" else str(label))


def index_along(model: LTA, dims: Iterable[str], own: Coords | None = None) -> pd.Index:
    """Every combination of a model's labels, or of the table's `own`, along some dimensions.

    The labels keep their order, also through `unstack`.
    """
    levels = {dim: (model.coords | (own or {}))[dim] for dim in dims}
    codes = np.indices([len(labels) for labels in levels.values()]).reshape(len(levels), -1)
    index = pd.MultiIndex(list(levels.values()), list(codes), names=list(levels))
    return index if len(levels) > 1 else index.get_level_values(0)


def is_lasting(model: LTA) -> bool:
    """Whether a state is the same one at every wave, so that people can stay in it."""
    return not model.blocks.transition or model.blocks.transition.lasting


def needs_lasting(model: LTA, what: str) -> None:
    """Refuse what follows a state from wave to wave, where no state lasts."""
    if not is_lasting(model):
        raise NoMeaning(f"{NOT_LASTING} That leaves no meaning to {what}.")


def needs_waves(model: LTA, what: str, instead: str) -> None:
    """Refuse what needs waves that people share, where they have their own times."""
    if not model.panel.waves:
        raise NoMeaning(f"{what} needs waves, and these people have their own times. {instead}")


def needs_no_time(time: Any) -> None:
    """Refuse a time where there are waves."""
    if time is not None:
        raise InputError("time is for a panel with visit times, and this one has waves.")


def existing(model: LTA, table: pd.DataFrame) -> pd.DataFrame:
    """A table without the states that its row's wave lacks; the first wave, if it names none."""
    if is_lasting(model):
        return table
    at = {
        dim: pd.Index(model.coords[dim]).get_indexer(table.index.get_level_values(dim))
        for dim in {"wave", "move", *STATE_DIMS}.intersection(table.index.names)
    }
    wave = at.get("wave", at.get("move", 0))
    kept = [model.exists[wave + (d == "to_state"), at[d]] for d in at.keys() & STATE_DIMS]
    table = table[np.all(kept, axis=0)].copy()
    table.attrs["notes"] = (NOT_LASTING,)
    return table


def row_index(rows: Sequence[tuple[Any, ...]], names: Sequence[str]) -> pd.MultiIndex:
    """The given rows of labels. Each level keeps the order in which its labels first appear."""
    columns = [[row[position] for row in rows] for position in range(len(names))]
    codes, levels = zip(*(pd.factorize(pd.Index(column)) for column in columns), strict=True)
    return pd.MultiIndex(levels, codes, names=names)


def intervals(
    draws: np.ndarray,
    index: pd.Index,
    prob: float,
    fit: Fit | None = None,
    bounds: Any = SHARE,
    median: bool = False,
) -> pd.DataFrame:
    """The mean, sd and equal-tailed interval of draws (draw, ...), a row for each entry.

    If they come from the steps of a maximum-likelihood `fit`, the columns hold the estimate, its
    standard error and a confidence interval within `bounds`, and another marks the `boundary`.
    Ratios and times, which are skewed by nature, ask for the `median` too.
    """
    check_probability("prob", prob)
    draws = draws.reshape(len(draws), len(index))
    if isinstance(fit, MaximumLikelihood):
        errors = delta_method(draws, fit.spread, bounds, prob, fit.degrees_of_freedom, median)
        columns = errors._asdict()
        centres = dict.fromkeys(["median"] * median + ["mean"], columns.pop("estimate"))
        words = "Maximum-likelihood estimates and {} confidence intervals, from "
        words += ERRORS[fit.attrs["errors"]]
    else:
        with np.errstate(invalid="ignore", over="ignore"):  # a stay can be infinitely long
            ends = np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], axis=0)
            lower, upper = np.where(np.isnan(ends), draws.max(axis=0), ends)
            columns = {"mean": draws.mean(0), "sd": draws.std(0), "lower": lower, "upper": upper}
        centres = {"median": np.median(draws, axis=0)} if median else {}
        words = f"Posterior {'medians' if median else 'means'} and {{}} intervals"
    if fit is not None and has_design(fit):
        ignored = fit.attrs.get("errors") == "observed"
        words += ", ignoring the survey's design" if ignored else ", for the survey's design"
    table = pd.DataFrame(centres | columns, index=index)
    table.attrs |= {"prob": prob, "intervals": words.format(f"{100 * prob:g}%")}
    return table


def warn_unless_converged(warning: str) -> None:
    """Raise a fit's warning again, from the user's own line."""
    if warning:
        package = str(Path(__file__).parents[2])
        warnings.warn(warning, ConvergenceWarning, skip_file_prefixes=(package,))


def warned[F: Fit](fit: F, warning: str) -> F:
    """A copy of a fit with another warning."""
    other: Any = fit.copy()
    other.attrs = fit.attrs | {"warning": warning}
    return other


def finish(
    table: pd.DataFrame, fit: Fit | str, description: str, notes: Iterable[str] = ()
) -> pd.DataFrame:
    """Say in `attrs` what a table shows, and mark it if its fit did not converge.

    `fit` may be just the text of its warning. The mark is the name of the columns, which pandas
    prints in the table's corner.
    """
    notes = [*table.attrs.get("notes", ()), *notes]
    if isinstance(fit, MaximumLikelihood) and "boundary" in table:
        cautions = {
            BOUNDARY: table["boundary"].any(),
            UNIDENTIFIED: (table["sd"].isna() & table["mean"].notna()).any(),
            AGAINST_ORDER: fit.attrs["against_order"],
        }
        notes = [*notes, *filter(cautions.get, cautions)]
    warning = fit if isinstance(fit, str) else fit.attrs.get("warning", "")
    table.attrs |= {"description": description, "notes": tuple(notes), "warning": warning}
    table.columns.name = NOT_CONVERGED if warning else None
    warn_unless_converged(warning)
    return rule(table) if (rule := RULE.get()) else table
