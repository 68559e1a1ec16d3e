"""One sweep of the sampler, and the compiled loop that repeats it."""

import math
from typing import NamedTuple

import numpy as np

from ltabayes.exact.arrays import Blocks, Tree, Work
from ltabayes.exact.compiled import inner, kernel
from ltabayes.exact.emissions import count_answers, fill_probabilities
from ltabayes.exact.forward import forward
from ltabayes.exact.layout import Prior
from ltabayes.gibbs.conditionals import draw_gaussians, draw_regressions, draw_simplexes, in_order
from ltabayes.gibbs.ffbs import draw_counts
from ltabayes.gibbs.marginal import Proposal, log_prior, log_reference, propose, unwhiten, whiten


class Record(NamedTuple):
    """What a run of sweeps writes down: a row for each draw."""

    theta: np.ndarray
    log_likelihood: np.ndarray
    acceptance: np.ndarray


@kernel
def run_sweeps(
    tree: Tree,
    blocks: Blocks,
    prior: Prior,
    proposal: Proposal,
    work: Work,
    white: np.ndarray,
    rng: np.random.Generator,
    record: Record,
    sweeps_per_draw: int,
) -> None:
    """Fill `record`, continuing from the parameters at the head of `work.table`."""
    for sweep in range(len(record.theta) * sweeps_per_draw):
        draw = sweep // sweeps_per_draw
        # 1. Parameters given the answers, by Metropolis steps; this leaves them filtered forward.
        record.log_likelihood[draw], record.acceptance[draw] = _marginal_steps(
            tree, blocks, prior, proposal, work, white, rng, record.theta[draw]
        )
        # 2. Trajectories given the parameters, by backward sampling.
        draw_counts(tree, work, rng)
        count_answers(blocks.answers, blocks.measures, work)
        # 3. Parameters given the trajectories.
        draw_simplexes(prior, work, rng)
        draw_gaussians(blocks.measures, prior, work, rng)
        draw_regressions(blocks.tilts, prior, work, rng)


@inner
def _copy(source: np.ndarray, target: np.ndarray, size: int) -> None:
    for position in range(size):
        target[position] = source[position]


@inner
def _marginal_steps(
    tree: Tree,
    blocks: Blocks,
    prior: Prior,
    proposal: Proposal,
    work: Work,
    white: np.ndarray,
    rng: np.random.Generator,
    theta: np.ndarray,
) -> tuple[float, float]:
    """Take the steps, write the result to `theta`, and return its log-likelihood and the share
    of steps accepted. The table holds each candidate; `white` is room for two points.
    """
    table, current, proposed = work.table, white[0], white[1]
    _copy(table, theta, len(theta))
    fill_probabilities(blocks.answers, blocks.measures, blocks.tilts, work)
    log_likelihood = forward(tree, work)
    if proposal.steps == 0:
        return log_likelihood, math.nan

    whiten(proposal, theta, current)
    weight = log_likelihood + log_prior(prior, proposal.chart, theta) - log_reference(current)
    accepted, filtered = 0, True
    for _ in range(proposal.steps):
        propose(proposal.correlation, current, rng, proposed)
        unwhiten(proposal, proposed, table)
        prior_weight = log_prior(prior, proposal.chart, table) - log_reference(proposed)
        if prior_weight == -math.inf or not in_order(prior.order, table):
            continue
        fill_probabilities(blocks.answers, blocks.measures, blocks.tilts, work)
        candidate = forward(tree, work)
        filtered = math.log(rng.random()) < candidate + prior_weight - weight
        if filtered:
            log_likelihood, weight, accepted = candidate, candidate + prior_weight, accepted + 1
            _copy(table, theta, len(theta))
            _copy(proposed, current, len(current))

    _copy(theta, table, len(theta))
    if not filtered:
        fill_probabilities(blocks.answers, blocks.measures, blocks.tilts, work)
        forward(tree, work)
    return log_likelihood, accepted / proposal.steps
