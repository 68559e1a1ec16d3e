"""The backward pass in expectation: where people were, given all their answers.

Given a person's state b at a node, the state at its parent is a with a probability proportional
to alpha[parent, a] · tau[a, b], whatever was answered later. Both passes here need `forward` to
have run.
"""

import numpy as np

from ltabayes.exact.compiled import inlined, kernel
from ltabayes.exact.emissions import clear_counts, count_answers
from ltabayes.exact.forward import ending_weights
from ltabayes.exact.trellis import Blocks, Tree, Work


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
def pass_back(tree: Tree, work: Work, node: int, a: int, b: int, people: float) -> None:
    """Record that `people` reached state `b` at a node from state `a` at its parent."""
    work.people[tree.parent[node], a] += people
    work.counts[tree.step[node] + a * work.alpha.shape[1] + b] += people


@inlined
def tally(tree: Tree, work: Work, node: int, state: int) -> float:
    """Count a node's people in a state towards its answers; return how many came from a parent."""
    people = work.people[node, state]
    work.symbol_people[tree.symbol[node], state] += people
    if node >= tree.n_roots:
        return people
    work.counts[tree.step[node] + state] += people
    return 0.0


@inlined
def place(tree: Tree, work: Work, history: int, c: int, state: int, people: float) -> None:
    """Record that `people` with a history are of class `c`, and end in `state`."""
    work.people[tree.leaf[history, c], state] += people
    work.counts[tree.class_at[c]] += people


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
    for node in range(len(work.alpha) - 1, -1, -1):
        for b in range(states):
            people = tally(tree, work, node, b)
            if people > 0:
                share = people / origin_weights(tree, work, node, b, states)
                for a in range(states):
                    pass_back(tree, work, node, a, b, share * weights[a])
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
