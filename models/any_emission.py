"""The likelihood of a chain with any PyMC emissions, by the same scans as our own model's."""

import math
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import support_point
from pymc.pytensorf import constant_fold
from pytensor.gradient import disconnected_grad
from pytensor.graph.traversal import explicit_graph_inputs
from pytensor.tensor.basic import Alloc, Join
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.subtensor import AdvancedSubtensor, Subtensor

from ltabayes.data.errors import InputError
from ltabayes.data.histories import distinct_rows
from ltabayes.models.forward import forward, log_sum_exp
from ltabayes.models.halves import meet, split
from ltabayes.models.parts import LOG_ZERO, Tensor, log_of, map_arrays
from ltabayes.models.scaled import TINY, scaled_forward, scaled_meet

LONG = 100
LEAST_REPEATS = 4
"""Answers that recur so often, on average, repay looking their densities up in a table."""


class Chain(NamedTuple):
    """The arguments of `HiddenMarkov`, and each emission's answers (person, wave, ...).

    `positive` says that no state and no move is ruled out, so that scaled messages are exact.
    """

    initial: Tensor
    transition: Tensor
    emissions: list[Tensor]
    answers: list[Tensor]
    positive: bool


def is_positive(probabilities: Tensor) -> bool:
    """Whether these are Dirichlet variables or positive constants, at most rearranged."""
    if isinstance(probabilities, pt.TensorConstant):
        return bool(probabilities.data.min() > np.sqrt(TINY))
    op = probabilities.owner and probabilities.owner.op
    if isinstance(op, Join):  # older versions of PyTensor have the axis among its inputs
        return all(is_positive(own) for own in probabilities.owner.inputs if own.ndim)
    if isinstance(op, DimShuffle | Subtensor | AdvancedSubtensor | Alloc):
        return is_positive(probabilities.owner.inputs[0])
    return isinstance(op, pm.Dirichlet)


def log_likelihood(chain: Chain) -> Tensor:
    """log P(answers), (person,)."""
    # `pm.do` may since have put any numbers in place of a Dirichlet variable.
    given = [own for own in chain[:2] if not list(explicit_graph_inputs([own]))]
    scaled = chain.positive and all(map(is_positive, given))
    total = _by_history(chain, scaled) or [_by_person(chain, scaled)]
    return pt.switch(total[0] < LOG_ZERO / 2, -np.inf, total[0])


def log_emissions(emissions: list[Tensor], answers: list[Tensor]) -> Tensor:
    """log P(a wave's answers | state), (person, wave, state). A gap contributes 0."""
    terms = []
    for emission, given in zip(emissions, answers, strict=True):
        (known,) = constant_fold([given], raise_not_constant=False)
        given, vector = given[:, :, None], tuple(range(3, given.ndim + 1))
        gap = pt.isnan(given).all(axis=vector, keepdims=True)
        if isinstance(known, np.ndarray) and vector and np.ptp(1 * np.isnan(known), axis=2).any():
            raise InputError(
                "An answer that is a vector must be given whole or missing whole. If its entries "
                "are independent given the state, give a list with an emission for each."
            )
        if has_gaps := not isinstance(known, np.ndarray) or np.isnan(known).any():
            given = pt.switch(gap, disconnected_grad(support_point(emission)), given)
        term = pm.logp(emission, given.astype(emission.dtype))
        term = pt.switch(pt.isneginf(term), LOG_ZERO, term)
        terms.append(pt.switch(gap.squeeze(vector), 0.0, term) if has_gaps else term)
    return pt.add(*terms) if terms[1:] else terms[0]


def _by_person(chain: Chain, scaled: bool) -> Tensor:
    emissions = log_emissions(chain.emissions, chain.answers).transpose(1, 2, 0)
    initial, moves = pt.atleast_2d(chain.initial).T, chain.transition
    # A move after the last wave changes nothing, since its rows sum to 1.
    waves, states = emissions.shape[0], moves.shape[-1]
    moves = moves.transpose(1, 2, 3, 0) if moves.ndim == 4 else pt.atleast_Nd(moves, n=3)
    if moves.broadcastable[0]:
        moves = pt.broadcast_to(moves, (waves, *moves.shape[1:]))
    else:
        moves = pt.concatenate([moves, pt.full((1, *moves.shape[1:]), 1 / states)])
    if (length := _length_if_long(chain)) and chain.transition.ndim < 4:
        return _in_segments(initial, moves, emissions, length, scaled)
    return log_sum_exp(_forward(initial, moves, emissions, scaled), axis=0)


def _forward(initial: Tensor, moves: Tensor, log_emissions: Tensor, scaled: bool) -> Tensor:
    """`forward`, from plain probabilities of states and moves."""
    if not scaled:
        return forward(log_of(initial), log_of(moves), log_emissions)
    peak = disconnected_grad(log_emissions.max(axis=-2))
    emissions = pt.exp(log_emissions - peak[..., None, :])
    alpha, divided = scaled_forward(initial + TINY, moves, emissions)
    return pt.log(alpha) + disconnected_grad(divided + peak.sum(axis=0))[..., None, :]


def _length_if_long(chain: Chain) -> int:
    """The waves of one long series; else 0."""
    people, waves = chain.answers[0].type.shape[:2]
    return waves if people == 1 and (waves or 0) >= LONG else 0


def _in_segments(
    initial: Tensor, moves: Tensor, emissions: Tensor, waves: int, scaled: bool
) -> Tensor:
    """A scan pays for every step, however small. So a long series is cut into segments, which run
    side by side from each state. A second scan then takes each segment as a single move.
    """
    length, states = math.isqrt(waves), moves.shape[-1]
    count = -(-waves // length)

    def cut(by_wave: Tensor, filler: Tensor | float) -> Tensor:
        """(wave, ...) as (wave within a segment, ..., segment)."""
        rest = tuple(by_wave.shape)[1:]
        padded = pt.concatenate([by_wave, pt.full((count * length - waves, *rest), filler)])
        return pt.moveaxis(padded.reshape((count, length, *rest)), 0, -1)

    within = cut(moves, 1 / states), cut(emissions[..., 0], np.float64(0))[:, None]
    segments = _forward(pt.eye(states)[..., None], *within, scaled).transpose(2, 0, 1)
    return log_sum_exp(forward(log_of(initial), segments, pt.zeros((count, 1, 1))), axis=0)


def _by_history(chain: Chain, scaled: bool) -> list[Tensor]:
    """The same, sharing the work among people who are alike; or nothing, if they are not."""
    answers = constant_fold(chain.answers, raise_not_constant=False)
    alike = all(own.ndim == 1 + own.owner.op.ndim_supp for own in chain.emissions)
    known = all(isinstance(own, np.ndarray) for own in answers)
    if _length_if_long(chain) or not (
        alike and known and chain.initial.ndim == 1 and chain.transition.ndim < 4
    ):
        return []
    symbols, *cases = _distinct(*answers)
    if symbols.size < LEAST_REPEATS * len(cases[0]):
        return []
    rows, history = distinct_rows(symbols)
    moves = pt.atleast_Nd(chain.transition, n=3)
    matrix = np.arange(symbols.shape[1] - 1) * (not moves.broadcastable[0])
    halves = split(np.zeros_like(rows), matrix, symbols[rows].T, _distinct, may_share=True)
    initial, moves = chain.initial[:, None], moves.transpose(1, 2, 0)
    emissions = log_emissions(chain.emissions, [pt.constant(own[None]) for own in cases])[0].T
    early, late = map_arrays(pt.constant, halves)
    if scaled:
        return [scaled_meet(early, late, initial, moves, emissions)[history]]
    return [meet(early, late, log_of(initial), log_of(moves), emissions)[history]]


def _distinct(*arrays: np.ndarray) -> tuple[np.ndarray, ...]:
    """The case at each place along the first two axes, and then each array by case."""
    shape = arrays[0].shape[:2]
    flat = [array.reshape(shape[0] * shape[1], *array.shape[2:]) for array in arrays]
    first, case = distinct_rows(*flat)
    return case.reshape(shape), *(array[first] for array in flat)
