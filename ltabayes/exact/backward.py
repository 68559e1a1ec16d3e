"""The backward pass in expectation: where people were, given all their answers.

Given a person's state b at a node, the state at its parent is a with a probability proportional
to alpha[parent, a] · tau[a, b], whatever was answered later. Both passes here need `forward` to
have run.
"""

import numpy as np

from ltabayes.exact.arrays import Blocks, Tree, Work
from ltabayes.exact.compiled import inlined, inner, kernel
from ltabayes.exact.emissions import clear_counts, count_answers
from ltabayes.exact.forward import ending_weights


@inlined
def origin_weights(tree: Tree, work: Work, node: int, b: int, states: int) -> float:
    """Put the weights of the states before state `b` in ``work.scratch[0]``; return their sum."""
    total = 0.0
    for a in range(states):
        weight = work.alpha[tree.parent[node], a] * work.table[tree.step[node] + a * states + b]
        work.scratch[0, a] = weight
        total += weight
    return total


@inlined
def place(tree: Tree, work: Work, history: int, c: int, state: int, people: float) -> None:
    """Record that `people` with a history are of class `c`, and end in `state`."""
    work.people[tree.leaf[history, c], state] += people
    work.counts[tree.class_at[c]] += people


@inner
def count_roots(tree: Tree, work: Work) -> None:
    """Count the people who have been passed back to the first wave."""
    for node in range(tree.n_roots):
        for state in range(work.alpha.shape[1]):
            work.symbol_people[tree.symbol[node], state] += work.people[node, state]
            work.counts[tree.step[node] + state] += work.people[node, state]


@inlined
def _pass_back(tree: Tree, work: Work, states: int) -> None:
    """Share out each node's people over the states at its parent."""
    share, table, alpha = work.scratch[0], work.table, work.alpha
    for node in range(len(alpha) - 1, tree.n_roots - 1, -1):
        parent, step, symbol = tree.parent[node], tree.step[node], tree.symbol[node]
        for b in range(states):
            people, total = work.people[node, b], 1e-300
            work.symbol_people[symbol, b] += people
            for a in range(states):
                total += alpha[parent, a] * table[step + a * states + b]
            share[b] = people / total
        for a in range(states):
            before, total = alpha[parent, a], 0.0
            for b in range(states):
                moved = share[b] * (before * table[step + a * states + b])
                work.counts[step + a * states + b] += moved
                total += moved
            work.people[parent, a] += total


@kernel
def expect_counts(tree: Tree, blocks: Blocks, work: Work) -> None:
    """EM's E step: the expected number of people behind every entry of the table."""
    states, weights = work.alpha.shape[1], work.scratch[0]
    clear_counts(work)
    for history in range(len(tree.leaf)):
        share = tree.frequency[history] / ending_weights(tree, work, history, states)[0]
        for c in range(len(tree.class_at)):
            for state in range(states):
                place(tree, work, history, c, state, share * weights[c * states + state])
    if states == 3:  # unrolled, as in `forward`
        _pass_back(tree, work, 3)
    elif states == 4:
        _pass_back(tree, work, 4)
    else:
        _pass_back(tree, work, states)
    count_roots(tree, work)
    count_answers(blocks.answers, blocks.measures, work)


@kernel
def add_smoothed(tree: Tree, work: Work, by_state: np.ndarray, by_class: np.ndarray) -> None:
    """Add P(state | answers) to `by_state` (history, wave, state) and P(class | answers) to
    `by_class` (history, class). The tree must hold all waves, and `work.people` is overwritten.
    """
    _, waves, states = by_state.shape
    weights, chance = work.scratch[0], work.people
    for history in range(len(tree.leaf)):
        total = ending_weights(tree, work, history, states)[0]
        for c in range(len(tree.class_at)):
            for state in range(states):
                chance[tree.leaf[history, c], state] = weights[c * states + state] / total
                by_class[history, c] += weights[c * states + state] / total
        for c in range(len(tree.class_at)):
            node = tree.leaf[history, c]
            for wave in range(waves - 1, -1, -1):
                parent = tree.parent[node]
                for a in range(states if wave > 0 else 0):
                    chance[parent, a] = 0.0
                for b in range(states):
                    by_state[history, wave, b] += chance[node, b]
                    if wave > 0 and chance[node, b] > 0:
                        share = chance[node, b] / origin_weights(tree, work, node, b, states)
                        for a in range(states):
                            chance[parent, a] += share * weights[a]
                node = parent
