"""The way back through a tree, in expectation: where people were, given all their answers.

`beta` is the derivative of the log-likelihood in a node's message, so this is the gradient too:
the expected number of people behind a probability is the slope in its logarithm.
"""

import numpy as np

from ltabayes.exact.compiled import kernel
from ltabayes.exact.lanes import Lanes, have_width, like, local, plain
from ltabayes.exact.tree import NO_MOVE, Tree


@kernel
def share_out(
    states: int,
    leaves: np.ndarray,
    others: np.ndarray,
    frequency: np.ndarray,
    likelihood: Lanes,
    message: Lanes,
    other_message: Lanes,
    beta: Lanes,
    other_beta: Lanes,
) -> None:
    """Start `beta` at each history's leaves, from the message that meets each there.

    Histories that begin alike lie together, so a run of them sums up its leaf in registers.
    """
    have_width(states, (message, other_message, beta, other_beta))
    own, total = local(message, states), local(message, states)
    for component in range(leaves.shape[1]):
        leaf = leaves[0, component]
        for state in range(states):
            own[state], total[state] = message[leaf, state], beta[leaf, state]
        for history in range(len(likelihood)):
            if leaves[history, component] != leaf:
                before, leaf = leaf, leaves[history, component]
                for state in range(states):
                    beta[before, state] = total[state]
                    own[state], total[state] = message[leaf, state], beta[leaf, state]
            weight = like(likelihood, frequency[history]) / likelihood[history]
            other = others[history, component]
            after, other_total = other_message[other], other_beta[other]
            for state in range(states):
                total[state] += weight * after[state]
                other_total[state] += weight * own[state]
        for state in range(states):
            beta[leaf, state] = total[state]


@kernel
def smooth_tree(
    states: int,
    tree: Tree,
    probability: Lanes,
    emission: Lanes,
    message: Lanes,
    divisor: Lanes,
    beta: Lanes,
    counts: Lanes,
    people: Lanes,
) -> None:
    """beta[parent, a] = Σ over children of P(answers | a) · Σ_b tau[a, b] · beta[child, b].

    On the way, `counts` gains the expected number of people behind each entry of `probability`,
    and `people` (symbol, state) those behind each emission.
    """
    have_width(states, (probability, emission, message, beta, counts, people))
    later = local(message, states)
    for node in range(len(message) - 1, tree.n_roots - 1, -1):
        parent, symbol, row = tree.parent[node], tree.symbol[node], tree.row[node]
        tau, moved = probability[row:], counts[row:]
        for b in range(states):
            later[b] = beta[node, b]
        if tree.rescaled[node]:
            for b in range(states):
                later[b] /= divisor[tree.rescaled[node]]
        for a in range(states):
            answers = emission[symbol, a]
            alpha, total = message[parent, a] * answers, later[a]
            if row != NO_MOVE:
                for b in range(states):
                    onward = tau[a, b] * later[b]
                    total = total + onward if b else onward
                    moved[a, b] += plain(alpha * onward)
            people[symbol, a] += plain(alpha * total)
            beta[parent, a] += answers * total
    for node in range(tree.n_roots):
        for b in range(states):
            counts[tree.row[node], b] += plain(message[node, b] * beta[node, b])
