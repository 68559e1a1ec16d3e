"""The trajectories of the Hamiltonian move: within a mode, and from one to another."""

import math
from typing import Any, NamedTuple

import numpy as np

from ltabayes.exact.compiled import inlined, inner, kernel, run
from ltabayes.exact.lanes import (
    LANES,
    Lanes,
    exp,
    lane_of,
    log,
    minimum,
    spread,
    sqrt,
    where,
    with_lane,
)
from ltabayes.gibbs.variates import normal, random

TARGET_ACCEPTANCE = 0.87
"""Higher than suits a normal posterior, as a spare state's has narrow places to stick in."""
MOST_LEAPS = 64
QUARTER_TURN = math.pi / 2
"""The longest step, in standard deviations. On a normal posterior it gives an independent draw."""
LONGEST_LEAPFROG = 0.55
"""Jumps and free flights take plain leapfrog steps, which err even on a normal density."""
FAR = (4, 100)
"""A squared distance from the metric's mean, so much for each coordinate and so much more, at which
rotations begin to fail. There a quarter of the trajectories fly freely."""
DIVERGED = 1_000
"""Twice the kinetic energy, beyond the usual, at which a trajectory is given up. Run backwards it
would be given up too, so the move stays reversible."""
JUMP_LENGTH = 6.0
"""On real panels, a jump this long is accepted five to thirty times as often as a sudden one."""


class Tables(NamedTuple):
    """The metrics, with a first axis of modes. `numbers` holds each shape's arrays end to end."""

    position: np.ndarray
    numbers: np.ndarray
    step_size: np.ndarray
    log_volume: np.ndarray
    proposal: np.ndarray
    jumping: np.ndarray


@inner
def _stretch(axes: Lanes, variances: Lanes, power: float, vector: Lanes, result: Lanes) -> None:
    """Multiply a vector by the covariance to the power ±1 or ±1/2, in units of `sd`.

    The number of axes is a multiple of four.
    """
    for i in range(len(vector)):
        result[i] = vector[i]
    for first in range(0, len(axes), 4):  # four at a time, so that no sum waits for another
        p, q, r, s = axes[first], axes[first + 1], axes[first + 2], axes[first + 3]
        a = b = c = d = spread(0.0)
        for i in range(len(vector)):
            x = vector[i]
            a, b, c, d = a + p[i] * x, b + q[i] * x, c + r[i] * x, d + s[i] * x
        a, b = a * _excess(variances[first], power), b * _excess(variances[first + 1], power)
        c, d = c * _excess(variances[first + 2], power), d * _excess(variances[first + 3], power)
        for i in range(len(vector)):
            result[i] += a * p[i] + b * q[i] + (c * r[i] + d * s[i])


@inlined
def _excess(variance: Lanes, power: float) -> Lanes:
    factor: Any = variance if abs(power) == 1 else sqrt(variance)
    return (factor if power > 0 else 1 / factor) - 1


@inner
def _rotate(cos: Lanes, sin: Lanes, pulled: Lanes, x: Lanes, y: Lanes) -> None:
    """In a lane that is not `pulled`, `cos` is 1, and x drifts along y for the time `sin`."""
    for i in range(len(x)):
        x[i], y[i] = cos * x[i] + sin * y[i], cos * y[i] - pulled * sin * x[i]


@inner
def _chance_of_flight(offset: Lanes, pull: Lanes) -> Lanes:
    """It rises from 0 at the metric's mean to a half, far beyond any normal draw."""
    far = spread(0.0)
    for i in range(len(offset)):
        far += offset[i] * pull[i]
    far /= FAR[0] * len(offset) + FAR[1]
    return 0.5 * far * far / (1 + far * far)


@inner
def _uniform(rng: np.random.Generator) -> Lanes:
    u = spread(0.0)
    for lane in range(LANES):
        u = with_lane(u, lane, random(rng))
    return u


@inlined
def _chance(log_ratio: Lanes) -> Lanes:
    return where(log_ratio < math.inf, exp(minimum(log_ratio, 0)), 0)


@inner
def _watch(sound: Lanes, momentum: Lanes, velocity: Lanes) -> Lanes:
    """Minus infinity in a lane that has diverged. It then waits where the likelihood is quick."""
    kinetic = spread(0.0)
    for i in range(len(momentum)):
        kinetic += momentum[i] * velocity[i]
    return where(kinetic < DIVERGED + 2 * len(momentum), sound, -math.inf)


@inner
def _leaps(tables: Tables, length: float) -> float:
    """How many follow the first. The lanes take equally many, whatever their modes."""
    usual = 0.0
    for mode in range(len(tables.proposal)):
        usual += tables.proposal[mode] * tables.step_size[mode]
    return min(length / usual, MOST_LEAPS) if usual < 0.8 * QUARTER_TURN else 0.0


@inner
def _remember(z: Lanes, gradient: Lanes, work: Lanes) -> None:
    for i in range(len(z)):
        work[0, i], work[1, i] = z[i], gradient[i]


@inner
def _keep(accepted: Lanes, z: Lanes, gradient: Lanes, work: Lanes) -> None:
    for i in range(len(z)):
        z[i], gradient[i] = (
            where(accepted, z[i], work[0, i]),
            where(accepted, gradient[i], work[1, i]),
        )


@kernel
def travel(
    force: np.ndarray,
    density: np.ndarray,
    tables: Tables,
    mode: np.ndarray,
    tuning: np.ndarray,
    mean: Lanes,
    sd: Lanes,
    axes: Lanes,
    variances: Lanes,
    z: Lanes,
    gradient: Lanes,
    value: Lanes,
    work: Lanes,
    moved: Lanes,
    seen: Lanes,
    rng: np.random.Generator,
) -> None:
    """A trajectory of random length and step size, accepted or not as a whole.

    Under the metric's normal distribution a trajectory is a rotation of `offset` and `velocity`,
    which is followed exactly. Only what the true force adds to that `pull` comes in kicks, so the
    nearer the posterior is to normal, the longer the steps can be (Shahbaba and others 2014).

    Far out in a heavy tail, the kicks would have to cancel a huge pull. So there a trajectory often
    flies freely between its kicks, and is not `pulled` at all.
    """
    (length, gain), momentum, velocity = tuning, work[2], work[3]
    offset, pull = work[4], work[5]
    energy, gate, step = 0 - value[0] - value[1], value[2], spread(0.0)
    _remember(z, gradient, work)
    for i in range(len(z)):
        offset[i] = (z[i] - mean[i]) / sd[i]
    _stretch(axes, variances, -1.0, offset, pull)
    for lane in range(LANES):
        step = with_lane(step, lane, tables.step_size[mode[lane]])
        for i in range(len(z)):
            velocity[i] = with_lane(velocity[i], lane, normal(rng))
    for i in range(len(z)):
        energy += 0.5 * velocity[i] * velocity[i]
    _stretch(axes, variances, -0.5, velocity, momentum)
    for lane in range(LANES):  # in white coordinates, which all modes share
        seen[3] = with_lane(seen[3], lane, lane_of(energy, lane) - tables.log_volume[mode[lane]])

    # Now and then a short step lets a chain out of a narrow place.
    step *= (0.6 + 0.8 * _uniform(rng)) * where(_uniform(rng) < 0.1, 0.25, 1)
    leaps = 1 + int(_leaps(tables, length) * (0.4 + 1.2 * random(rng)))
    flight = _chance_of_flight(offset, pull)
    pulled: Any = _uniform(rng) > flight
    sound, cos = spread(0.0), spread(1.0)
    sin = step = where(pulled, step, minimum(step, LONGEST_LEAPFROG))
    for lane in range(LANES):
        if lane_of(pulled, lane):
            angle = lane_of(step, lane)
            cos, sin = with_lane(cos, lane, math.cos(angle)), with_lane(sin, lane, math.sin(angle))
    for leap in range(leaps + 1):
        kick = (1.0 if 0 < leap < leaps else 0.5) * step
        for i in range(len(z)):
            momentum[i] += kick * (sd[i] * gradient[i] + pulled * pull[i])
        _stretch(axes, variances, 1.0, momentum, velocity)
        if leap < leaps:
            sound = _watch(sound, momentum, velocity)
            _rotate(cos, sin, pulled, offset, velocity)
            _rotate(cos, sin, pulled, pull, momentum)
            sound = _watch(sound, momentum, velocity)
            for i in range(len(z)):
                z[i] = where(sound < 0, work[0, i], mean[i] + sd[i] * offset[i])
            run(force if leap < leaps - 1 else density)

    error = sound + energy + value[0] + value[1]
    for i in range(len(z)):
        error -= 0.5 * momentum[i] * velocity[i]
    back = _chance_of_flight(offset, pull)  # the way back must make the same choice
    choice = where(pulled, (1 - back) / (1 - flight), back / flight)
    seen[0] = _chance(error + value[2] - gate + log(choice))
    accepted = _uniform(rng) < seen[0]
    _keep(accepted, z, gradient, work)
    moved[0] = where(accepted, 0, moved[0])
    # No step size keeps a trajectory from leaving its region, so that does not count here.
    change = exp(gain * where(value[2] > -math.inf, _chance(error) - TARGET_ACCEPTANCE, -0.1))
    for lane in range(LANES):
        changed = tables.step_size[mode[lane]] * lane_of(change, lane)
        tables.step_size[mode[lane]] = min(changed, QUARTER_TURN)


@kernel
def jump(
    force: np.ndarray,
    density: np.ndarray,
    load: np.ndarray,
    tables: Tables,
    mode: np.ndarray,
    ends: np.ndarray,
    mean: Lanes,
    sd: Lanes,
    axes: Lanes,
    variances: Lanes,
    z: Lanes,
    gradient: Lanes,
    value: Lanes,
    work: Lanes,
    moved: Lanes,
    seen: Lanes,
    rng: np.random.Generator,
) -> None:
    """A trajectory during which one mode fades into another (Nilmeier and others 2011).

    It runs in `white` coordinates, in which each mode is roughly standard normal. Run backwards, it
    is the jump back, and the two maps to z add only their constant Jacobians.
    """
    threshold, trying, seen[1] = random(rng), False, spread(0.0)
    for lane in range(LANES):
        trying |= threshold < tables.jumping[mode[lane]]
    if not trying:
        return
    white, momentum, vector, result = work[2], work[3], work[4], work[5]
    before, log_ratio, step = (value[0], value[1], value[2]), spread(0.0), spread(0.0)
    _remember(z, gradient, work)
    for lane in range(LANES):
        old, new = ends[0, lane], ends[1, lane] = (
            mode[lane],
            _other(tables.proposal, mode[lane], rng),
        )
        there, here = tables.proposal[new], tables.proposal[old]
        odds = tables.jumping[new] * here * (1 - here) / (tables.jumping[old] * there * (1 - there))
        odds = math.log(odds) if threshold < tables.jumping[old] else -math.inf
        log_ratio = with_lane(
            log_ratio, lane, odds + tables.log_volume[new] - tables.log_volume[old]
        )
        usual = math.sqrt(tables.step_size[old] * tables.step_size[new])
        step = with_lane(step, lane, min(usual, LONGEST_LEAPFROG))
        for i in range(len(z)):
            momentum[i] = with_lane(momentum[i], lane, normal(rng))
    for i in range(len(z)):
        vector[i] = (z[i] - mean[i]) / sd[i]
        log_ratio += 0.5 * momentum[i] * momentum[i]
    _stretch(axes, variances, -0.5, vector, white)

    leaps = 1 + int(max(_leaps(tables, JUMP_LENGTH), JUMP_LENGTH / LONGEST_LEAPFROG))
    step, sound = step * (0.7 + 0.6 * _uniform(rng)), spread(0.0)
    for leap in range(leaps + 1):
        for end in range(2):
            weight = (leap if end else leaps - leap) / leaps * (1.0 if 0 < leap < leaps else 0.5)
            if leap and weight:
                for lane in range(LANES):
                    mode[lane] = ends[end, lane]
                run(load)
                _stretch(axes, variances, 0.5, white, result)
                for i in range(len(z)):
                    z[i] = mean[i] + sd[i] * result[i]
                run(force if leap < leaps else density)
            if weight:
                for i in range(len(z)):
                    vector[i] = sd[i] * gradient[i]
                _stretch(axes, variances, 0.5, vector, result)
                for i in range(len(z)):
                    momentum[i] += weight * step * result[i]
        if leap < leaps:
            sound = _watch(sound, momentum, momentum)
            for i in range(len(z)):
                white[i] = where(sound < 0, 0, white[i] + step * momentum[i])

    for i in range(3):
        log_ratio += value[i] - before[i]
    for i in range(len(z)):
        log_ratio -= 0.5 * momentum[i] * momentum[i]
    seen[1] = _chance(log_ratio + sound)
    accepted = _uniform(rng) < seen[1]
    _keep(accepted, z, gradient, work)
    for i in range(3):
        value[i] = where(accepted, value[i], before[i])
    for lane in range(LANES):
        mode[lane] = ends[int(lane_of(accepted, lane) != 0), lane]
    moved[0] = where(accepted, 0, moved[0])
    run(load)


@inner
def _other(chances: np.ndarray, old: int, rng: np.random.Generator) -> int:
    """Draw any mode but `old`."""
    new, threshold = 0, random(rng) * (1 - chances[old])
    for mode in range(len(chances)):
        if mode != old and threshold >= 0:
            new, threshold = mode, threshold - chances[mode]
    return new
