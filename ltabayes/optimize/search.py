"""The search for the best local maximum and its rivals.

Each round climbs from random starts, and then from the best maximum so far with one state dropped
and another split in two (Ueda and others 2000). Until independent climbs have often reached the
best, the runners-up are varied in the same way, and rounds go on.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ltabayes.data.errors import InputError
from ltabayes.exact.lanes import LANES
from ltabayes.exact.likelihood import Likelihood
from ltabayes.optimize.climb import climb
from ltabayes.optimize.em import Objective
from ltabayes.spec.model import LTA
from ltabayes.spec.symmetry import relabel
from ltabayes.spec.variables import Values

EM_STEPS, SHORT_STEPS, LONG_STEPS = 10, 25, 2_000
"""Every start gets a short climb, which opens with EM. The better half go on to the top."""
TOLERANCE = 1e-4
OFTEN, MOST_ROUNDS, RUNNERS_UP = (4, 10), 10, 3
SEARCH_WORK, LEAST_HISTORIES = 300_000, 3_000
"""Past this the search runs on a sample of people, and only its finalists see them all."""
FINALISTS, FAR_BEHIND = 4, 25
BARRIERS = (1.0, 3e-2, 1e-3, 3e-5)
"""The likelihood's maximum may lie against an order, so its barrier fades."""


@dataclass(eq=False)
class Maximum:
    """A local maximum. Each history's log-likelihood identifies it under any labelling.

    `reached` counts the climbs that ended here, and `lines` those of them that were independent.
    `flaw` says why it means nothing, if so. `varied` says that its states were split and merged.
    """

    theta: np.ndarray
    value: float
    log_likelihood: np.ndarray
    reached: int = 1
    flaw: str = ""
    lines: int = 1
    varied: bool = False


def distance(weight: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """How far apart two sets of histories' log-likelihoods are, in squared standard errors."""
    return (first - second) ** 2 @ weight


def find_maxima(
    objective: Objective, rng: np.random.Generator, starts: int, rounds: int = MOST_ROUNDS
) -> tuple[Objective, list[Maximum]]:
    """The distinct maxima, best first, and the objective with its integrals made accurate there."""
    model, layout = objective.likelihood.model, objective.layout
    quick, found = _on_a_sample(objective, rng), list[Maximum]()

    def try_out(points: np.ndarray) -> None:
        if len(points) <= LANES:  # which all climb for the price of one
            found[:] = polish(quick, points, found, em_steps=EM_STEPS)
            return
        theta, value = climb(quick, points, SHORT_STEPS, TOLERANCE, EM_STEPS)
        better, worse = np.array_split(theta[np.argsort(-value)], 2)
        found[:] = polish(quick, better, found)
        if len(worse) and any(maximum.flaw for maximum in found):  # such climbs crowd others out
            found[:] = polish(quick, worse, found)

    def vary(parent: Maximum) -> None:
        """Its offspring count as one line of descent, and not at all if they fall back to it."""
        parent.varied, before = True, [replace(maximum) for maximum in found]
        try_out(_split_and_merge(quick, parent, rng, starts))
        for maximum in found:
            old = next((m for m in before if m.log_likelihood is maximum.log_likelihood), None)
            is_new = maximum.log_likelihood is not parent.log_likelihood
            earlier = old.lines if old else 0
            maximum.lines = min(maximum.lines, earlier + is_new)

    def unvaried() -> list[Maximum]:
        """Climbs from a flawed maximum stall on the way to another, and pass for sound ones."""
        return [maximum for maximum in found if not (maximum.varied or maximum.flaw)]

    def is_sure() -> bool:
        """The more maxima there are, the likelier it is that a better one is rarely reached."""
        often = np.clip(2 * len(found), *OFTEN)
        return bool(found) and found[0].lines >= often and not found[0].flaw

    for _ in range(rounds):
        try_out(np.array([layout.pack(random_start(model, rng)) for _ in range(starts)]))
        runners_up = RUNNERS_UP
        while min(starts, model.states) > 2 and (fresh := unvaried()):
            if fresh[0] is not found[0] and (is_sure() or (runners_up := runners_up - 1) < 0):
                break
            vary(fresh[0])
        if is_sure():
            break
    if not found:
        raise InputError("These answers are impossible under this model, whatever its parameters.")
    if found[0].flaw:
        raise InputError(f"The likelihood has no maximum but those in which {found[0].flaw}.")

    found = [maximum for maximum in found if not maximum.flaw]
    while True:
        close = [m for m in found if m.value > found[0].value - FAR_BEHIND]
        finer = model.near(layout.unpack(np.array([m.theta for m in close[:FINALISTS]])))
        if finer.n_components > model.n_components:
            model, objective = finer, objective.of(finer)
        if objective is quick:
            return objective, found
        close = close if quick.likelihood.model.panel is model.panel else close[:FINALISTS]
        points, reached = np.array([m.theta for m in close]), [m.reached for m in close]
        quick, found = objective, polish(objective, points, [], reached)


def polish(
    objective: Objective,
    points: np.ndarray,
    known: Sequence[Maximum],
    reached: Sequence[int] = (),
    em_steps: int = 0,
) -> list[Maximum]:
    """The `known` maxima and those above the points, best first and flawed ones last."""
    model, restriction = objective.likelihood.model, objective.restriction
    maxima = [*map(replace, known)]
    fades = objective.is_faint and restriction.gaps.size
    for barrier in BARRIERS if fades else BARRIERS[:1]:
        restriction.barrier[0] = barrier
        points, values = climb(
            objective, points, LONG_STEPS, TOLERANCE, em_steps * (barrier == BARRIERS[0])
        )
    restriction.barrier[0] = BARRIERS[0]
    signatures = objective.likelihood.by_history(points)
    for at in np.argsort(-values)[: np.isfinite(values).sum()]:
        new = Maximum(points[at], values[at], signatures[at], reached[at] if reached else 1)
        for old in maxima:
            if distance(model.histories.weight, old.log_likelihood, new.log_likelihood) < 1:
                old.reached, old.lines = old.reached + new.reached, old.lines + 1
                if new.value > old.value:
                    old.theta, old.value = new.theta, new.value
                break
        else:
            if objective.is_faint:
                new.flaw = model.flaw(objective.layout.unpack(new.theta))
            maxima.append(new)
    return sorted(maxima, key=lambda maximum: (bool(maximum.flaw), -maximum.value))


def _on_a_sample(objective: Objective, rng: np.random.Generator) -> Objective:
    model, histories = objective.likelihood.model, objective.likelihood.model.histories
    kept = max(SEARCH_WORK / objective.likelihood.work, LEAST_HISTORIES / len(histories))
    if kept > 0.4:
        return objective
    rows, people = histories.rows, histories.frequency
    if model.panel.is_weighted:  # people with one history then count differently
        rows, people = np.arange(len(histories.of_row)), model.panel.frequency
    people = rng.binomial(people, kept)
    sample = model.take(rows[people > 0], people[people > 0])
    return Objective(Likelihood(sample), objective.weight)


def random_start(model: LTA, rng: np.random.Generator) -> Values:
    """Random profiles, alike in every wave and group, with sticky moves and no effects."""
    start = {name: value for block in model.blocks for name, value in block.start(rng).items()}
    values = {n: np.broadcast_to(start.get(n, 0.0), v.shape) for n, v in model.variables.items()}
    values = model.blocks.order.sort(values)
    if model.ordered and not (model.blocks.order.gaps(values) != 0).all():
        raise InputError("The states cannot be ordered, as no item has more than one level.")
    return values


def _split_and_merge(
    objective: Objective, parent: Maximum, rng: np.random.Generator, most: int
) -> np.ndarray:
    """Starts in which one state gives way to a copy of another, and both are shaken apart."""
    model, layout = objective.likelihood.model, objective.layout
    values, points = layout.unpack(parent.theta), []
    for dropped, split in rng.permutation(np.argwhere(~np.eye(model.states, dtype=bool)))[:most]:
        order = np.arange(model.states)
        order[dropped] = split
        copied = layout.pack(relabel(model, values, order[None]))
        order[split] = dropped
        theirs = layout.rearranged(relabel(model, layout.index, order[None])) != range(layout.size)
        theta = copied + 0.4 * theirs * (layout.pack(random_start(model, rng)) - copied)
        theta[: layout.edges[-1]] /= layout.simplex_sums(theta)
        points.append(layout.pack(model.blocks.order.sort(layout.unpack(theta))))
    return np.array(points)
