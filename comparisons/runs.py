"""What `compare` looks at: each sampler's draws under one labelling, with their diagnostics."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from ltabayes.comparisons import any_draws, plain_draws
from ltabayes.comparisons.alignment import align, are_far_apart, with_labels_of
from ltabayes.comparisons.convergence import too_divergent
from ltabayes.comparisons.design_effects import corrected, uncorrected
from ltabayes.comparisons.diagnostics import Diagnostics, diagnose
from ltabayes.comparisons.inference_data import model_of, pooled, values_of
from ltabayes.comparisons.same_model import mismatch
from ltabayes.data.errors import InputError
from ltabayes.exact.likelihood import total_log_likelihood
from ltabayes.spec.labels import follow, state_features
from ltabayes.spec.model import LTA
from ltabayes.spec.symmetry import find_symmetry
from ltabayes.spec.variables import (
    STATE_DIMS,
    Real,
    Simplexes,
    Values,
    Variable,
    Variables,
    free_labels,
    free_values,
)

LOG_LIKELIHOOD = "log-likelihood"


@dataclass(frozen=True, eq=False)
class Run:
    """A fit under the common labelling. `quantities` is (label, chain, draw)."""

    fit: xr.DataTree
    values: Values
    quantities: np.ndarray
    diagnostics: Diagnostics
    status: str
    warning: str

    @property
    def mixed(self) -> bool:
        """Whether its Monte Carlo errors hold, even if it stopped short of its own goal."""
        return self.status != "rival modes" and not self.shortfall

    @property
    def shortfall(self) -> str:
        """What its draws themselves show to be amiss."""
        return self.diagnostics.shortfall() or too_divergent(self.stats)

    @property
    def stats(self) -> xr.Dataset:
        """What the sampler recorded."""
        return self.fit.children.get("sample_stats", xr.DataTree()).to_dataset()

    @property
    def divergences(self) -> float:
        """NaN for a sampler that records none."""
        return float(self.stats["diverging"].sum()) if "diverging" in self.stats else np.nan

    @property
    def seconds(self) -> float:
        """NaN if nobody timed it."""
        usual = self.fit["posterior"].attrs.get("sampling_time", np.nan)
        return float(self.fit.attrs.get("seconds", usual))


@dataclass(frozen=True, eq=False)
class Runs:
    """Runs by name. `labels` name the free entries of `variables`, and any log-likelihood."""

    runs: dict[str, Run]
    variables: Variables
    labels: list[str]
    model: LTA | None


def runs_of_model(fits: Mapping[str, xr.DataTree]) -> Runs:
    """Fits of one `LTA`, under one labelling."""
    for name, fit in fits.items():
        if "ltabayes_format" not in getattr(fit, "attrs", {}):
            raise InputError(
                f"{name!r} is not a fit. Bring draws of an LTA in with from_draws. For any other "
                "model, say which dimensions run over the states with state_dims=[...]."
            )
    fits = {name: uncorrected(fit) for name, fit in fits.items()}  # what the samplers drew
    models = {name: model_of(fit) for name, fit in fits.items()}
    first, *others = models
    for other in others:
        if reason := mismatch(models[first], models[other]):
            raise InputError(
                f"{first!r} and {other!r} are fits of {reason}. compare checks samplers on one "
                "posterior; to choose between models, use compare_models."
            )
    leader = next((name for name, model in models.items() if model.state_names), first)
    model = models[leader]
    posteriors = {name: plain_draws.posterior_of(fit, repr(name)) for name, fit in fits.items()}
    draws = {name: values_of(fit, model) for name, fit in fits.items()}
    flat = [pooled(values) for values in draws.values()]
    joint = _aligned(model, flat)
    if model.state_names:
        joint = follow(model, joint, pooled(draws[leader]))
    edges, aligned, totals = np.cumsum([0, *(len(own["pi"]) for own in flat)]), {}, {}
    for (name, before), start, end in zip(draws.items(), edges, edges[1:], strict=False):
        after = {v: joint[v][start:end].reshape(array.shape) for v, array in before.items()}
        own = models[name].with_options(state_names=model.state_names)
        aligned[name] = with_labels_of(fits[name], own, before, after)
        aligned[name].attrs["model"] = own.to_json()
        # Computed afresh, so that one formula judges every sampler's draws.
        totals[name] = np.fmax(total_log_likelihood(model, after), -1e30)
    added = [n for n in posteriors[first] if all(n in own for own in posteriors.values())]
    added = [n for n in added if n not in model.variables and _is_parameter(posteriors[first][n])]
    matched = _matched({n: fit["posterior"].to_dataset()[added] for n, fit in aligned.items()}, ())
    values = {
        name: values_of(fit, model) | {str(n): matched[name][n].values for n in added}
        for name, fit in aligned.items()
    }
    variables = model.variables | _variables(matched[first], values, STATE_DIMS)
    shown = {name: corrected(fit) for name, fit in aligned.items()}
    return _examined(shown, variables, values, totals, model)


def _aligned(model: LTA, runs: list[Values]) -> Values:
    """Runs (draw, ...) end to end. Aligned as one long chain, none of them is favoured."""

    def joined(parts: list[Values]) -> Values:
        return {name: np.concatenate([own[name] for own in parts]) for name in model.variables}

    by = find_symmetry(model).by
    if not are_far_apart([state_features(model, own, by) for own in runs]):
        return align(model, joined(runs))
    first, *others = (align(model, own) for own in runs)
    return joined([first, *(follow(model, own, first) for own in others)])


def _is_parameter(array: xr.DataArray) -> bool:
    """An added variable is tested too, unless it has more entries than a model would."""
    return array.dtype.kind == "f" and array[0, 0].size <= any_draws.MOST_FEATURES


def runs_of_any(
    given: Mapping[str, plain_draws.Draws], dims: Sequence[str], names: Sequence[str]
) -> Runs:
    """Any samplers' draws of the variables `names`, or by default of all."""
    idatas = {name: plain_draws.as_inference_data(own, repr(name)) for name, own in given.items()}
    posteriors = {name: plain_draws.posterior_of(own, repr(name)) for name, own in idatas.items()}
    dims = plain_draws.with_implied(list(posteriors.values()), dims)
    states = plain_draws.count_states(posteriors, dims)
    wanted = names or list(dict.fromkeys(str(n) for own in posteriors.values() for n in own))
    for name, own in posteriors.items():
        if absent := [variable for variable in wanted if variable not in own]:
            raise InputError(
                f"{name!r} has no {', '.join(absent)}. Rename its variables, or list those to "
                "compare with var_names=[...]."
            )
        if suspects := [v for v in wanted if plain_draws.holds_states(own[v], states)] * (
            not names
        ):
            raise InputError(
                f"The values of {suspects} may be states, whose labels mean nothing. List the "
                "variables to compare with var_names=[...]."
            )
    matched = _matched({name: own[list(wanted)] for name, own in posteriors.items()}, dims)
    aligned, values, totals = {}, {}, {}
    for name, order in zip(idatas, any_draws.orders(list(matched.values()), dims), strict=True):
        run = any_draws.entries_of(matched[name], dims)
        values[name] = {v: 1.0 * any_draws.permuted(entry, order) for v, entry in run.items()}
        aligned[name] = any_draws.relabelled(idatas[name], order, dims if states > 1 else ())
        terms = aligned[name].children.get("log_likelihood", xr.DataTree()).data_vars.values()
        sums = [t.sum(set(t.dims) - {"chain", "draw"}).transpose("chain", "draw") for t in terms]
        if sums and sums[0].shape == order.shape[:2]:
            totals[name] = np.sum(sums, axis=0)
    totals = totals if len(totals) == len(idatas) else {}
    return _examined(
        aligned, _variables(next(iter(matched.values())), values, dims), values, totals
    )


def _matched(posteriors: dict[str, xr.Dataset], dims: Sequence[str]) -> dict[str, xr.Dataset]:
    """Each variable with its axes and labels in the first run's order, where they are the same."""
    (first, layout), matched = next(iter(posteriors.items())), {}
    for name, posterior in posteriors.items():
        matched[name] = own = xr.Dataset()
        for variable, model in layout.data_vars.items():
            array = posterior[variable]
            array = array.transpose(*model.dims) if set(array.dims) == set(model.dims) else array
            for dim in set(array.indexes) & set(model.indexes) - {"chain", "draw", *dims}:
                if sorted(map(str, array.indexes[dim])) == sorted(map(str, model.indexes[dim])):
                    array = array.reindex({dim: model.indexes[dim]})
            shapes = [
                ", ".join(
                    f"{a.sizes[d]} states" if d in dims else str(a.sizes[d]) for d in a.dims[2:]
                )
                for a in (model, array)
            ]
            if shapes[0] != shapes[1]:
                raise InputError(
                    f"{variable} is ({shapes[0]}) along {model.dims[2:]} in {first!r}, but "
                    f"({shapes[1]}) along {array.dims[2:]} in {name!r}. Check state_dims, which "
                    "must list every run's own names, and that draws begin with (chain, draw)."
                )
            own[variable] = array
    return matched


def _variables(layout: xr.Dataset, values: dict[str, Values], dims: Sequence[str]) -> Variables:
    """What aligned draws show of the variables in `layout`. Constant entries are fixed."""
    variables = {}
    for name, array in layout.data_vars.items():
        draws = np.concatenate(
            [own[str(name)].reshape(-1, *array.shape[2:]) for own in values.values()]
        )
        state_axes = iter(STATE_DIMS[sum(dim in dims for dim in array.dims) > 1 :])
        coords = {
            next(state_axes, str(dim)) if dim in dims else str(dim): array[dim].values.tolist()
            for dim in array.dims[2:]
        }
        is_simplex = coords and draws.min() >= 0 and np.allclose(draws.sum(axis=-1), 1, atol=1e-4)
        support: Any = Simplexes((slice(0, array.shape[-1]),)) if is_simplex else Real()
        variables[str(name)] = Variable(str(name), coords, support, (), np.ptp(draws, axis=0) == 0)
    return variables


def _examined(
    fits: Mapping[str, xr.DataTree],
    variables: Variables,
    values: dict[str, Values],
    log_likelihoods: Values,
    model: LTA | None = None,
) -> Runs:
    runs, labels = {}, free_labels(variables) + [LOG_LIKELIHOOD] * bool(log_likelihoods)
    if not labels:
        raise InputError("No variable of these draws varies, so there is nothing to compare.")
    for name, fit in fits.items():
        quantities = np.moveaxis(free_values(variables, values[name]), -1, 0)
        if log_likelihoods:
            quantities = np.vstack([quantities, [log_likelihoods[name]]])
        judged = fit.attrs.get("status", "converged"), fit.attrs.get("warning", "")
        run = Run(fit, values[name], quantities, diagnose(variables, values[name]), *judged)
        if run.status == "converged" and run.shortfall:
            run = replace(run, status="not converged", warning=f"Not converged: {run.shortfall}.")
        fit.attrs = fit.attrs | {"status": run.status, "warning": run.warning}
        runs[name] = run
    return Runs(runs, variables, labels, model)
