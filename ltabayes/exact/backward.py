"""The way back through a tree, in expectation: where people were, given all their answers.

`beta` is the derivative of the log-likelihood in a node's message, so this is the gradient too:
the expected number of people behind a probability is the slope in its logarithm.
"""

import numpy as np

from ltabayes.exact.compiled import kernel
from ltabayes.exact.lanes import Lanes, have_width, like, local, plain
from ltabayes.exact.tree import Middles, Tree


@kernel
def share_out(
    states: int,
    middles: Middles,
    frequency: np.ndarray,
    likelihood: Lanes,
    early: Lanes,
    emission: Lanes,
    late: Lanes,
    early_beta: Lanes,
    people: Lanes,
    late_beta: Lanes,
) -> None:
    """Count the `people` in each history's middle wave, and start `beta` at its two leaves.

    Histories that begin alike lie together, so a run of them sums up its leaf in registers.
    """
    have_width(states, (early, emission, late, early_beta, people, late_beta))
    before, total = local(early, states), local(early, states)
    for component in range(middles.symbol.shape[1]):
        leaf = middles.early[0, component]
        for a in range(states):
            before[a], total[a] = early[leaf, a], early_beta[leaf, a]
        for history in range(len(likelihood)):
            at = history, component
            if middles.early[at] != leaf:
                done, leaf = leaf, middles.early[at]
                for a in range(states):
                    early_beta[done, a] = total[a]
                    before[a], total[a] = early[leaf, a], early_beta[leaf, a]
            weight = like(likelihood, frequency[history]) / likelihood[history]
            symbol, other = middles.symbol[at], middles.late[at]
            for a in range(states):
                answers, after = weight * emission[symbol, a], late[other, a]
                total[a] += answers * after
                late_beta[other, a] += before[a] * answers
                people[symbol, a] += plain(before[a] * answers * after)
        for a in range(states):
            early_beta[leaf, a] = total[a]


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
            alpha, total = message[parent, a] * answers, tau[a, 0] * later[0]
            for b in range(states):
                onward = tau[a, b] * later[b]
                total = total + onward if b else total
                moved[a, b] += plain(alpha * onward)
            people[symbol, a] += plain(alpha * total)
            beta[parent, a] += answers * total
    for node in range(tree.n_roots):
        for b in range(states):
            counts[tree.row[node], b] += plain(message[node, b] * beta[node, b])
