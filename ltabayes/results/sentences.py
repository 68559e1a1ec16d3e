"""A fit in plain sentences: who stays and who moves, and a methods paragraph."""

import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr

from ltabayes.comparisons.convergence import diagnose
from ltabayes.comparisons.inference_data import model_of, values_of
from ltabayes.data.values import counted
from ltabayes.results.parameters import estimates
from ltabayes.results.trends import flows, prevalence
from ltabayes.spec.describe import blocks, prior_texts
from ltabayes.spec.model import LTA

SAMPLERS = {
    "gibbs": "forward-filter backward-sample Gibbs sampling",
    "pymc": "the No-U-Turn sampler, with the states summed out by the forward algorithm",
}
LIBRARIES = {"gibbs": ["numba"], "pymc": ["pymc", "nutpie"]}


def _listing(phrases: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))


def _called(state: Any) -> str:
    return f'"{state}"' if isinstance(state, str) else f"state {state}"


def _percent(share: float) -> str:
    return "under 1%" if 0 < share < 0.005 else "over 99%" if 0.995 <= share < 1 else f"{share:.0%}"


def findings(fit: xr.DataTree) -> list[str]:
    """Who stays and who moves, from posterior means over everybody in the sample."""
    model = model_of(fit)
    names, waves = [_called(state) for state in model.coords["state"]], model.panel.waves
    if model.states == 1:
        return ["With one state, everybody is alike and nobody moves."]
    shares = prevalence(fit, by_group=False)["mean"].to_numpy().reshape(len(waves), -1)
    if len(waves) == 1:
        sizes = [f"{_percent(share)} in {n}" for share, n in zip(shares[0], names, strict=True)]
        return [f"Of all people, there are {_listing(sizes)}."]

    sentences = _moves(fit, model, names)
    change = shares[-1] - shares[0]
    trends = [
        f"{names[state]} {verb} from {_percent(shares[0, state])} to {_percent(shares[-1, state])}"
        for verb, state in (("grows", change.argmax()), ("shrinks", change.argmin()))
        if abs(change[state]) >= 0.015
    ]
    trend = f"{_listing(trends)} of people" if trends else "the states' shares hardly change"
    sentences.append(f"Between waves {waves[0]} and {waves[-1]}, {trend}.")
    if model.stayers:
        stayers = estimates(fit, "stayer_share").iloc[0]
        sentences.append(
            f"These figures include the stayers, who never change state: {stayers['mean']:.0%} of "
            f"people (95% interval {stayers['lower']:.0%} to {stayers['upper']:.0%})."
        )
    return sentences


def _moves(fit: xr.DataTree, model: LTA, names: list[str]) -> list[str]:
    if model.variables["tau"].fixed.ndim == 2 and not (
        model.transition_covariates or model.stayers
    ):
        tau, scope = estimates(fit, "tau")["mean"].to_numpy().reshape(len(names), -1), "Of"
    else:
        flow = flows(fit)["mean"].to_numpy().reshape(-1, len(names), len(names)).sum(axis=0)
        tau, scope = flow / flow.sum(axis=1, keepdims=True), "Over all people and waves, of"
    sentences = []
    for origin, name in enumerate(names):
        leaving = np.where(np.arange(len(names)) == origin, 0, tau[origin])
        if not leaving.any():
            sentences.append(f"The model lets nobody leave {name}.")
            continue
        ranked = np.argsort(-leaving)
        commonest = [ranked[0], *(state for state in ranked[1:2] if leaving[state] >= 0.05)]
        parts = [f"{_percent(leaving[state])} move to {names[state]}" for state in commonest]
        stay = f"{_percent(tau[origin, origin])} stay" + " at the next wave" * (not sentences)
        opening = "Of" if sentences else scope
        sentences.append(f"{opening} those in {name}, {_listing([stay, *parts])}.")
    if np.ptp(tau.diagonal()) >= 0.01:
        most, least = names[tau.diagonal().argmax()], names[tau.diagonal().argmin()]
        sentences.append(f"The stickiest is {most}, and the most volatile is {least}.")
    return sentences


def methods(fits: Mapping[str, xr.DataTree], verdict: str | None = None) -> str:
    """A paragraph for a paper's methods section, with the seeds and the versions."""
    model = model_of(first := next(iter(fits.values())))
    panel = model.panel
    kind = "latent transition" if panel.n_waves > 1 else "latent class"
    sentences = [
        f"We fitted a Bayesian {kind} model with {counted(model.states, 'state')} to "
        f"{counted(len(panel.item_names), 'item')} answered by "
        f"{counted(panel.n_people, 'person', 'people')} at {counted(panel.n_waves, 'wave')} "
        f"({'; '.join(f'{block}: {text}' for block, text in blocks(model).items())}).",
        "Missing answers were taken to be missing at random.",
        f"The priors were {_listing([f'{n} ~ {text}' for n, text in prior_texts(model).items()])}.",
        *(_sampling(name, fit, model) for name, fit in fits.items()),
        "State labels were aligned across draws before they were summarised.",
    ]
    if verdict:
        sentences.append(
            "The runs' posterior means, spreads and tails were tested against Monte Carlo error, "
            f'with the verdict "{verdict}".'
        )
    libraries = [name for fit in fits.values() for name in LIBRARIES.get(fit.attrs["engine"], [])]
    versions = [f"{name} {version(name)}" for name in dict.fromkeys([*libraries, "arviz", "numpy"])]
    sentences.append(
        "Intervals are 95% equal-tailed posterior intervals. The fit was made by ltabayes "
        f"{first.attrs['ltabayes_version']}, and this report with Python "
        f"{platform.python_version()}, {_listing(versions)}."
    )
    return " ".join(sentences)


def _sampling(name: str, fit: xr.DataTree, model: LTA) -> str:
    sampler = SAMPLERS.get(fit.attrs["engine"], "an outside sampler, whose priors are assumed")
    if fit.attrs["engine"] == "gibbs" and "acceptance_rate" in fit["sample_stats"]:
        sampler += " with Metropolis steps on the marginal posterior"
    sizes, found = fit["posterior"].sizes, diagnose(model, values_of(fit, model))
    seed = f", seed {fit.attrs['seed']}" if "seed" in fit.attrs else ""
    return (
        f'The run "{name}" used {sampler} ({counted(sizes["chain"], "chain")} of '
        f"{sizes['draw']:,} kept draws{seed}; largest R-hat {found.worst_rhat:.3f}, smallest "
        f"effective sample size {found.least_ess:,.0f}; {fit.attrs['status']})."
    )
