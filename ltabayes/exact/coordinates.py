"""Coordinates z for `theta` in which the posterior has no wall, and is as near normal as may be.

In a simplex, take each probability's ratio r to the one that is usually largest. Then
log(1 + r) = scale · softplus(z), where `scale` is about the posterior sd of the left side. So z is
nearly straight along the likelihood's ridges, and logarithmic where either probability nears 0.
Any other positive entry, such as a rate, takes the same form in its ratio to its variable's unit.
The rest are z itself. The shares of ordered levels have ratios of their own (`odds.py`).
"""

from typing import NamedTuple

import numpy as np

from ltabayes.exact import odds
from ltabayes.exact.compiled import Program, inlined, kernel
from ltabayes.exact.lanes import (
    LANES,
    Lanes,
    exp,
    lane_of,
    log,
    maximum,
    spread,
    where,
    with_lane,
    zeros,
)
from ltabayes.exact.layout import Layout, Point
from ltabayes.exact.loops import Batch, convert


class Slots(NamedTuple):
    """Some entries of `theta`, arranged as in a `Layout` but with each simplex's largest first.

    Every slot but those has a coordinate. `position` (slot, lane) says which entry is in it, so
    that each lane can have its own labelling of the states. `units` are those of the positive
    entries that follow the simplexes.
    """

    edges: np.ndarray
    units: np.ndarray
    position: np.ndarray


class Coordinates:
    """The arrays and programs of one reparameterisation in each lane, of the entries `chosen`.

    Attributes
    ----------
    z, gradient, scale : Lanes (coordinate,)
    enter : Program
        From `theta` to `z`.
    leave : Program
        From `z` to `theta` and `log_theta`.
    pull_back, add_jacobian : Program
        After `leave` and a density's program: fill in `gradient`; add the log Jacobian's value.
    """

    def __init__(
        self, layout: Layout, point: Point, chosen: np.ndarray, scale: Lanes | None = None
    ) -> None:
        starts = np.flatnonzero(np.isin(chosen, layout.edges[:-1]))
        edges = np.append(starts, np.count_nonzero(chosen < layout.edges[-1]))
        position = np.repeat(chosen[:, None], LANES, axis=1).astype(np.uint32)
        self.chosen, self.size = chosen, len(chosen) - len(starts)
        units = layout.pack_units()[chosen[chosen < layout.n_positive][edges[-1] :]]
        self.slots = slots = Slots(edges, units, position)
        self.n_ratios = edges[-1] - len(starts) + len(units)
        self.z, self.gradient, stretch, bend = zeros(4, self.size)
        self.scale = zeros(self.size) if scale is None else scale
        notes = zeros(len(chosen)), stretch, bend
        self._spans = spans = odds.spans_of(layout, chosen)
        source = zeros(len(point.theta)) if len(spans) else point.theta
        self.enter: Program = _enter(slots, source, self.scale, self.z)
        self.leave: Program = _leave(slots, self.z, self.scale, *notes, *map(np.asarray, point[:2]))
        self.pull_back: Program = _pull_back(slots, point.slope, *notes, self.gradient)
        self.add_jacobian: Program = _add_logs(stretch[: self.n_ratios], point.value[1:])
        if len(spans):
            self.enter = Program(_as_ratios(spans, point.theta, source), self.enter)
            self.leave = Program(self.leave, odds.to_shares(spans, point.theta, point.log_theta))
            self.pull_back = Program(
                odds.pull_back(spans, point.theta, point.slope), self.pull_back
            )

    def arrange(self, typical: np.ndarray) -> np.ndarray:
        """The positions (slot,) that suit the neighbourhood of a `typical` theta."""
        position, edges = self.chosen.copy(), self.slots.edges
        simplex = np.arange(len(edges) - 1).repeat(np.diff(edges))
        shares = typical[position[: edges[-1]]]
        smaller = (
            shares < np.maximum.reduceat(shares, edges[:-1])[simplex] if len(shares) else shares
        )
        is_ordered = np.isin(position[edges[:-1]], self._spans[:, 0])[simplex]
        position[: edges[-1]] = position[np.lexsort([smaller * ~is_ordered, simplex])]
        return position

    def ratios(self, theta: np.ndarray, position: np.ndarray) -> np.ndarray:
        """log(1 + r) of each positive entry that has a coordinate, (..., ratio)."""
        edges, units, _ = self.slots
        if len(self._spans):
            given, found = zeros(2, theta.shape[-1])
            batch = Batch(_as_ratios(self._spans, given, found), given, [found])
            theta = batch(np.atleast_2d(theta))[0].reshape(theta.shape)
        own = theta[..., np.delete(position, edges[:-1])[: self.n_ratios]]
        largest = theta[..., position[edges[:-1]].repeat(np.diff(edges) - 1)]
        units = np.broadcast_to(units, (*own.shape[:-1], len(units)))
        return np.log1p(own / np.concatenate([largest, units], axis=-1))


def _as_ratios(spans: np.ndarray, theta: Lanes, copy: Lanes) -> Program:
    return Program(convert(theta, copy), odds.to_ratios(spans, theta, copy))


@inlined
def gather(array: Lanes, position: np.ndarray) -> Lanes:
    """Each lane's own entry of an array."""
    found = spread(0.0)
    for lane in range(LANES):
        found = with_lane(found, lane, lane_of(array[position[lane]], lane))
    return found


@inlined
def _log1p(x: np.ndarray) -> Lanes:
    return where(x < 1e-5, x - 0.5 * x * x, log(1 + x))


@inlined
def _expm1(x: Lanes) -> Lanes:
    return where(x * x < 1e-10, x + 0.5 * x * x, exp(x) - 1)


@kernel
def _enter(slots: Slots, theta: Lanes, scale: Lanes, z: Lanes) -> None:
    edges, units, position = slots
    i = 0
    for simplex in range(len(edges) - 1):
        largest = gather(theta, position[edges[simplex]])
        for slot in range(edges[simplex] + 1, edges[simplex + 1]):
            z[i] = gather(theta, position[slot]) / largest
            i += 1
    for own in range(len(position) - edges[-1]):
        z[i + own] = gather(theta, position[edges[-1] + own]) / (
            units[own] if own < len(units) else 1
        )
    for ratio in range(i + len(units)):
        u = _log1p(z[ratio]) / scale[ratio]
        z[ratio] = u + log(0 - _expm1(0 - u))


@inlined
def _ratio(i: int, z: Lanes, scale: Lanes, stretch: Lanes, bend: Lanes) -> Lanes:
    """Take the ratio from `stretch`, and put the notes of `_leave` in its place."""
    ratio, logistic = stretch[i], where(z[i] < 0, bend[i], 1) / (1 + bend[i])
    rise = scale[i] * logistic / ratio
    stretch[i], bend[i] = rise * (1 + ratio), 1 - logistic - rise
    return ratio


@kernel
def _leave(
    slots: Slots,
    z: Lanes,
    scale: Lanes,
    entries: Lanes,
    stretch: Lanes,
    bend: Lanes,
    theta: np.ndarray,
    log_theta: np.ndarray,
) -> None:
    """For the way back it notes each ratio's d log(ratio) / dz, and the slope of its logarithm."""
    edges, units, position = slots
    ratios = edges[-1] + 1 - len(edges) + len(units)
    # Short loops let the processor overlap one coordinate's work with the next one's.
    for i in range(ratios):
        bend[i] = exp(0 - maximum(z[i], 0 - z[i]))
    for i in range(ratios):
        stretch[i] = scale[i] * (maximum(z[i], 0) + _log1p(bend[i]))
    for i in range(ratios):
        stretch[i] = _expm1(stretch[i])
    i = 0
    for simplex in range(len(edges) - 1):
        entries[edges[simplex]] = total = spread(1.0)
        for slot in range(edges[simplex] + 1, edges[simplex + 1]):
            entries[slot] = _ratio(i, z, scale, stretch, bend)
            total += entries[slot]
            i += 1
        for slot in range(edges[simplex], edges[simplex + 1]):
            entries[slot] /= total
    for slot in range(edges[-1], len(position)):
        is_real = i >= ratios
        entries[slot] = (
            z[i] if is_real else units[slot - edges[-1]] * _ratio(i, z, scale, stretch, bend)
        )
        i += 1
    for slot in range(len(position)):
        logarithm = log(entries[slot])
        for lane in range(LANES):
            theta[position[slot, lane], lane] = lane_of(entries[slot], lane)
            log_theta[position[slot, lane], lane] = lane_of(logarithm, lane)


@kernel
def _pull_back(
    slots: Slots,
    slope: Lanes,
    entries: Lanes,
    stretch: Lanes,
    bend: Lanes,
    gradient: Lanes,
) -> None:
    edges, units, position = slots
    i = 0
    for simplex in range(len(edges) - 1):
        total, first = gather(slope, position[edges[simplex]]), i
        for slot in range(edges[simplex] + 1, edges[simplex + 1]):
            gradient[i] = gather(slope, position[slot])
            total += gradient[i]
            i += 1
        for j in range(first, i):
            share = entries[edges[simplex] + 1 + j - first]
            gradient[j] = (gradient[j] - share * total) * stretch[j] + bend[j]
    for slot in range(edges[-1], len(position)):
        gradient[i] = gather(slope, position[slot])
        if slot < edges[-1] + len(units):
            gradient[i] = gradient[i] * stretch[i] + bend[i]
        i += 1


@kernel
def _add_logs(terms: Lanes, total: Lanes) -> None:
    for i in range(len(terms)):
        total[0] += log(terms[i])
