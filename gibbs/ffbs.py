"""Backward sampling: the trajectories given the parameters, after the forward filter has run.

A person's last state is drawn in proportion to alpha[leaf, :], and each earlier one, given the
next state b, in proportion to alpha[parent, :] · tau[:, b]. `draw_paths` does that person by
person. `draw_counts` is the same draw for a sampler that needs only totals: the people in one
state at one node all have the same backward probabilities, so one multinomial splits them.
"""

import numpy as np

from ltabayes.exact.arrays import Tree, Work
from ltabayes.exact.backward import count_roots, origin_weights, place
from ltabayes.exact.compiled import inlined, inner, kernel
from ltabayes.exact.emissions import clear_counts
from ltabayes.exact.forward import ending_weights

FEW = 6
"""Up to this many people are cheaper to draw one by one than by binomials."""


@inlined
def draw_category(weights: np.ndarray, size: int, total: float, rng: np.random.Generator) -> int:
    """One of the first `size` positions, in proportion to `weights`, which sum to `total`."""
    threshold, cumulative, category = rng.random() * total, 0.0, 0
    for position in range(size - 1):
        cumulative += weights[position]
        category += cumulative <= threshold
    return category


@inner
def draw_multinomial(
    people: int, weights: np.ndarray, size: int, rng: np.random.Generator, split: np.ndarray
) -> None:
    """Split `people` in proportion to the first `size` of `weights`, a binomial at a time."""
    remaining = 0.0
    for position in range(size - 1, -1, -1):  # summed from the end, so that nothing cancels
        remaining += weights[position]
        split[position] = weights[position] / remaining if remaining > 0 else 0.0
    for position in range(size):
        chance = split[position]
        taken = people if chance >= 1 or people == 0 else rng.binomial(people, chance)
        split[position] = taken
        people -= taken


@inner
def draw_counts(tree: Tree, work: Work, rng: np.random.Generator) -> None:
    """Draw everyone's class and trajectory, keeping only how many people took each step."""
    states, weights, split = work.alpha.shape[1], work.scratch[0], work.scratch[1]
    endings = len(weights)
    clear_counts(work)
    for history in range(len(tree.leaf)):
        total, people = ending_weights(tree, work, history, states)[0], int(tree.frequency[history])
        if people <= FEW:
            for _ in range(people):
                ending = draw_category(weights, endings, total, rng)
                place(tree, work, history, ending // states, ending % states, 1.0)
        else:
            draw_multinomial(people, weights, endings, rng, split)
            for ending in range(endings):
                place(tree, work, history, ending // states, ending % states, split[ending])

    for node in range(len(work.alpha) - 1, tree.n_roots - 1, -1):
        for b in range(states):
            people = int(work.people[node, b])
            if people == 0:
                continue
            work.symbol_people[tree.symbol[node], b] += people
            total = origin_weights(tree, work, node, b, states)
            if people <= FEW:
                for _ in range(people):
                    _move(tree, work, node, draw_category(weights, states, total, rng), b, 1.0)
            else:
                draw_multinomial(people, weights, states, rng, split)
                for a in range(states):
                    _move(tree, work, node, a, b, split[a])
    count_roots(tree, work)


@inlined
def _move(tree: Tree, work: Work, node: int, a: int, b: int, people: float) -> None:
    """Record that `people` reached state `b` at a node from state `a` at its parent."""
    work.people[tree.parent[node], a] += people
    work.counts[tree.step[node] + a * work.alpha.shape[1] + b] += people


@kernel
def draw_paths(
    tree: Tree, work: Work, histories: np.ndarray, rng: np.random.Generator, paths: np.ndarray
) -> None:
    """Fill `paths` (person, wave) for people with these `histories`. The tree holds all waves."""
    states, weights = work.alpha.shape[1], work.scratch[0]
    for person, history in enumerate(histories):
        total = ending_weights(tree, work, history, states)[0]
        ending = draw_category(weights, len(weights), total, rng)
        node, state = tree.leaf[history, ending // states], ending % states
        for wave in range(paths.shape[1] - 1, 0, -1):
            paths[person, wave] = state
            total = origin_weights(tree, work, node, state, states)
            node, state = tree.parent[node], draw_category(weights, states, total, rng)
        paths[person, 0] = state
