"""A fit in plain sentences: who stays and who moves, and a methods paragraph."""

import platform
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from ltabayes.comparisons.convergence import ConvergenceWarning
from ltabayes.comparisons.diagnostics import diagnose
from ltabayes.comparisons.inference_data import values_of
from ltabayes.data.describe import length_of
from ltabayes.data.panel import SILENT, Panel
from ltabayes.data.values import counted, listing
from ltabayes.optimize.maximum import ENGINE, ERRORS, MaximumLikelihood
from ltabayes.results.report.privacy import SmallCells
from ltabayes.results.tables.common import (
    REAL,
    SHARE,
    Fit,
    NoMeaning,
    described,
    intervals,
    is_lasting,
    unpack,
)
from ltabayes.results.tables.population import affordable, occupancy, population_of
from ltabayes.results.tables.rates import survival
from ltabayes.results.tables.sharing import shown
from ltabayes.results.tables.trends import durations
from ltabayes.spec.describe import phrases, states_of
from ltabayes.spec.model import LTA

SAMPLERS = {
    "gibbs": "forward-filter backward-sample Gibbs sampling",
    "pymc": "the No-U-Turn sampler, with the states summed out by the forward algorithm",
}
LIBRARIES = {"gibbs": ["numba"], "pymc": ["pymc", "nutpie"], ENGINE: ["numba"]}
SURE = 0.975
"""The probability that a claim needs: as much as one end of a 95% interval has."""
NOTABLE_CHANGE = 0.015
"""A smaller change in a state's share could vanish in rounding."""
SLIGHT_CHANGE = 0.05
"""Shares hardly change if none strays this far from where it began."""
NOTABLE_MOVE = 0.05
"""A state's second commonest move is named if it is this likely."""


def _called(state: Any) -> str:
    return f'"{state}"' if isinstance(state, str) else f"state {state}"


def _percent(share: float) -> str:
    return "under 1%" if 0 < share < 0.005 else "over 99%" if 0.995 <= share < 1 else f"{share:.0%}"


def _estimates(fit: Fit, draws: np.ndarray, bounds: tuple[float, float] = SHARE) -> pd.DataFrame:
    """A row for each entry of draws (draw, ...), or of the steps of maximum likelihood."""
    return intervals(draws, pd.RangeIndex(draws[0].size), 2 * SURE - 1, fit, bounds)


def _share(fit: Fit, draws: np.ndarray, what: str) -> str:
    """A share, and its 95% interval in brackets unless that rounds to one figure."""
    mean, lower, upper = map(_percent, _estimates(fit, draws).loc[0, ["mean", "lower", "upper"]])
    return f"{mean} {what}" + f" ({lower} to {upper})" * (lower != upper)


def _is_sure(fit: Fit, margins: np.ndarray) -> bool:
    """Whether the data support the claim that all `margins` (draw, ...) are above 0."""
    if isinstance(fit, MaximumLikelihood):
        return bool((_estimates(fit, margins, REAL)["lower"] > 0).all())
    return bool((margins.reshape(len(margins), -1) > 0).all(axis=1).mean() >= SURE)


def _leaders(fit: Fit, shares: np.ndarray, count: int = 1, sign: int = 1) -> list[int]:
    """The `count` largest (or by `sign` smallest) of (draw, rival), if they surely lead."""
    found = _estimates(fit, shares)
    ahead, rest = np.split(np.argsort(-sign * found["mean"].to_numpy(), kind="stable"), [count])
    if len(rest) and "boundary" in found and found["boundary"][ahead].any():
        return []  # its standard error of 0 would make any lead look sure
    is_clear = _is_sure(fit, sign * (shares[:, ahead, None] - shares[:, None, rest]))
    return ahead.tolist() if is_clear else []


def findings(fit: Fit, rule: SmallCells | None = None) -> list[str]:
    """Who stays and who moves, as far as the data support it.

    Under a `rule`, the sentences pool only the groups, waves and moves that it shows.
    """
    model, values = unpack(fit)
    if model.states == 1:
        return ["With one state, the model lets nobody move."]
    if not model.panel.waves:
        return _over_time(fit, model)
    names, sample = [_called(state) for state in model.coords["state"]], population_of(model)
    groups = [{"group": group} for group in model.coords["group"]] or [{}]
    values = affordable(values, len(sample.people) * model.panel.n_waves * model.states**2)
    shares, flows = occupancy(model, values, sample, len(groups))
    people = np.bincount(model.design.group, model.panel.represented, len(groups))[:, None]

    def weights(dim: str, of: str) -> np.ndarray:
        """The people in each cell (group, dim) that may be shown."""
        cells = [[g | {dim: label, of: None} for label in model.coords[dim]] for g in groups]
        return people * [[not (rule and rule.withholds(cell)) for cell in row] for row in cells]

    sentences, at_wave, on_move = [], weights("wave", "state"), weights("move", "to_state")
    if not is_lasting(model):
        sentences += _wave_by_wave(fit, model, names, shares, flows, at_wave, on_move)
    elif on_move.any():
        name = model.blocks.chain[1].tau.name
        is_plain = values[name].ndim == 3 and not model.remarks(name)
        flow = values[name] if is_plain else np.einsum("gm,dgmab->dab", on_move, flows)
        over = "all people and waves" if on_move.all() else "the groups and waves that are shown"
        scope = "Of" if is_plain else f"Over {over}, of"
        tau = flow / np.maximum(flow.sum(axis=2, keepdims=True), np.finfo(float).tiny)
        sentences += _moves(fit, tau, model.allowed, names, scope)
        if model.formulas.get("transition"):
            sentences.append(
                "These shares follow the people who are in each state. The table of transitions "
                "gives every state the whole sample's covariates, so it can differ."
            )
    weight = at_wave.max(axis=1)
    if is_lasting(model) and weight.any() and (waves := at_wave[weight > 0].all(axis=0)).any():
        pooled = np.average(shares[:, :, waves], axis=1, weights=weight)
        sentences.append(_trend(fit, pooled, np.array(model.panel.waves)[waves].tolist(), names))
    for mixture in model.blocks.mixtures:
        (name,), remark = mixture.variables, mixture.remarks().get("findings")
        if remark and not (rule and rule.withholds({"parameter": name})):
            sentences.append(f"{remark}: {_share(fit, values[name], 'of people')}.")
    chains = model.components(values, model.blocks.initial)  # if they have their own pi and tau
    for number, (share, own) in enumerate(chains if len(chains) > 1 and on_move.all() else (), 1):
        sentence = f"Component {number} holds {_share(fit, share, 'of people')}"
        if is_lasting(model):
            stays = (
                np.einsum("dgmaa->d", occupancy(model.unmixed(), own, sample)[1]) / on_move.shape[1]
            )
            sentence += f", of whom {_share(fit, stays, 'stay')} from one wave to the next"
        sentences.append(f"{sentence}.")
    if rule and not (at_wave.all() and on_move.all()):
        few = f"fewer than {rule.fewest} people"
        sentences.append(f"These findings leave out groups, waves and moves with {few}.")
    return sentences


def _over_time(fit: Fit, model: LTA) -> list[str]:
    """With visit times: how long stays last, and who is left. The tables obey any rule."""
    sentences, unit = [], " days" * bool(getattr(model.panel, "dated", False))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        table = shown(durations(fit, by_group=False)).reset_index()
        for row in table[table["quantity"] == "spell"].itertuples():
            time, lower, upper = (
                f"{float(f'{n:.3g}'):,g}" for n in (row.median, row.lower, row.upper)
            )
            sentences.append(
                f"A stay in {_called(row.state)} lasts {time}{unit} on average "
                f"({lower} to {upper})."
            )
        with suppress(NoMeaning):
            left = shown(survival(fit, by_group=False))
            for time, row in left.iloc[len(left) // 2 :][:1].iterrows():
                mean, lower, upper = (_percent(1 - row[end]) for end in ("mean", "upper", "lower"))
                sentences.append(
                    f"Within a time of {time:g}{unit} from their first visit, {mean} of people "
                    f"({lower} to {upper}) enter a state that nobody leaves."
                )
    return sentences


def _wave_by_wave(
    fit: Fit,
    model: LTA,
    names: list[str],
    shares: np.ndarray,
    flows: np.ndarray,
    at_wave: np.ndarray,
    on_move: np.ndarray,
) -> list[str]:
    """Where no state lasts: each wave's states, and where their people go next."""
    sentences, counts, waves = [], model.exists.sum(axis=1), model.panel.waves
    for wave, count in enumerate(counts):
        if at_wave[:, wave].any():
            own = np.average(shares[:, :, [wave]], axis=1, weights=at_wave[:, wave])
            sentences.append(_trend(fit, own, [waves[wave]], names[:count]))
        for origin in range(count) if on_move[:, wave : wave + 1].any() else ():
            flow = on_move[:, wave] @ flows[:, :, wave, origin, : counts[wave + 1]]
            flow /= flow.sum(axis=1, keepdims=True) + np.finfo(float).tiny
            parts = [_share(fit, own, f"in {names[at]}") for at, own in enumerate(flow.T)]
            sentences.append(
                f"Of those in {names[origin]}, wave {waves[wave + 1]} has {listing(parts)}."
            )
    return sentences


def _moves(
    fit: Fit, tau: np.ndarray, allowed: np.ndarray, names: list[str], scope: str
) -> list[str]:
    """Sentences on draws of one transition matrix, (draw, from_state, to_state)."""
    sentences: list[str] = []
    for origin, name in enumerate(names):
        others = [state for state in np.flatnonzero(allowed[origin]) if state != origin]
        if not others:
            sentences.append(f"The model lets nobody leave {name}.")
            continue
        leaving = tau[:, origin, others]
        counts = (2, 1) if (leaving.mean(axis=0) >= NOTABLE_MOVE).sum() > 1 else (1, 2)
        commonest = _leaders(fit, leaving, counts[0]) or _leaders(fit, leaving, counts[1])
        parts = [_share(fit, leaving[:, at], f"move to {names[others[at]]}") for at in commonest]
        if not parts:
            parts = [_share(fit, leaving.sum(axis=1), "leave") + ", with no clear commonest move"]
        stay = _share(fit, tau[:, origin, origin], "stay" + " at the next wave" * (not sentences))
        opening = "Of" if sentences else scope
        sentences.append(f"{opening} those in {name}, {listing([stay, *parts])}.")

    stays = tau.diagonal(axis1=1, axis2=2)
    ends = {"stickiest": _leaders(fit, stays), "most volatile": _leaders(fit, stays, sign=-1)}
    if sure := [f"{end} is {names[state[0]]}" for end, state in ends.items() if state]:
        sentences.append(f"The {', and the '.join(sure)}.")
    if unsure := [end for end, state in ends.items() if not state]:
        sentences.append(f"No one state is clearly the {' or the '.join(unsure)}.")
    return sentences


def _trend(fit: Fit, shares: np.ndarray, waves: list[str], names: list[str]) -> str:
    """A sentence on draws of the states' shares, (draw, wave, state)."""
    if len(waves) == 1:
        sizes = [_share(fit, shares[:, 0, at], f"in {name}") for at, name in enumerate(names)]
        return f"At wave {waves[0]}, there are {listing(sizes)}."
    first, last = (_estimates(fit, shares[:, wave])["mean"].to_numpy() for wave in (0, -1))
    trends, drift = [], shares[:, 1:] - shares[:, :1]
    for verb, sign in (("grows", 1), ("shrinks", -1)):
        sure = sign * (last - first) * [_is_sure(fit, sign * own) for own in drift[:, -1].T]
        if sure[state := sure.argmax()] >= NOTABLE_CHANGE:
            span = f"from {_percent(first[state])} to {_percent(last[state])}"
            trends.append(f"{names[state]} {verb} {span}")
    if trends:
        trend = f"{listing(trends)} of people"
    elif _is_sure(fit, SLIGHT_CHANGE + np.hstack([drift, -drift])):
        trend = f"the states' shares hardly change: by under {100 * SLIGHT_CHANGE:g} points"
    else:
        trend = "the data show no clear rise or fall in any state's share"
    return f"Between waves {waves[0]} and {waves[-1]}, {trend}."


def methods(
    fits: Mapping[str, Fit],
    priors: Mapping[str, str],
    verdict: str | None = None,
    outcomes: Sequence[str] = (),
) -> str:
    """A paragraph for a paper's methods section, with the seeds and the versions."""
    model = described(first := next(iter(fits.values())))
    panel, is_bayesian = model.panel, not isinstance(first, MaximumLikelihood)
    kind = (
        "Bayesian " * is_bayesian + f"latent {'transition' if len(panel.waves) != 1 else 'class'}"
    )
    sentences = [
        f"We fitted a {kind} model with {states_of(model)} to "
        f"{counted(len(panel.item_names), 'item')} answered by "
        f"{counted(panel.respondents.sum(), 'person', 'people')} at "
        f"{length_of(panel)} "
        f"({'; '.join(map(': '.join, phrases(model, model.blocks).items()))}).",
        *_left_out(panel),
        "Missing answers were taken to be missing at random.",
        *["The times of the visits were taken to say nothing of the states."] * (not panel.waves),
    ]
    if isinstance(first, MaximumLikelihood):
        sentences.append(_maximising(first))
    else:
        sentences += [
            f"The priors were {listing([f'{n} ~ {text}' for n, text in priors.items()])}.",
            *(_sampling(name, fit, model) for name, fit in fits.items()),
            "State labels were aligned across draws before they were summarised.",
            "Intervals are 95% equal-tailed posterior intervals.",
        ]
    if panel.survey:
        sentences.append(_design(panel, first))
    sentences += outcomes
    if verdict:
        sentences.append(
            "The runs' posterior means, spreads and tails were tested against Monte Carlo error, "
            f'with the verdict "{verdict}".'
        )
    libraries = [name for fit in fits.values() for name in LIBRARIES.get(fit.attrs["engine"], [])]
    libraries += ["arviz"] * is_bayesian + ["numpy"]
    versions = [f"{name} {version(name)}" for name in dict.fromkeys(libraries)]
    sentences.append(
        f"The fit was made by ltabayes {first.attrs['ltabayes_version']}, and this report with "
        f"Python {platform.python_version()}, {listing(versions)}."
    )
    return " ".join(sentences)


def _left_out(panel: Panel) -> list[str]:
    counts = Counter({SILENT: panel.n_people - int(panel.respondents.sum())})
    for why, people in panel.left_out:
        counts[why] += people
    parts = [f"{counted(n, 'person', 'people')} who {why}" for why, n in counts.items() if n]
    return [f"We left out a further {listing(parts)}."] if parts else []


def _design(panel: Panel, fit: Fit) -> str:
    said = f"The survey's design had {panel.survey}. "
    said += "The likelihood was weighted, with weights scaled to a mean of 1. " * panel.is_weighted
    if not isinstance(fit, MaximumLikelihood):
        return said + "The draws were rescaled to the design-based (sandwich) covariance."
    if fit.attrs["errors"] == "observed":
        return said + "Standard errors ignore the design."
    return said + (
        "The sandwich took units to be sampled with replacement within strata, and intervals use "
        f"Student's t on {fit.degrees_of_freedom:,.0f} degrees of freedom."
    )


def _maximising(fit: MaximumLikelihood) -> str:
    return (
        f"The likelihood was maximised from random starts (seed {fit.attrs['seed']}), and "
        f"{counted(fit.reached, 'start')} reached the best maximum. Standard errors are from "
        f"{ERRORS[fit.attrs['errors']]}, and by the delta method for derived quantities. Intervals "
        "are 95% confidence intervals, on the logit scale for probabilities and the log scale for "
        "odds ratios."
    )


def _sampling(name: str, fit: Any, model: LTA) -> str:
    sampler = SAMPLERS.get(fit.attrs["engine"], "an outside sampler, whose priors are assumed")
    if fit.attrs["engine"] == "gibbs" and model.panel.is_weighted:
        sampler = "Hamiltonian Monte Carlo with the states summed out"
    elif fit.attrs["engine"] == "gibbs" and "acceptance_rate" in fit["sample_stats"]:
        sampler += " with Hamiltonian moves on the marginal posterior"
    sizes, found = fit["posterior"].sizes, diagnose(model.variables, values_of(fit, model))
    seed = f", seed {fit.attrs['seed']}" if "seed" in fit.attrs else ""
    return (
        f'The run "{name}" used {sampler} ({counted(sizes["chain"], "chain")} of '
        f"{sizes['draw']:,} kept draws{seed}; largest R-hat {found.worst_rhat:.3f}, smallest "
        f"effective sample size {found.least_ess:,.0f}; {fit.attrs['status']})."
    )
