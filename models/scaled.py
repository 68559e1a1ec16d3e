"""`forward` without an exponential for each pair of states, and the models that may use it."""

import math

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad

from ltabayes.models.halves import Half, by_wave
from ltabayes.models.parts import SAFE_LOG_ODDS, Tensor, rules_out
from ltabayes.models.priors import LEAST_PLAIN_CONCENTRATION
from ltabayes.spec.blocks.base import Block
from ltabayes.spec.model import LTA
from ltabayes.spec.priors import Dirichlet

TINY = 1e-150
"""The least probability of a state. A likelihood may hold the product of two such."""


def scaled_forward(
    initial: Tensor, transitions: Tensor, emissions: Tensor, table: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """`forward` in plain probabilities, and the logarithm of what was divided out, (..., chain).

    With a `table` of matrices, `transitions` are positions along its last axis. Looking them up
    wave by wave stays in the processor's cache.
    """

    def step(move: Tensor, emission: Tensor, alpha: Tensor, *_: Tensor) -> list[Tensor]:
        joint, tau = alpha * emission, move if table is None else table[..., move]
        scale = disconnected_grad(joint.sum(axis=-2))
        if tau.ndim == 2:
            predicted = tau.T @ joint
        else:
            predicted = ((tau if move.ndim else tau[..., None]) * joint[..., None, :]).sum(axis=-3)
        return [predicted / scale[..., None, :] + TINY, scale]

    alphas, scales = pytensor.scan(
        step,
        sequences=[transitions, emissions],
        outputs_info=[initial + pt.zeros_like(emissions[0]), None],
        non_sequences=[] if table is None else [table],
        return_updates=False,
    )
    return alphas[-1], pt.log(scales).sum(axis=0)


def scaled_meet(
    early: Half, late: Half, initial: Tensor, transitions: Tensor, log_emissions: Tensor
) -> Tensor:
    """As `meet`, but `initial` and `transitions` are plain probabilities."""
    peak = disconnected_grad(log_emissions.max(axis=-2))
    emissions = pt.exp(log_emissions - peak[..., None, :])
    before, after = initial[..., early.case] + TINY, emissions[..., late.case]
    divided, after_divided = 0, peak[..., late.case]
    if early.steps:
        before, scale = scaled_forward(before, *_steps(early, transitions, emissions))
        divided = (scale + peak[..., early.steps[1]].sum(axis=-2))[..., early.chain]
    if late.steps:
        end, backwards = pt.ones_like(initial[..., 0, None]), transitions.swapaxes(-3, -2)
        beta, scale = scaled_forward(end, *_steps(late, backwards, emissions))
        after, after_divided = after * beta, after_divided + scale
        after_divided += peak[..., late.steps[1]].sum(axis=-2)
    total = (before[..., early.chain] * after[..., late.chain]).sum(axis=-2)
    return pt.log(total) + disconnected_grad(divided + after_divided[..., late.chain])


def _steps(half: Half, transitions: Tensor, emissions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    return half.steps[0], by_wave(half, transitions, emissions)[1], transitions


def can_rule_out(model: LTA) -> bool:
    """Whether a state can be as good as impossible for somebody, before their answers are seen.

    Unless a block says so or its prior is sparse, a first state or a move keeps its probability
    near 1 / people or above, and every wave refills every state.
    """
    return any(rules_out(own, model.design) or _is_sparse(own) for own in model.blocks.chain)


def _is_sparse(block: Block) -> bool:
    """Whether its prior lets a probability that nobody needs fall below `TINY`."""
    return any(
        (variable.prior.concentration[variable.free] < LEAST_PLAIN_CONCENTRATION).any()
        for variable in block.variables.values()
        if isinstance(variable.prior, Dirichlet)
    )


def needs_logs(model: LTA) -> bool:
    """Whether, within the posterior, somebody's answers could bring back a state that is ruled out.

    Staying put in place of a forbidden move misfits at most half the waves, or all of them if some
    answers or first states are impossible. Under Dirichlet priors each answer or move in them costs
    no more than one that nobody else gave. Others, and sparse ones, have no limit.
    """
    panel, transition = model.panel, model.blocks.transition
    counted = {n: a.concentration for n, a in model.prior.items() if isinstance(a, Dirichlet)}
    bounded = all(
        own.variables.keys() <= counted.keys() and not _is_sparse(own)
        for own in model.blocks.emissions
    )
    if (
        model.blocks.rates
        or not bounded
        or (transition and not transition.allowed.diagonal().all())
    ):
        return can_rule_out(model)
    free_to_stay = not (model.blocks.masks or model.start or model.misreport is not None)
    counts = np.concatenate([own[own > 0] for own in counted.values()])
    surprise = math.log((panel.n_people * panel.n_waves + counts.sum()) / counts.min())
    waves = max(panel.n_waves // 2, 1) if free_to_stay else panel.n_waves
    evidence = waves * (len(panel.item_names) + 1) * surprise
    return evidence > SAFE_LOG_ODDS and can_rule_out(model)
