"""Climbing from many points: EM, which is safe from afar, and then L-BFGS, which is quick.

L-BFGS (Nocedal 1980) learns how the true curvature differs from the one that EM assumes. Each lane
makes a climb of its own, and takes up the next start when that has ended.
"""

import math

import numpy as np

from ltabayes.exact.compiled import Program, inner, kernel, run
from ltabayes.exact.lanes import LANES, Lanes, minimum, spread, where, zeros
from ltabayes.exact.loops import MOST_WORK
from ltabayes.optimize.em import EM_STEP, GRADIENT, INFORMATION, THETA, Objective, Z

MEMORY = 10
PATIENCE = 3
"""A climb ends when so many steps running promise less than its tolerance."""
VALUE, LENGTH, IDLE, STEPS = range(4)
"""What a lane knows of its climb. Before its start is evaluated, it has made -1 steps."""
FREE = -1
"""In place of the start that a lane is climbing from."""


def climb(
    objective: Objective, theta: np.ndarray, steps: int, tolerance: float, em_steps: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """From points (point, theta), the points reached and their values.

    A step that loses is tried again at a shorter length, so no value ever falls.
    """
    there, size = objective.found, theta.shape[1]
    here, step, known = zeros(*there.shape[:2]), zeros(size), zeros(4)
    memory, (inverse, weights) = zeros(MEMORY, 2, size), zeros(2, MEMORY)
    starts, ends, values = objective.to_z(theta), np.empty(theta.shape), np.empty(len(theta))
    climbing, (begun, rounds) = np.full(LANES, FREE), np.zeros((2, 1), np.intp)
    lanes = map(np.asarray, (known, here, inverse))
    hand_over = _hand_over(steps, starts, ends, values, climbing, begun, *lanes)
    state = em_steps, known, here, there, step, memory, inverse, rounds
    one_round = Program(
        _propose(*state, weights),
        objective.evaluate,
        _decide(*state, objective.likelihood.point.value, tolerance),
        hand_over,
    )
    most = 1 + MOST_WORK // (objective.likelihood.work + MEMORY * size)
    a_while = Program(hand_over, _while_climbing(one_round, climbing, most))
    while begun[0] < len(theta) or (climbing != FREE).any():
        a_while()
    return ends, np.fmax(values, -np.inf)


@kernel
def _while_climbing(program: np.ndarray, climbing: np.ndarray, most: int) -> None:
    for _ in range(most):
        busy = False
        for lane in range(LANES):
            busy |= climbing[lane] != FREE
        if not busy:
            return
        run(program)


@kernel
def _hand_over(
    steps: int,
    starts: np.ndarray,
    ends: np.ndarray,
    values: np.ndarray,
    climbing: np.ndarray,
    begun: np.ndarray,
    known: np.ndarray,
    here: np.ndarray,
    inverse: np.ndarray,
) -> None:
    """Record the climbs that have ended, and begin others in their lanes."""
    busy = 0
    for lane in range(LANES):
        point = climbing[lane]
        if point != FREE and (known[IDLE, lane] >= PATIENCE or known[STEPS, lane] >= steps):
            values[point], climbing[lane] = known[VALUE, lane], FREE
            for i in range(ends.shape[1]):
                ends[point, i] = here[THETA, i, lane]
        if climbing[lane] == FREE and begun[0] < len(starts):
            climbing[lane], known[STEPS, lane], known[IDLE, lane] = begun[0], -1, 0
            begun[0] += 1
            for i in range(ends.shape[1]):
                here[Z, i, lane] = starts[climbing[lane], i]
            for age in range(MEMORY):
                inverse[age, lane] = 0
        busy = busy if climbing[lane] == FREE else lane
    for lane in range(LANES):
        if climbing[lane] == FREE:  # it follows another, as its own end may be slow to evaluate
            known[STEPS, lane] = -1
            for i in range(ends.shape[1]):
                here[Z, i, lane] = here[Z, i, busy]


@inner
def _dot(x: Lanes, y: Lanes) -> Lanes:
    total = spread(0.0)
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


@kernel
def _propose(
    em_steps: int,
    known: Lanes,
    here: Lanes,
    there: Lanes,
    step: Lanes,
    memory: Lanes,
    inverse: Lanes,
    rounds: np.ndarray,
    weights: Lanes,
) -> None:
    """The next `step`, by EM or by the two-loop recursion.

    `memory` is a ring of earlier steps and the falls in the gradient along them, and `inverse` has
    1 over their products, or 0 for a pair that is not to be used.
    """
    for i in range(len(step)):
        step[i] = here[GRADIENT, i]
    newest = (rounds[0] - 1) % MEMORY
    for age in range(MEMORY):
        at = (newest - age) % MEMORY
        weights[at] = where(inverse[at], inverse[at] * _dot(memory[at, 0], step), 0)
        for i in range(len(step)):
            step[i] -= weights[at] * memory[at, 1, i]
    total, change = spread(0.0), memory[newest, 1]
    for i in range(len(step)):
        total += change[i] * change[i] / here[INFORMATION, i]
    scale = where(inverse[newest] > 0, 1 / (inverse[newest] * total), 1)
    for i in range(len(step)):
        step[i] *= scale / here[INFORMATION, i]
    for age in range(MEMORY - 1, -1, -1):
        at = (newest - age) % MEMORY
        weight = where(inverse[at], weights[at] - inverse[at] * _dot(memory[at, 1], step), 0)
        for i in range(len(step)):
            step[i] += weight * memory[at, 0, i]
    for i in range(len(step)):
        direction = where(known[STEPS] > em_steps, step[i], here[EM_STEP, i])
        step[i] = where(known[STEPS] < 0, 0, known[LENGTH] * direction)
        there[Z, i] = here[Z, i] + step[i]


@kernel
def _decide(
    em_steps: int,
    known: Lanes,
    here: Lanes,
    there: Lanes,
    step: Lanes,
    memory: Lanes,
    inverse: Lanes,
    rounds: np.ndarray,
    terms: Lanes,
    tolerance: float,
) -> None:
    """Learn from a step, and take it unless it loses."""
    value, before, is_new = terms[0] + terms[1] + terms[2], known[VALUE], known[STEPS] < 0
    promise = _dot(step, here[GRADIENT])
    curvature = promise - _dot(step, there[GRADIENT])
    usable = (curvature > 1e-3 * promise) * (curvature < math.inf) * (value > before - 10 * promise)
    learns, at = where(known[STEPS] < em_steps, 0, usable), rounds[0] % MEMORY
    for i in range(len(step)):
        memory[at, 0, i] = where(learns, step[i], 0)
        memory[at, 1, i] = where(learns, here[GRADIENT, i] - there[GRADIENT, i], 0)
    inverse[at] = where(learns, 1 / curvature, 0)
    rounds[0] += 1

    better = where(value < before, 0, (value < math.inf) * (before < math.inf)) + is_new
    for row in range(len(here)):
        for i in range(len(step)):
            here[row, i] = where(better, there[row, i], here[row, i])
    # Where the slope has not fallen, as on a plateau, the next step is longer.
    longer = where(usable + is_new, 1, minimum(3 * known[LENGTH], 100))
    known[LENGTH] = where(better, longer, known[LENGTH] / 4)
    known[IDLE] = where((promise > tolerance) + is_new, 0, known[IDLE] + 1)
    known[VALUE] = where(better, value, before)
    known[STEPS] += 1
