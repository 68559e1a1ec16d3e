"""A small FFBS Gibbs sampler of the base model in NumPy, into which bugs can be planted.

It shares no code with either engine. Without a bug it is correct.
"""

import numpy as np

BUGS = (
    "tau transposed in the backward pass",
    "states drawn from their marginals",
    "one path multiplied by its frequency",
    "last wave left out of the counts",
    "Dirichlet(0.5) in place of Dirichlet(1)",
    "missing read as level 1",
)
TRANSPOSED, MARGINALS, ONE_PATH, LAST_WAVE, HALF_PRIOR, MISSING_AS_FIRST = BUGS


def numpy_gibbs(model, seed, *, bug=None, chains=4, draws=1000, tune=100, start=None):
    """Draws of pi, tau and delta, each (chain, draw, ...), under flat priors."""
    rng, panel, states = np.random.default_rng(seed), model.panel, model.states
    answers, weight = panel.answers[panel.person_rows], np.ones(panel.n_people)
    if bug == ONE_PATH:
        answers, weight = np.unique(answers, axis=0, return_counts=True)
    if bug == MISSING_AS_FIRST:
        answers = np.maximum(answers, 0)
    levels = [np.arange(len(item.levels)) for item in panel.items]
    given = np.concatenate([answers.T[j, :, :, None] == ls for j, ls in enumerate(levels)], -1)
    given = given.astype(float)  # (wave, person, response)
    prior = 0.5 if bug == HALF_PRIOR else 1.0
    counted = panel.n_waves - (bug == LAST_WAVE)

    def dirichlet(counts, parts=(slice(None),)):
        gamma = rng.gamma(prior + counts) + 1e-300
        return np.concatenate(
            [gamma[..., p] / gamma[..., p].sum(-1, keepdims=True) for p in parts], -1
        )

    def update(first, moves, said):
        return dirichlet(first), dirichlet(moves), dirichlet(said, panel.response_slices)

    shapes = {"pi": (states,), "tau": (states, states), "delta": (states, given.shape[-1])}
    pi, tau, delta = update(*(np.zeros((chains, *shape)) for shape in shapes.values()))
    if start is not None:
        pi, tau, delta = (np.broadcast_to(start[n], (chains, *s)) for n, s in shapes.items())
    kept = []
    for _ in range(tune + draws):
        paths = _draw_paths(pi, tau, np.exp(np.log(delta) @ given.mT[:, None]), rng, bug)[:counted]
        weighted = paths * weight
        pi, tau, delta = update(
            weighted[0].sum(axis=-1),
            (weighted[:-1] @ paths[1:].mT).sum(axis=0),
            (weighted @ given[:counted, None]).sum(axis=0),
        )
        kept.append((pi, tau, delta))
    columns = zip(*kept[tune:], strict=True)
    return {name: np.stack(column, axis=1) for name, column in zip(shapes, columns, strict=True)}


def _draw_paths(pi, tau, emission, rng, bug):
    """Indicators of the states. They and `emission` are (wave, chain, state, person)."""
    forward, ahead = np.empty_like(emission), pi[..., None]
    for wave, chance in enumerate(emission):
        joint = ahead * chance
        forward[wave] = joint / joint.sum(axis=1, keepdims=True)
        ahead = tau.mT @ forward[wave]

    paths, behind = np.empty_like(emission), 1.0
    cumulate = np.tri(pi.shape[1])
    for wave in reversed(range(len(emission))):
        total = cumulate @ (forward[wave] * behind)
        paths[wave] = total > rng.random(total[:, :1].shape) * total[:, -1:]
        paths[wave, :, 1:] -= paths[wave, :, :-1].copy()
        if bug == MARGINALS:
            behind = tau @ (emission[wave] * behind)
        else:
            behind = (tau.mT if bug == TRANSPOSED else tau) @ paths[wave]
    return paths
