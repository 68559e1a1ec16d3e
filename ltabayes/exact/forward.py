"""The forward algorithm, on a tree.

Run on the late waves from the end, with each matrix transposed, the same recursion is the backward
algorithm. The likelihood of a history is the product of its two messages and the emission between
them, summed over the states.
"""

import numpy as np

from ltabayes.exact.compiled import kernel, run
from ltabayes.exact.lanes import (
    LANES,
    Lanes,
    exp,
    have_width,
    lane_of,
    like,
    local,
    maximum,
    spread,
)
from ltabayes.exact.tree import Middles, Tree

SAFE = 1e-140
"""While no likelihood, divisor or move is less than this, whatever underflows cannot matter."""


@kernel
def take_peaks(states: int, emission: Lanes, peak: Lanes) -> None:
    """Move each case's largest log emission from `emission` (case, variant, state) to `peak`."""
    for case in range(len(emission)):
        largest = spread(-1e300)
        for variant in range(emission.shape[1]):
            for state in range(states):
                largest = maximum(largest, emission[case, variant, state])
        for variant in range(emission.shape[1]):
            for state in range(states):
                emission[case, variant, state] -= largest
        peak[case] = largest


@kernel
def exponentiate(floats: np.ndarray) -> None:
    """In place. A loop over plain floats can use wider vectors than the lanes are."""
    for i in range(len(floats)):
        floats[i] = exp(floats[i])


@kernel
def filter_tree(
    states: int, tree: Tree, probability: Lanes, emission: Lanes, message: Lanes, divisor: Lanes
) -> None:
    """message[node, b] = Σ_a message[parent, a] · P(answers | a) · tau[a, b].

    That is P(answers so far, next state): condition on a wave's answers, then predict.
    """
    have_width(states, (probability, emission, message))
    alpha = local(message, states)
    for node in range(tree.n_roots):
        for b in range(states):
            message[node, b] = probability[tree.row[node], b]
    for node in range(tree.n_roots, len(message)):
        before, answers = message[tree.parent[node]], emission[tree.symbol[node]]
        tau, after = probability[tree.row[node] :], message[node]
        for a in range(states):
            alpha[a] = before[a] * answers[a]
        if tree.rescaled[node]:
            total = alpha[0]
            for a in range(1, states):
                total += alpha[a]
            for a in range(states):
                alpha[a] /= total
            divisor[tree.rescaled[node]] = total
        for b in range(states):
            total = alpha[0] * tau[0, b]
            for a in range(1, states):
                total += alpha[a] * tau[a, b]
            after[b] = total


@kernel
def meet(
    states: int, middles: Middles, early: Lanes, emission: Lanes, late: Lanes, likelihood: Lanes
) -> None:
    """Σ_a early[a] · P(answers | a) · late[a]: each history's, but for what was divided out."""
    have_width(states, (early, emission, late))
    for history in range(len(likelihood)):
        total = like(likelihood, 0.0)
        for component in range(middles.symbol.shape[1]):
            at = history, component
            before, after = early[middles.early[at]], late[middles.late[at]]
            answers = emission[middles.symbol[at]]
            own = before[0] * answers[0] * after[0]
            for a in range(1, states):
                own += before[a] * answers[a] * after[a]
            total += own
        likelihood[history] = total


@kernel
def if_unsafe(numbers: Lanes, again: np.ndarray) -> None:
    """Run the program `again`, on logarithms, if a state may have been lost to underflow."""
    unsafe = spread(0.0)
    for i in range(len(numbers)):
        unsafe = maximum(unsafe, numbers[i] < SAFE)
    for lane in range(LANES):
        if lane_of(unsafe, lane):
            return run(again)
