"""A fit's status, and what to tell the user when it is not "converged"."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ltabayes.comparisons.diagnostics import MAX_RHAT, Diagnostics
from ltabayes.comparisons.imposed_order import contradicted_order
from ltabayes.gibbs.exploration import Landscape
from ltabayes.optimize.em import Objective
from ltabayes.optimize.search import Maximum, distance, polish
from ltabayes.spec.variables import Values, take_draws

MOST_DIVERGENT = 0.001
"""Divergences mark a region that a sampler cannot enter. One as rare as this moves no interval."""
APART = 100
"""Modes this many squared standard errors apart tell different stories. Nearer ones are shades of
one, such as the roles that a spare state can take, and are simply averaged over."""
RIVAL_SHARE, MISSED_SHARE = 0.1, 0.02
"""Of the posterior: what another story must hold to be a rival, and what chains may not miss."""
LOOKED_AT = 100
"""So many draws of each chain show which modes it visits."""
NEVER_REACH = "the chains never reach"


class ConvergenceWarning(UserWarning):
    """The draws may not represent the posterior."""


def judge(
    landscape: Landscape, values: Values, stats: Mapping[str, Any], found: Diagnostics, ess: float
) -> dict[str, str]:
    """A fit's `status` and its `warning`, which is empty only if the status is "converged"."""
    theta = landscape.objective.layout.pack(
        take_draws(values, np.s_[:, :: -(-values["pi"].shape[1] // LOOKED_AT)])
    )
    if contradiction := contradicted_order(landscape):
        return {"status": "order contradicted", "warning": contradiction}
    stuck = _stuck(landscape, theta, found.worst_rhat < MAX_RHAT)
    if rivals := "; ".join(filter(None, [_rivals(landscape), stuck])):
        advice = "Fewer states, constraints or informative priors may settle it."
        return {"status": "rival modes", "warning": f"Rival modes: {rivals}. {advice}"}
    return judge_mixing(stats, found, ess)


def judge_mixing(stats: Mapping[str, Any], found: Diagnostics, ess: float) -> dict[str, str]:
    """`judge`, by the draws alone."""
    if shortfall := " and ".join(filter(None, [found.shortfall(ess), too_divergent(stats)])):
        return {"status": "not converged", "warning": f"Not converged: {shortfall}."}
    return {"status": "converged", "warning": ""}


def too_divergent(stats: Mapping[Any, Any]) -> str:
    """Say if too many of a sampler's transitions diverged; else empty."""
    diverging = np.asarray(stats.get("diverging", False), dtype=bool)
    if diverging.mean() <= MOST_DIVERGENT:
        return ""
    return (
        f"{diverging.sum():,} of {diverging.size:,} transitions diverged (needs at most "
        f"{MOST_DIVERGENT:.1%})"
    )


def _height(objective: Objective, maximum: Maximum) -> str:
    return f"{maximum.log_likelihood @ objective.likelihood.model.histories.weight:,.1f}"


def _rivals(landscape: Landscape) -> str:
    """Say if modes that lie far apart each hold much of the posterior."""
    objective, maxima, shares = landscape.objective, landscape.maxima, landscape.shares
    signatures = np.array([maximum.log_likelihood for maximum in maxima])
    weight = objective.likelihood.model.histories.weight
    if shares[distance(weight, signatures, signatures[0]) > APART].sum() < RIVAL_SHARE:
        return ""
    listed = ", ".join(
        f"{share:.0%} near log-likelihood {_height(objective, maximum)}"
        for maximum, share in zip(maxima, shares, strict=True)
        if share >= MISSED_SHARE
    )
    return f"the posterior has {listed}"


def _stuck(landscape: Landscape, theta: np.ndarray, mixed: bool) -> str:
    """Say if chains (chain, draw, theta) miss a mode, or, unless `mixed`, sit in different ones."""
    if not mixed and (apart := in_different_modes(landscape.objective, theta, landscape.maxima)):
        return apart
    due = landscape.shares - 2 * landscape.errors > MISSED_SHARE
    visits = _visits(landscape.objective, theta, landscape.maxima) if len(due) > 1 else due[None]
    for at in np.flatnonzero(due & ~visits.any(axis=0)):
        return (
            f"{NEVER_REACH} one that holds {landscape.shares[at]:.0%} of the posterior, "
            f"with log-likelihood {_height(landscape.objective, landscape.maxima[at])}"
        )
    return ""


def in_different_modes(objective: Objective, theta: np.ndarray, known: list[Maximum]) -> str:
    """Say if chains (chain, draw, theta) keep to different modes, known or not; else empty."""
    maxima = polish(objective, theta[:, -1], known)
    visits = _visits(objective, theta, maxima)
    if np.ptp(visits, axis=0).max() <= 0.5:
        return ""
    heights = ", ".join(_height(objective, maxima[home]) for home in visits.argmax(axis=1))
    return f"the chains sit in different modes, with log-likelihoods {heights}"


def _visits(objective: Objective, theta: np.ndarray, maxima: list[Maximum]) -> np.ndarray:
    """The share of each chain's draws that lie nearest to each maximum, (chain, maximum)."""
    likelihood = objective.likelihood
    weight = likelihood.model.histories.weight
    distances = sum(
        np.array([distance(weight[part], own, m.log_likelihood[part]) for m in maxima])
        for part, own in likelihood.by_piece(theta)
    )
    nearest = np.argmin(distances, axis=0).reshape(theta.shape[:2])
    return (nearest[..., None] == np.arange(len(maxima))).mean(axis=1)
