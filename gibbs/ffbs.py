"""Backward sampling: the trajectories given the parameters, after the forward filter has run.

`textbook.py` has the plain algorithm. Here the filter has run inwards from both ends of each
history (`ltabayes.exact.forward`), so the state in the middle is drawn first, in proportion to the
two messages that meet there and its emission. Each state further out, given its neighbour b, is
then drawn in proportion to message[parent, :] · P(answers | :) · tau[:, b].

The conditionals need only totals. The people in one state at one node all have the same backward
probabilities, so one multinomial draw splits them.
"""

import math

import numpy as np

from ltabayes.exact.compiled import Program, inlined, inner, kernel
from ltabayes.exact.lanes import (
    LANES,
    Lanes,
    have_width,
    lane_of,
    like,
    local,
    relative,
    spread,
    where,
    with_lane,
    zeros,
)
from ltabayes.exact.loops import clear
from ltabayes.exact.passes import Backward, Filtered
from ltabayes.exact.tree import Middles, Tree
from ltabayes.gibbs.uniforms import new_stream, uniform
from ltabayes.gibbs.variates import binomial

FEW = 150
"""Up to this many people are cheaper to draw one by one than by binomials."""
NEARLY_ALL = 1 - 1e-10
"""Of a sum, which its terms still pass when they are added in another order."""


def backward_sampling(rng: np.random.Generator) -> Backward:
    """A backward pass that draws everybody's component and trajectory, and counts them."""
    chance = new_stream(rng), rng

    def program(found: Filtered) -> Program:
        states, frequency, probability, emission, early, middles, late, _, *totals = found
        arrivals = early.work.view(Lanes), late.work.view(Lanes)
        terms, room = (
            (early.message, emission, late.message),
            zeros(2, middles.late[0].size * states),
        )
        placed = arrivals[0], found.people, arrivals[1]
        return Program(
            clear(*arrivals),
            draw_middles(
                states, middles, frequency, found.likelihood, *terms, *placed, *room, *chance
            ),
            *(
                draw_outwards(
                    states,
                    s.tree,
                    probability,
                    emission,
                    s.message,
                    s.divisor,
                    own,
                    *totals,
                    *chance,
                )
                for s, own in zip((early, late), arrivals, strict=True)
            ),
        )

    return program


@kernel
def draw_middles(
    states: int,
    middles: Middles,
    frequency: np.ndarray,
    likelihood: Lanes,
    early: Lanes,
    emission: Lanes,
    late: Lanes,
    early_arrivals: Lanes,
    people: Lanes,
    late_arrivals: Lanes,
    weights: Lanes,
    split: Lanes,
    stream: Lanes,
    rng: np.random.Generator,
) -> None:
    """Split each history's people by component and state, and put them at its two leaves."""
    have_width(states, (early, emission, late, early_arrivals, people, late_arrivals))
    terms, placed = (early, emission, late), (early_arrivals, people, late_arrivals)
    for history in range(len(likelihood)):
        total, components = likelihood[history], middles.symbol.shape[1]
        if frequency[history] == 1:  # whose draw is where a running sum passes a threshold
            left, waiting = uniform(stream) * relative(total, total) * NEARLY_ALL, spread(1.0)
            for component in range(components):
                rows = _rows(middles, history, component)
                for a in range(states):
                    left -= relative(_joint(terms, rows, a), total)
                    here = where(left < 0, waiting, 0)
                    _place(placed, rows, a, here)
                    waiting -= here
            continue
        for component in range(components):
            rows = _rows(middles, history, component)
            for a in range(states):
                weights[component * states + a] = relative(_joint(terms, rows, a), total)
        _multinomial(len(weights), spread(frequency[history]), weights, split, stream, rng)
        for component in range(components):
            rows = _rows(middles, history, component)
            for a in range(states):
                _place(placed, rows, a, split[component * states + a])


@inlined
def _rows(middles: Middles, history: int, component: int) -> tuple[int, ...]:
    at = history, component
    return middles.early[at], middles.symbol[at], middles.late[at]


@inlined
def _joint(terms: tuple[Lanes, ...], rows: tuple[int, ...], a: int) -> Lanes:
    return terms[0][rows[0], a] * terms[1][rows[1], a] * terms[2][rows[2], a]


@inlined
def _place(totals: tuple[Lanes, ...], rows: tuple[int, ...], a: int, people: Lanes) -> None:
    totals[0][rows[0], a] += people
    totals[1][rows[1], a] += people
    totals[2][rows[2], a] += people


@kernel
def draw_outwards(
    states: int,
    tree: Tree,
    probability: Lanes,
    emission: Lanes,
    message: Lanes,
    divisor: Lanes,
    arrivals: Lanes,
    counts: Lanes,
    people: Lanes,
    stream: Lanes,
    rng: np.random.Generator,
) -> None:
    """Pass the people at each node on to its parent, counting their moves and their answers."""
    have_width(states, (probability, emission, message, arrivals, counts, people))
    weights, split, passed = local(counts, states), local(counts, states), local(counts, states)
    for node in range(len(message) - 1, tree.n_roots - 1, -1):
        parent, symbol, row = tree.parent[node], tree.symbol[node], tree.row[node]
        arrived, everybody = arrivals[node], spread(0.0)
        divided = divisor[tree.rescaled[node]] if tree.rescaled[node] else like(message, 1.0)
        terms = message[parent], emission[symbol], probability[row:], message[node], divided
        for b in range(states):
            everybody += arrived[b]
            passed[b] = spread(0.0)
        if _most(everybody) == 1:
            # As at most nodes of a large panel. One draw then serves all lanes, whatever their b.
            for a in range(states):
                weights[a] = spread(0.0)
                for b in range(states):
                    weights[a] = where(arrived[b], _weight(terms, a, b), weights[a])
            _one_by_one(states, everybody, 1, weights, passed, stream)
            for a in range(states):
                for b in range(states):
                    counts[row + a, b] += passed[a] * arrived[b]
        else:
            for b in range(states):
                if _most(arrived[b]):
                    for a in range(states):
                        weights[a] = _weight(terms, a, b)
                    _multinomial(states, arrived[b], weights, split, stream, rng)
                    for a in range(states):
                        counts[row + a, b] += split[a]
                        passed[a] += split[a]
        for a in range(states):
            arrivals[parent, a] += passed[a]
            people[symbol, a] += passed[a]
    for node in range(tree.n_roots):
        for b in range(states):
            counts[tree.row[node], b] += arrivals[node, b]


@inlined
def _weight(terms: tuple[Lanes, ...], a: int, b: int) -> Lanes:
    """In proportion to the chance of state a, given that its neighbour is b."""
    before, answers, tau, after, divided = terms
    return relative(before[a] * answers[a] * tau[a, b], after[b] * divided)


@inlined
def _most(people: Lanes) -> int:
    most = 0.0
    for lane in range(LANES):
        most = max(most, lane_of(people, lane))
    return int(most)


@inlined
def _multinomial(
    choices: int,
    people: Lanes,
    weights: Lanes,
    split: Lanes,
    stream: Lanes,
    rng: np.random.Generator,
) -> None:
    """Split each lane's `people` in proportion to `weights`, which this spoils."""
    most = _most(people)
    if most <= FEW:
        _one_by_one(choices, people, most, weights, split, stream)
        return
    total = spread(0.0)
    for k in range(choices - 1, -1, -1):  # summed from the end, so that nothing cancels
        total += weights[k]
        weights[k] /= total
    for k in range(choices):
        split[k] = _binomial(people, weights[k], rng)
        people -= split[k]


@inlined
def _one_by_one(
    choices: int, people: Lanes, most: int, weights: Lanes, split: Lanes, stream: Lanes
) -> None:
    total = spread(0.0)
    for k in range(choices - 1, -1, -1):
        total += weights[k]
        weights[k], split[k] = total, spread(0.0)
    for person in range(most):
        u = where(people > person, uniform(stream) * total, math.inf)
        for k in range(choices):
            split[k] += u < weights[k]
    for k in range(choices - 1):
        split[k] -= split[k + 1]


@inner
def _binomial(people: Lanes, probability: Lanes, rng: np.random.Generator) -> Lanes:
    for lane in range(LANES):
        n, p = int(lane_of(people, lane)), lane_of(probability, lane)
        people = with_lane(people, lane, n if p >= 1 else binomial(rng, n, p) if n and p > 0 else 0)
    return people
