"""Getting the hidden states back: their probabilities, and the most likely path."""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from ltabayes.exact.arrays import Work
from ltabayes.exact.backward import add_smoothed
from ltabayes.exact.likelihood import filtered
from ltabayes.exact.trellis import Trellis, build_trellis, person_classes
from ltabayes.spec.model import LTA
from ltabayes.spec.probabilities import trait_nodes
from ltabayes.spec.variables import Values

CHUNK = 20_000
"""Histories decoded at a time, which bounds the memory."""


class Smoothed(NamedTuple):
    """What each history's answers say, averaged over draws.

    Attributes
    ----------
    states : float array (history, wave, state)
        P(state | all answers). After the last answer these are forecasts.
    stayer, trait : float arrays (history,)
        P(stayer | answers) and the trait's posterior mean; 0 in a model without them.
    """

    states: np.ndarray
    stayer: np.ndarray
    trait: np.ndarray


def smooth(model: LTA, values: Values) -> Smoothed:
    """Forward-backward at each draw of `values` (any leading axes), averaged."""
    trellis, (stays, node, _) = build_trellis(model, all_waves=True), person_classes(model)
    by_state = np.zeros((len(model.histories), model.panel.n_waves, model.states))
    by_class = np.zeros(trellis.tree.leaf.shape)
    for work in filtered(trellis, values):
        add_smoothed(trellis.tree, work, by_state, by_class)
    by_state /= by_state.sum(axis=2, keepdims=True)
    by_class /= by_class.sum(axis=1, keepdims=True)
    return Smoothed(
        by_state, by_class @ stays, by_class @ trait_nodes()[0][node] * model.random_intercept
    )


def most_likely_paths(model: LTA, values: Values) -> np.ndarray:
    """Viterbi at one set of values: positions of states, (history, wave).

    In a mixture the candidates are each class's best path and the paths that never move, and the
    winner has the most probability summed over classes. With stayers that is exact. With a random
    intercept a path that is best at no single value of the trait can be missed.
    """
    trellis = build_trellis(model, all_waves=True)
    work, leaf = next(filtered(trellis, values)), trellis.tree.leaf
    chunks = np.array_split(leaf, 1 + leaf.size // CHUNK)
    with np.errstate(divide="ignore"):
        return np.vstack([_decode(trellis, work, leaves) for leaves in chunks])


def _decode(trellis: Trellis, work: Work, leaves: np.ndarray) -> np.ndarray:
    tree, states = trellis.tree, np.arange(trellis.model.states)
    nodes = [leaves]  # (wave, history, class)
    for _ in range(trellis.model.panel.n_waves - 1):
        nodes.append(tree.parent[nodes[-1]])
    nodes.reverse()

    def log_emission(node: np.ndarray, state: np.ndarray) -> np.ndarray:
        symbol = tree.symbol[node]
        return np.log(work.emission[symbol, state]) + work.emission_scale[symbol]

    def log_step(node: np.ndarray, origin: np.ndarray | int, state: np.ndarray) -> np.ndarray:
        return np.log(work.table[tree.step[node] + origin * len(states) + state])

    best = log_step(nodes[0][..., None], 0, states) + log_emission(nodes[0][..., None], states)
    pointers = []
    for node in nodes[1:]:
        through = best[..., None] + log_step(node[..., None, None], states[:, None], states)
        pointers.append(through.argmax(axis=-2))
        best = through.max(axis=-2) + log_emission(node[..., None], states)
    path = [best.argmax(axis=-1)]
    for pointer in reversed(pointers):
        path.append(np.take_along_axis(pointer, path[-1][..., None], axis=-1)[..., 0])
    staying = np.broadcast_to(states, (len(nodes), len(leaves), len(states)))
    candidates = np.concatenate([path[::-1], staying], axis=2)  # (wave, history, candidate)

    score, origin = np.log(work.table[tree.class_at] * tree.class_weight), 0
    for node, state in zip(nodes, candidates[..., None], strict=True):
        score = score + log_step(node[:, None], origin, state) + log_emission(node[:, None], state)
        origin = state
    return candidates[:, np.arange(len(leaves)), logsumexp(score, axis=2).argmax(axis=1)].T
