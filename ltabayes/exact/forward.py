"""The forward algorithm, on a tree.

Run on the late waves from the end, with each matrix transposed, the same recursion is the backward
algorithm. The likelihood of a history is the product of its two messages, summed over the states.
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
    log,
    maximum,
    spread,
)
from ltabayes.exact.tree import NO_MOVE, Tree

SAFE = 1e-140
"""While no likelihood, divisor or move is less than this, whatever underflows cannot matter."""


@kernel
def exponentiate(log_emission: Lanes, emission: Lanes, peak: Lanes) -> None:
    """P(answers | state) = emission · exp(peak), for rows (symbol, component · state)."""
    for symbol in range(len(emission)):
        largest = spread(-1e300)
        for state in range(emission.shape[1]):
            largest = maximum(largest, log_emission[symbol, state])
        for state in range(emission.shape[1]):
            log_emission[symbol, state] -= largest
            emission[symbol, state] = exp(log_emission[symbol, state])
        peak[symbol] = largest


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
        if tree.row[node] == NO_MOVE:
            for a in range(states):
                after[a] = alpha[a]
            continue
        for b in range(states):
            total = alpha[0] * tau[0, b]
            for a in range(1, states):
                total += alpha[a] * tau[a, b]
            after[b] = total


@kernel
def meet(
    states: int, starts: np.ndarray, ends: np.ndarray, early: Lanes, late: Lanes, likelihood: Lanes
) -> None:
    """Each history's likelihood from the messages at its leaves, but for what was divided out."""
    for history in range(len(likelihood)):
        total = like(likelihood, 0.0)
        for component in range(starts.shape[1]):
            before, after = early[starts[history, component]], late[ends[history, component]]
            own = before[0] * after[0]
            for state in range(1, states):
                own += before[state] * after[state]
            total += own
        likelihood[history] = total


@kernel
def sum_divisors(tree: Tree, peak: Lanes, variants: int, divisor: Lanes, offset: Lanes) -> None:
    """The logarithm of all that was divided out on the way to each of one component's nodes."""
    for node in range(0, len(offset), tree.leaf.shape[1]):
        offset[node] = spread(0.0)
        if node >= tree.n_roots:
            case = tree.symbol[node] // np.uint32(variants)  # which is quicker without a sign
            offset[node] = offset[tree.parent[node]] + peak[case]
        if tree.rescaled[node]:
            offset[node] += log(divisor[tree.rescaled[node]])


@kernel
def take_logs(
    likelihood: Lanes,
    starts: np.ndarray,
    ends: np.ndarray,
    early_offset: Lanes,
    late_offset: Lanes,
    frequency: np.ndarray,
    log_likelihood: Lanes,
) -> None:
    """Each history's log-likelihood, and in the last entry that of all the people."""
    total = spread(0.0)
    for history in range(len(likelihood)):
        offset = early_offset[starts[history, 0]] + late_offset[ends[history, 0]]
        log_likelihood[history] = log(likelihood[history]) + offset
        total += frequency[history] * log_likelihood[history]
    log_likelihood[len(likelihood)] = total


@kernel
def if_unsafe(numbers: Lanes, again: np.ndarray) -> None:
    """Run the program `again`, on logarithms, if a state may have been lost to underflow."""
    unsafe = spread(0.0)
    for i in range(len(numbers)):
        unsafe = maximum(unsafe, numbers[i] < SAFE)
    for lane in range(LANES):
        if lane_of(unsafe, lane):
            return run(again)
