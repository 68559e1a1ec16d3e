"""The forward algorithm on the prefix tree."""

import math

import numpy as np

from ltabayes.exact.arrays import Blocks, Tree, Work
from ltabayes.exact.compiled import inlined, inner, kernel
from ltabayes.exact.emissions import SMALL, fill_probabilities


@inlined
def _filter(tree: Tree, work: Work, states: int) -> None:
    """alpha[node, b] = Σ_a alpha[parent, a] · tau[a, b] · P(node's answers | b)."""
    table, alpha, scale, predicted = work.table, work.alpha, work.alpha_scale, work.scratch[0]
    before = 0.0
    for node in range(len(alpha)):
        parent, step, symbol = tree.parent[node], tree.step[node], tree.symbol[node]
        if node < tree.n_roots:
            for b in range(states):
                predicted[b] = table[step + b]
        elif node == tree.n_roots or parent != tree.parent[node - 1] or step != tree.step[node - 1]:
            before = scale[parent]  # siblings lie side by side, and share their prediction
            for b in range(states):
                reached = alpha[parent, 0] * table[step + b]
                for a in range(1, states):
                    reached += alpha[parent, a] * table[step + a * states + b]
                predicted[b] = reached
        total = 0.0
        for b in range(states):
            joint = predicted[b] * work.emission[symbol, b]
            alpha[node, b] = joint
            total += joint
        scale[node] = before + work.emission_scale[symbol]
        if total < SMALL:
            scale[node] += math.log(total)
            for b in range(states if total > 0 else 0):
                alpha[node, b] /= total


@inlined
def ending_weights(tree: Tree, work: Work, history: int, states: int) -> tuple[float, float]:
    """Put P(class, last state, answers) in ``work.scratch[0]``; return its sum and log scale."""
    leaf, n_classes = tree.leaf, len(tree.class_at)
    scale = work.alpha_scale[leaf[history, 0]]
    for c in range(1, n_classes):
        scale = max(scale, work.alpha_scale[leaf[history, c]])
    total = 0.0
    for c in range(n_classes):
        node = leaf[history, c]
        weight = work.table[tree.class_at[c]] * tree.class_weight[c]
        if work.alpha_scale[node] != scale:
            weight *= math.exp(work.alpha_scale[node] - scale)
        for state in range(states):
            ending = weight * work.alpha[node, state]
            work.scratch[0, c * states + state] = ending
            total += ending
    return total, scale


@inlined
def _forward(tree: Tree, work: Work, states: int) -> float:
    _filter(tree, work, states)
    # Logarithms cost more than all the rest, so histories of one frequency share one.
    log_likelihood, product, frequency = 0.0, 1.0, 0.0
    for history in tree.by_frequency:
        if len(tree.class_at) == 1:
            leaf, total = tree.leaf[history, 0], 0.0
            scale = work.alpha_scale[leaf]
            for state in range(states):
                total += work.alpha[leaf, state]
        else:
            total, scale = ending_weights(tree, work, history, states)
        work.likelihood[history], work.likelihood_scale[history] = total, scale
        if tree.frequency[history] != frequency or product < 1e-100:
            log_likelihood += frequency * math.log(product)
            product, frequency = 1.0, tree.frequency[history]
        product *= total
        log_likelihood += frequency * scale
    return log_likelihood + frequency * math.log(product)


@inner
def forward(tree: Tree, work: Work) -> float:
    """Filter every history with the probabilities in `work`, and return the log-likelihood."""
    states = work.alpha.shape[1]
    # The same code for any number of states; told a constant, the compiler unrolls the loops.
    if states == 2:
        return _forward(tree, work, 2)
    if states == 3:
        return _forward(tree, work, 3)
    if states == 4:
        return _forward(tree, work, 4)
    if states == 5:
        return _forward(tree, work, 5)
    return _forward(tree, work, states)


@kernel
def evaluate(tree: Tree, blocks: Blocks, work: Work, theta: np.ndarray) -> float:
    """The log-likelihood at `theta`. The messages and each history's share stay in `work`."""
    for position in range(len(theta)):
        work.table[position] = theta[position]
    fill_probabilities(blocks.answers, blocks.measures, blocks.tilts, work)
    return forward(tree, work)
