"""The groups that ArviZ's predictive and prior plots need."""

import math
from collections.abc import Callable, Iterable
from typing import Literal

import numpy as np
import xarray as xr

from ltabayes.comparisons.inference_data import model_of, pooled, values_of, with_log_likelihood
from ltabayes.data.errors import InputError
from ltabayes.data.panel import KINDS, Panel
from ltabayes.progress import progress_bar
from ltabayes.sampling.densities import log_jacobian, log_prior_of
from ltabayes.spec.arguments import one_of, whole_number
from ltabayes.spec.labels import follow, number_states
from ltabayes.spec.model import LTA
from ltabayes.spec.simulation import NO_REPLICATES, draw_prior, replicate
from ltabayes.spec.symmetry import find_symmetry
from ltabayes.spec.variables import Values, evenly, take_draws

type By = Literal["family", "item", "person"]
USUAL_ANSWERS, MOST_ANSWERS = 20_000_000, 1_000_000_000
"""Over all replicates: by default, and at most."""
WHOLE = ("counts",)
"""ArviZ tells what is discrete by its type, and these are kept as floats."""
FEWEST_DRAWS, USUAL_PRIOR_DRAWS = 20, 1_000


def with_predictive(
    fit: xr.DataTree,
    by: By = "family",
    *,
    draws: int | None = None,
    seed: int | None = 0,
    progressbar: bool = True,
) -> xr.DataTree:
    """A copy of the fit with replicates of its panel in `posterior_predictive`.

    Most of ArviZ's predictive plots need a plain list without gaps. So that group, and
    `observed_data` to match, list just the answers that were given, with their `person`, `wave` and
    `item` as coordinates. A categorical answer is its position among the levels, from 0.

    Parameters
    ----------
    fit : DataTree
    by : "family", "item" or "person"
        What the variables are. "family" gives `answers` to the categorical items, `measures` and
        `counts`. "item" gives one for each item. "person" gives `history`, each person's mean
        answer in standard deviations of the items, with the log-likelihood that LOO plots need.
    draws : int, optional
        About how many replicates to make, at evenly spaced draws. By default one at every draw, up
        to 20 million answers in all. With ``by="person"`` the whole fit is thinned to match.
    seed : int, optional
    progressbar : bool

    Examples
    --------
    >>> az.plot_ppc_rootogram(with_predictive(fit, "item"))
    """
    model = model_of(fit)
    model.panel.needs_simple_sample(*NO_REPLICATES)
    values = values_of(fit, model)
    chains, length = model.draw_axes(values)
    wanted = _affordable(model, draws, chains * length) // chains
    kept = evenly(np.clip(wanted, 1, length), length)
    some = pooled(take_draws(values, np.s_[:, kept]))
    each = (take_draws(some, draw) for draw in range(chains * len(kept)))
    coords = {
        "chain": fit["posterior"]["chain"].to_numpy(),
        "draw": fit["posterior"]["draw"].to_numpy()[kept],
    }
    if by == "person":
        fit = with_log_likelihood(fit.isel(draw=kept) if len(kept) < length else fit)
    return _with_replicates(
        fit, "posterior_predictive", model.near(some), each, coords, by, seed, progressbar
    )


def with_prior(
    fit: xr.DataTree,
    by: By = "family",
    *,
    draws: int | None = None,
    seed: int | None = 0,
    progressbar: bool = True,
) -> xr.DataTree:
    """A copy of the fit with the groups `prior`, `prior_predictive` and `log_prior`.

    The states of each prior draw are numbered as a fit's are, so that each has a prior to set
    beside its posterior. `log_prior` is each variable's density at the posterior's draws, as in
    PyMC; that of an ordered model leaves out a constant. Its `jacobian` makes ArviZ's `psense`
    scale the prior as `prior_sensitivity` does, without which a flat one could not be scaled.
    The arguments are those of `with_predictive`, with at most 1,000 draws by default.
    """
    model, rng = model_of(fit), np.random.default_rng(seed)
    count, symmetry = _affordable(model, draws, USUAL_PRIOR_DRAWS), find_symmetry(model)
    each = [draw_prior(model, rng) for _ in range(count)]
    numbered = [number_states(model, symmetry, take_draws(own, None)) for own in each]
    prior = {name: np.concatenate([own[name] for own in numbered]) for name in model.variables}
    posterior = values_of(fit, model)
    prior = follow(model, prior, pooled(posterior))  # whose states may have been reordered
    coords = {"chain": np.zeros(1, int), "draw": np.arange(count)}
    fit = _with_replicates(fit, "prior_predictive", model, each, coords, by, rng, progressbar)
    variables, labels = model.variables.items(), fit["posterior"].to_dataset().coords
    fit["prior"] = xr.Dataset(
        {name: ((*coords, *v.dims), prior[name][None]) for name, v in variables},
        coords | {dim: own for _, v in variables for dim, own in v.coords.items()},
    )
    fit["log_prior"] = xr.Dataset(
        {name: ((*coords,), log_prior_of(v, posterior[name])) for name, v in variables}
        | {"jacobian": ((*coords,), log_jacobian(model.variables, posterior))},
        {dim: labels[dim] for dim in coords},
    )
    return fit


def _affordable(model: LTA, draws: int | None, usual: int) -> int:
    size = model.panel.n_people * model.panel.n_waves * len(model.panel.item_names)
    if draws is None:
        draws = min(usual, max(USUAL_ANSWERS // size, FEWEST_DRAWS))
    if whole_number("draws", draws) * size > MOST_ANSWERS:
        raise InputError(
            f"{draws:,} replicates would hold {draws * size:,} answers, and the limit is "
            f"{MOST_ANSWERS:,}. Ask for fewer draws, or use predictive_check."
        )
    return draws


def _with_replicates(
    fit: xr.DataTree,
    group: str,
    model: LTA,
    each: Iterable[Values],
    coords: Values,
    by: By,
    seed: int | np.random.Generator | None,
    progressbar: bool,
) -> xr.DataTree:
    one_of("by", by, ("family", "item", "person"))
    rng, shape = np.random.default_rng(seed), tuple(map(len, coords.values()))
    observed, arrange = (_by_person if by == "person" else _listed)(model.panel.one_row_each(), by)
    arrays = {str(n): np.empty((math.prod(shape), a.size), a.dtype) for n, a in observed.items()}
    with progress_bar(progressbar) as bar:
        for draw, values in enumerate(bar.track(each, math.prod(shape), description="replicating")):
            own = model.near(values) if group.startswith("prior") else model
            for name, array in arrange(replicate(own, values, rng)[0]).items():
                arrays[name][draw] = array
    replicates = {
        name: ((*coords, *observed[name].dims), array.reshape(*shape, -1), observed[name].attrs)
        for name, array in arrays.items()
    }
    fit = fit.copy()
    for other in {"prior_predictive", "posterior_predictive"} & set(fit.children):
        if fit[other].attrs.get("by") != by:  # it would no longer match the observed data
            del fit[other]
    fit["observed_data"] = observed
    fit[group] = xr.Dataset(replicates, observed.coords, {"by": by}).assign_coords(coords)
    return fit


def _listed(panel: Panel, by: By) -> tuple[xr.Dataset, Callable[[Panel], Values]]:
    """The answers that were given, and a function that picks the same out of a replicate."""
    observed, places, given, first = xr.Dataset(), {}, panel.given, 0
    for kind, array in panel.arrays.items():
        items = np.array(panel.item_names[first : first + array.shape[2]])
        own, first = given[:, :, first : first + len(items)], first + len(items)
        masks = {str(n).replace("/", "\N{DIVISION SLASH}"): own & (items == n) for n in items}
        for name, mask in masks.items() if by == "item" else [(kind, own)] * bool(len(items)):
            person, wave, item = np.nonzero(mask)
            prefix = "" if name == next(iter(KINDS)) and by == "family" else f"{name} "
            labels = {"person": person, "wave": np.array(panel.waves)[wave], "item": items[item]}
            coords = {prefix + key: (prefix + "answer", at) for key, at in labels.items()}
            answers = array[mask].astype(int) if kind in WHOLE else array[mask]
            observed[name] = xr.DataArray(answers, coords, prefix + "answer")
            places[name] = kind, np.flatnonzero(mask)
    return observed, lambda new: {n: new.arrays[kind].take(at) for n, (kind, at) in places.items()}


def _by_person(panel: Panel, by: By) -> tuple[xr.Dataset, Callable[[Panel], Values]]:
    """Each person's mean answer, and a function that gives the same of a replicate."""
    answers = panel.by_person().astype(float)
    centre, scale = np.nanmean(answers, axis=(0, 1)), np.nanstd(answers, axis=(0, 1))
    count = np.maximum(panel.given.sum(axis=(1, 2)), 1)

    def means(new: Panel) -> Values:
        total = np.nansum((new.by_person() - centre) / np.where(scale > 0, scale, 1), axis=(1, 2))
        return {"history": (total / count).round(9)}  # so that equal means tie

    coords = {"person": np.arange(len(count))}
    return xr.Dataset({"history": ("person", means(panel)["history"])}, coords), means
