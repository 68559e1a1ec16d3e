"""A fit is plain InferenceData that carries its own data and model. These functions go between.

Groups: `posterior`, `sample_stats`, `panel`, `observed_data`, `constant_data` and, when it is small
or asked for, `log_likelihood`. The root's attributes hold the format version, the model as JSON,
and how the sampling went.
"""

import json
import math
from typing import Any

import numpy as np
import xarray as xr

import ltabayes
from ltabayes.data import stored
from ltabayes.data.errors import InputError
from ltabayes.exact.likelihood import person_log_likelihood
from ltabayes.spec.model import LTA
from ltabayes.spec.variables import Values, evenly

SMALL_LOG_LIKELIHOOD = 5_000_000
"""The most numbers (draws x people) that a fit's `log_likelihood` holds unasked."""
MAX_LOG_LIKELIHOOD = 1_000_000_000
NO_TERMS = (
    "Leaving out one person at a time",
    "Use compare_models or likelihood_ratio_test.",
)


def build_fit(
    model: LTA, values: Values, stats: dict[str, np.ndarray], attrs: dict[str, Any]
) -> xr.DataTree:
    """A fit from draws (chain, draw, ...). `attrs` holds text and numbers only."""
    sample_dims, panel = ("chain", "draw"), model.panel.only(model.predictors)
    draws = dict(zip(sample_dims, map(np.arange, model.draw_axes(values)), strict=True))
    posterior = {
        name: ((*sample_dims, *v.dims), values[name]) for name, v in model.variables.items()
    }
    coords = {dim: labels for v in model.variables.values() for dim, labels in v.coords.items()}
    root = {"ltabayes_version": ltabayes.__version__, **attrs}
    root |= {"ltabayes_format": stored.FORMAT_VERSION, "model": model.to_json()}
    groups = {
        "/": xr.Dataset(attrs=root),
        "posterior": xr.Dataset(posterior, draws | coords),
        "sample_stats": xr.Dataset(
            {n: (sample_dims, a) for n, a in stats.items()}, stats and draws
        ),
    }
    return xr.DataTree.from_dict(groups | stored.groups_of(panel))


def model_of(fit: Any) -> LTA:
    """The model, with its panel, that a fit is a fit of."""
    if "ltabayes_format" not in getattr(fit, "attrs", {}):
        raise InputError(
            f"This {type(fit).__name__} is not a fit. Fits come from sample, load and from_draws."
        )
    described = json.loads(fit.attrs["model"])
    panel = stored.panel_of(_rows(fit), described)
    scaling = described["scaling"]
    # A fit of version 0.1.0 does not record its prior of sigma, and had this one.
    measures = scaling.get("measure", {})
    scaling.setdefault("sigma", {name: (sd / 5, 3) for name, (_, sd) in measures.items()})
    return LTA(panel, **described["options"], _scaling=scaling)


def _rows(fit: xr.DataTree) -> xr.Dataset:
    groups = ["observed_data", "constant_data"] if fit.attrs["ltabayes_format"] == 1 else ["panel"]
    return xr.merge([fit[group].to_dataset() for group in groups])


def migrated(fit: xr.DataTree) -> xr.DataTree:
    """A fit of format 1, which had the panel's rows in `observed_data`, in today's format."""
    groups = {node.path.strip("/") or "/": node.to_dataset(False) for node in fit.subtree}
    added = groups.pop("observed_data").drop_dims("row")  # whatever a user put there
    groups = stored.groups_of(model_of(fit).panel) | groups
    if "observed_data" in groups:
        groups["observed_data"].update(added.data_vars)
    groups["/"] = groups["/"].assign_attrs(ltabayes_format=stored.FORMAT_VERSION)
    return xr.DataTree.from_dict(groups)


def values_of(fit: xr.DataTree, model: LTA) -> Values:
    """The posterior's arrays, (chain, draw, ...)."""
    posterior = fit["posterior"]
    if not {"chain", "draw"} <= set(posterior.dims):
        raise InputError("This fit has lost its chain or draw axis. Select with a list: chain=[0].")
    return {
        name: posterior[name].transpose("chain", "draw", *variable.dims).to_numpy()
        for name, variable in model.variables.items()
    }


def pooled(values: Values, most: int | None = None) -> Values:
    """Chains end to end, (draw, ...), thinned evenly to at most `most` draws."""
    total = math.prod(next(iter(values.values())).shape[:2])
    kept = evenly(min(most or total, total), total)
    return {name: array.reshape(total, *array.shape[2:])[kept] for name, array in values.items()}


def with_log_likelihood(fit: xr.DataTree) -> xr.DataTree:
    """A copy of the fit with the group `log_likelihood`: one term for each person and draw.

    ArviZ's own `loo` needs that group. `ltabayes.loo` does not, and is far lighter.
    """
    model = model_of(fit)
    model.panel.needs_simple_sample(*NO_TERMS)
    values, posterior = values_of(fit, model), fit["posterior"]
    size = posterior.sizes["chain"] * posterior.sizes["draw"] * model.panel.n_people
    if size > MAX_LOG_LIKELIHOOD:
        raise InputError(
            f"A log-likelihood for every draw and person would be {size:,} numbers, and the limit "
            f"is {MAX_LOG_LIKELIHOOD:,}. ltabayes.loo works without it."
        )
    by_person = person_log_likelihood(model, values)
    coords = {dim: posterior[dim].to_numpy() for dim in ("chain", "draw")}
    fit = fit.copy()
    fit["log_likelihood"] = xr.Dataset(
        {"history": (("chain", "draw", "person"), by_person)},
        coords | {"person": np.arange(model.panel.n_people)},
    )
    return fit
