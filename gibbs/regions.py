"""Which mode a chain is near, under which labelling of the states and sign of any loadings.

A metric suits one mode under one labelling: a *region*. So before each move a region r is drawn
with a probability q(r | theta) that favours the nearest, and the move runs with r's metric on the
joint density posterior(theta) · q(r | theta). Summed over r that is the posterior, whatever q is
(Pompe, Holmes and Łatuszyński 2020). The labels of `theta` itself never change.
"""

import math
from typing import NamedTuple

import numpy as np

from ltabayes.exact.compiled import Program, inner, kernel
from ltabayes.exact.lanes import LANES, Lanes, lane_of, spread, with_lane, zeros
from ltabayes.exact.likelihood import Likelihood
from ltabayes.exact.loops import convert
from ltabayes.gibbs.variates import logistic, random
from ltabayes.spec.symmetry import find_symmetry, relabel
from ltabayes.spec.variables import STATE_DIMS, take_draws

DISTINCT, OVERLAPPING = 2.0, 8.0
"""How much flatter q is than a normal density of the profiles. Modes are weighed within distinct
regions. Chains need them to overlap, as a trajectory that leaves its region is rejected."""
MOST_ENTRIES = 20_000_000
"""With a larger table of swaps than this, the labelling stays as it is."""
NEAREST, GIVEN, DRAWN = range(3)


class Likeness(NamedTuple):
    """What states are recognised by. A *slot* is a wave or group that has labels of its own.

    Attributes
    ----------
    twins : bool array (slot, state, state)
        The states that may trade labels.
    profile : int array (slot, state, entry)
        The positions in `theta` of what belongs to one state alone.
    mean, weight : float arrays (mode, slot, state, entry)
    offset : float array (mode,)
    turn : int array (mode, slot, state)
        The labels, sharpest first. A vague one that chose earlier would take another's state.
    """

    twins: np.ndarray
    profile: np.ndarray
    mean: np.ndarray
    weight: np.ndarray
    offset: np.ndarray
    turn: np.ndarray


class Regions:
    """Each lane's region, among some modes.

    Attributes
    ----------
    mode : int array (lane,)
    label : int array (theta, lane)
        Where each entry of `theta`, under the mode's labels, lies under the chain's.
    mirrored, sign : int array (entry,), and Lanes (1,)
        The entries of `theta` that may all change sign, and their sign against the mode's.
    roaming : int array (1,)
        While it is 0, the lanes keep their modes.
    choose, log_chance : Program
        Draw the regions; add log q to the point's third value.
    """

    def __init__(self, likelihood: Likelihood, modes: int, rng: np.random.Generator) -> None:
        model, layout, point = likelihood.model, likelihood.layout, likelihood.point
        symmetry, own = find_symmetry(model), np.arange(layout.size, dtype=np.uint32)
        twins = np.array([patterns[0] for patterns in symmetry.patterns])
        if twins.size * layout.size > MOST_ENTRIES:
            twins &= np.eye(model.states, dtype=bool)
        swaps = np.tile(own[: layout.size * np.triu(twins, 1).any()], (*twins.shape, 1))
        order = np.tile(np.arange(model.states), (LANES, len(twins), 1))
        for slot, one, other in np.argwhere(np.triu(twins, 1)):
            swap = order[0].copy()
            swap[slot, [one, other]] = other, one
            swaps[slot, one, other] = layout.rearranged(
                relabel(model, layout.index, swap, symmetry.by)
            )

        profile = _profiles(likelihood, symmetry.by)
        mean, weight = np.zeros((2, modes, *profile.shape))
        turn = np.tile(order[0], (modes, 1, 1))
        self.likeness = Likeness(twins, profile, mean, weight, np.zeros(modes), turn)
        self.mode, self.roaming = np.zeros(LANES, dtype=np.intp), np.ones(1, dtype=np.intp)
        self.label, self._order = np.tile(own[:, None], LANES), order
        scratch = np.empty((modes, *twins.shape)), np.empty(modes), order[0].copy()
        self._layout, (centre, centred) = layout, _centring(likelihood)
        state = np.asarray(centred), self.mode, order, self.roaming, *scratch
        weigh = _weigh(False, self.likeness, *state, np.asarray(point.value[2]), rng)
        self.log_chance = Program(centre, weigh)
        self.choose = Program(
            centre,
            _weigh(True, self.likeness, *state, np.asarray(zeros()), rng),
            _label(swaps, order, order.copy(), self.label, own.copy()),
        )
        self.mirrored = layout.positions(*(n for n, v in model.variables.items() if v.mirrored))
        self.sign, self._direction = zeros(1), np.zeros((modes, len(self.mirrored)))
        if len(self.mirrored):
            signs = self._direction, self.mirrored, point.theta, self.mode, self.sign
            self.log_chance = Program(self.log_chance, _sign(False, *signs, point.value[2:], rng))
            self.choose = Program(self.choose, _sign(True, *signs, zeros(1), rng))

    def use(self, mode: int, theta: np.ndarray, flatter: float) -> None:
        """Recognise a mode by draws (draw, theta) under its own labels."""
        _, profile, mean, weight, offset, turn = self.likeness
        theta = self._layout.centred(theta)
        free, entries = profile < theta.shape[1], theta.take(profile, axis=1, mode="clip")
        mean[mode], weight[mode] = entries.mean(0), free / (2 * flatter * entries.var(0) + 1e-300)
        offset[mode] = -np.log(weight[mode][free]).sum() / (2 * flatter)
        turn[mode] = np.argsort(-np.log(weight[mode] + ~free).sum(axis=-1))
        signed = theta[:, self.mirrored]
        self._direction[mode] = 2 * signed.mean(0) / (flatter * signed.var(0) + 1e-300)

    def pin(self, mode: int, roaming: bool = False) -> None:
        """Put all lanes in one mode, under its own labels. Unless `roaming`, they keep to it."""
        self.mode[:], self.roaming[0], self.sign[:] = mode, roaming, 1
        self._order[:] = np.arange(self._order.shape[-1])


def _profiles(likelihood: Likelihood, by: str | None) -> np.ndarray:
    model, layout, parts = likelihood.model, likelihood.layout, []
    typical = take_draws(layout.unpack(np.ones(layout.size)), None)
    for block in model.blocks.emissions if by else model.blocks:
        for name in block.features(typical):
            dims, index = model.variables[name].dims, layout.index[name]
            axes = [0 if dim in STATE_DIMS else 1 + axis for axis, dim in enumerate(dims)]
            own = index if by else np.einsum(index, axes, sorted(set(axes)))[None]  # or a diagonal
            parts.append(own.reshape(len(own), model.states, -1))
    return np.concatenate(parts, axis=-1)


def _centring(likelihood: Likelihood) -> tuple[Program, Lanes]:
    """A program that keeps a copy of `theta` as `Layout.centred` gives it, and that copy.

    The level that such effects share wanders over its prior, and would hide which state is which.
    """
    layout, theta = likelihood.layout, likelihood.point.theta
    effects = [layout.index[name].mT for name, v in layout.variables.items() if v.zero_sum]
    if not effects:
        return Program(), theta
    rows = np.vstack([own.reshape(-1, likelihood.model.states) for own in effects])
    centred = zeros(len(theta))
    return Program(convert(theta, centred), _centre(rows, layout.size, centred)), centred


@kernel
def _centre(rows: np.ndarray, size: int, theta: Lanes) -> None:
    for row in rows:
        total, count = spread(0.0), 0
        for i in row:
            total, count = total + theta[i], count + (i < size)
        for i in row:
            if i < size:
                theta[i] -= total / count


@inner
def _draw(cost: np.ndarray, how: int, given: int, rng: np.random.Generator) -> tuple[int, float]:
    """A choice, where each has a chance in proportion to exp(-cost), and its log chance."""
    nearest, total = 0, 0.0
    for choice in range(len(cost)):
        nearest = choice if cost[choice] < cost[nearest] else nearest
    if how == NEAREST:
        return nearest, -cost[nearest]
    for choice in range(len(cost)):
        total += math.exp(cost[nearest] - cost[choice])
    if how == DRAWN:
        given, threshold = nearest, random(rng) * total
        for choice in range(len(cost)):
            given = choice if threshold > 0 and cost[choice] < math.inf else given
            threshold -= math.exp(cost[nearest] - cost[choice])
    return given, cost[nearest] - cost[given] - math.log(total)


@inner
def _assign(
    cost: np.ndarray, turn: np.ndarray, how: int, order: np.ndarray, rng: np.random.Generator
) -> float:
    """Give each label in turn to one of the states that are left. This spoils `cost`."""
    total = 0.0
    for slot in range(len(cost)):
        for label in turn[slot]:
            order[slot, label], term = _draw(cost[slot, label], how, order[slot, label], rng)
            total += term
            for other in range(cost.shape[1]):
                cost[slot, other, order[slot, label]] = math.inf
    return total


@inner
def _costs(likeness: Likeness, mode: int, theta: np.ndarray, lane: int, cost: np.ndarray) -> None:
    """How unlike each label's usual profile each state is, (slot, label, state)."""
    twins, profile, mean, weight, _, _ = likeness
    for slot, label, state in np.ndindex(twins.shape):
        total = 0.0 if twins[slot, label, state] else math.inf
        for i in range(profile.shape[2] if twins[slot, label, state] else 0):
            gap = theta[profile[slot, state, i], lane] - mean[mode, slot, label, i]
            total += weight[mode, slot, label, i] * gap * gap
        cost[slot, label, state] = min(total, 1e300) if twins[slot, label, state] else total


@kernel
def _weigh(
    choose: bool,
    likeness: Likeness,
    theta: np.ndarray,
    mode: np.ndarray,
    order: np.ndarray,
    roaming: np.ndarray,
    cost: np.ndarray,
    distance: np.ndarray,
    nearest: np.ndarray,
    log_chance: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """q is that of the mode, by its nearest labelling, times that of the labelling given it."""
    for lane in range(LANES):
        for m in range(len(distance) if len(distance) > 1 else 0):
            _costs(likeness, m, theta, lane, cost[m])
            distance[m] = likeness.offset[m] - _assign(
                cost[m], likeness.turn[m], NEAREST, nearest, rng
            )
        if len(distance) > 1:
            mode[lane], term = _draw(
                distance, DRAWN if choose and roaming[0] else GIVEN, mode[lane], rng
            )
            log_chance[lane] += term
        _costs(likeness, mode[lane], theta, lane, cost[0])
        turn, how = likeness.turn[mode[lane]], DRAWN if choose else GIVEN
        log_chance[lane] += _assign(cost[0], turn, how, order[lane], rng)


@kernel
def _sign(
    choose: bool,
    direction: np.ndarray,
    mirrored: np.ndarray,
    theta: Lanes,
    mode: np.ndarray,
    sign: Lanes,
    log_chance: Lanes,
    rng: np.random.Generator,
) -> None:
    """The sign's q is logistic in how far the mirrored entries lie along the mode's own."""
    for lane in range(LANES):
        along = 0.0
        for i in range(len(mirrored)):
            along += direction[mode[lane], i] * lane_of(theta[mirrored[i]], lane)
        if choose:
            sign[0] = with_lane(sign[0], lane, 1.0 if logistic(rng, 0.0, 1.0) < along else -1.0)
        term = -np.logaddexp(0.0, -along * lane_of(sign[0], lane))
        log_chance[0] = with_lane(log_chance[0], lane, lane_of(log_chance[0], lane) + term)


@kernel
def _label(
    swaps: np.ndarray,
    order: np.ndarray,
    before: np.ndarray,
    label: np.ndarray,
    old: np.ndarray,
) -> None:
    """Bring `label` from the order `before` to the new one, a swap at a time."""
    for lane, slot, one in np.ndindex(order.shape):
        own = before[lane, slot]
        for other in range(one + 1, len(own)):
            if own[other] == order[lane, slot, one]:
                own[one], own[other] = own[other], own[one]
                for i in range(len(old)):
                    old[i] = label[i, lane]
                for i in range(len(old)):
                    label[i, lane] = old[swaps[slot, one, other, i]]
