"""Matrix exponentials by uniformisation (Jensen 1953), which adds no negative number.

Let λ be the fastest rate of leaving a state, and B = I + Q / λ, which is a transition matrix. Then

    exp(Q · gap) = Σ_n Poisson(n; λ · gap) · Bⁿ.

So even the smallest entries keep their digits, whatever the eigenvalues. Gaps with the same Q share
its powers. A long gap goes on from the matrix of the next shorter one. If what is left is still
long, it is halved until the sum is short, and its matrix is squared as often.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ltabayes.data.histories import distinct_rows
from ltabayes.data.limits import MAX_STATES
from ltabayes.exact.compiled import Constant, inlined, inner, kernel
from ltabayes.exact.lanes import LANES, Lanes, exp, lane_of, local, maximum, spread, where
from ltabayes.exact.stages import Job, Stage, stage_of
from ltabayes.spec.blocks.rates import ENTRY, GAP, Rates, X

LONGEST = 2.0
"""λ · gap is halved until it is no more than this."""
NEGLIGIBLE, MOST_TERMS = 1e-13, 24
"""A sum runs on for the longest path's terms, and then till they fall by this: at most so many."""
ENOUGH = np.array(
    [(NEGLIGIBLE * math.factorial(n + 1)) ** (1 / (n + 1)) for n in range(MOST_TERMS)]
)
"""The largest λ · gap for which n more terms are enough."""
INVERSE = 1 / np.arange(1, MOST_TERMS + MAX_STATES + 1)
MOST_HALVINGS = 100
RATES, SQUARES = 0, 1
"""The matrices that a kernel works in. From `SQUARES` on come those of a gap as it doubles."""


class Sets(NamedTuple):
    """Set s has one generator, and the cases ``case[edges[s]:edges[s + 1]]``, by rising gap.

    Attributes
    ----------
    rates, effects : int arrays (set, pair) and (pair, column)
        Positions in `theta`, for each pair of states.
    x : float array (set, column)
    longest : float array (set,)
    gap, entry, beyond : arrays (case,)
        The last is how far the gap exceeds that of the case before it; 0 if it cannot build on it.
    pairs : int array
        Those that some path joins, but for an absorbing state's own.
    """

    edges: np.ndarray
    case: np.ndarray
    rates: np.ndarray
    effects: np.ndarray
    x: np.ndarray
    longest: np.ndarray
    gap: np.ndarray
    entry: np.ndarray
    beyond: np.ndarray
    pairs: np.ndarray


@stage_of.register
def _(block: Rates, job: Job) -> Stage:
    states, gap, x = len(block.allowed), job.data[:, GAP].copy(), job.data[:, X]
    first, kind = distinct_rows(job.group, x)
    rates = block.rates.expand(job.index, "group", "from_state", "to_state")[0, job.group[first]]
    effects = np.broadcast_to(block.by_origin(job.index)[0], (states, states, x.shape[1]))
    edges, entry = np.append(0, np.bincount(kind).cumsum()), job.data[:, ENTRY] > 0
    case, beyond = np.lexsort([gap, entry, kind]), np.zeros_like(gap)
    beyond[case[1:]] = np.diff(gap[case]) * (np.diff(kind[case]) == 0) * ~entry[case[1:]]
    sets = Sets(
        edges,
        case,
        rates.reshape(-1, states**2).copy(),
        effects.reshape(states**2, -1).copy(),
        x[first].copy(),
        np.maximum.reduceat(gap[case], edges[:-1]),
        gap,
        entry,
        beyond,
        np.flatnonzero(block.reachable & (block.allowed.sum(axis=1) > 1)[:, None]),
    )
    powers, sums = job.scratch("powers", 2, states + MOST_TERMS, states**2)
    work = job.scratch("squares", SQUARES + MOST_HALVINGS + 1, states**2)
    weights = job.scratch("weights", states + MOST_TERMS)
    output, counts = (array.reshape(-1, states**2, LANES) for array in (job.output, job.counts))
    theta, _, _, slope, information = job.point
    arguments = Constant(states), Constant(states**2), sets, theta, powers, weights, work, output
    return Stage(_fill(*arguments), _count(*arguments, counts, sums, slope, information))


@inlined
def _multiply(k: int, left: Lanes, right: Lanes, product: Lanes) -> None:
    for a in range(k):
        for b in range(k):
            total = spread(0.0)
            for c in range(k):
                total += left[a * k + c] * right[c * k + b]
            product[a * k + b] = total


@inlined
def _add_back(k: int, slope: Lanes, other: Lanes, on_left: bool, total: Lanes) -> None:
    """Add the slope in a product's factor, given that in the product, and the `other` factor."""
    for a in range(k):
        for b in range(k):
            own = total[a * k + b]
            for c in range(k):
                if on_left:
                    own += slope[a * k + c] * other[b * k + c]
                else:
                    own += other[c * k + a] * slope[c * k + b]
            total[a * k + b] = own


@inlined
def _any(x: Lanes) -> bool:
    total = 0.0
    for lane in range(LANES):
        total += lane_of(x, lane)
    return total != 0


@inner
def _plan(reach: float, k: int) -> tuple[int, int]:
    """How often to halve λ · gap, and how many terms to sum."""
    halvings, terms = 0, 0
    while reach > LONGEST and halvings < MOST_HALVINGS:
        halvings, reach = halvings + 1, reach / 2
    while terms < MOST_TERMS and reach > ENOUGH[terms]:
        terms += 1
    return halvings, terms + k


@inlined
def _stretch(sets: Sets, case: int, fastest: float) -> tuple[bool, float]:
    """Whether a case goes on from the one before it, and the time that is left to cover."""
    goes_on = sets.beyond[case] > 0 and fastest * sets.gap[case] > LONGEST
    return goes_on, sets.beyond[case] if goes_on else sets.gap[case]


@inlined
def _poisson(reach: Any, weights: Lanes) -> Lanes:
    """Fill in weights in proportion to Poisson's, and give the inverse of their sum."""
    weights[0] = weight = total = spread(1.0)
    for n in range(1, len(weights)):
        weight *= reach * INVERSE[n - 1]
        weights[n], total = weight, total + weight
    return 1 / total


@inlined
def _prepare(
    k: int, sets: Sets, s: int, theta: Lanes, powers: Lanes, rates: Lanes
) -> tuple[Lanes, float, int]:
    """Fill in a set's rates and the powers of B. Gives λ, its largest lane, and their number."""
    pace, fastest = spread(1e-300), 0.0
    for a in range(k):
        leaving = spread(0.0)
        for pair in range(a * k, a * k + k):
            log_ratio = spread(0.0)
            for column in range(sets.x.shape[1]):
                log_ratio += sets.x[s, column] * theta[sets.effects[pair, column]]
            rates[pair] = theta[sets.rates[s, pair]]
            rates[pair] *= exp(log_ratio) if _any(log_ratio * log_ratio) else spread(1.0)
            leaving += rates[pair]
            powers[0, pair] = spread(0.0)
        powers[0, a * k + a], powers[2, a], pace = spread(1.0), leaving, maximum(pace, leaving)
    for a in range(k):
        for pair in range(a * k, a * k + k):
            powers[1, pair] = (pace - powers[2, a] if pair == a * k + a else rates[pair]) / pace
    for lane in range(LANES):
        fastest = max(fastest, lane_of(pace, lane))
    terms = _plan(min(fastest * sets.longest[s], LONGEST), k)[1]
    for n in range(2, terms):
        _multiply(k, powers[n - 1], powers[1], powers[n])
    return pace, fastest, terms


@inlined
def _exponential(
    k: int,
    pairs: np.ndarray,
    weights: Lanes,
    scale: Lanes,
    halvings: int,
    powers: Lanes,
    squares: Lanes,
) -> None:
    """Leave the matrix of the halved gap in ``squares[0]``, and that of its doubles after it."""
    for pair in range(k * k):
        squares[0, pair] = powers[0, pair]
    for pair in pairs:
        total = powers[0, pair]
        for n in range(1, len(weights)):
            total += weights[n] * powers[n, pair]
        squares[0, pair] = total * scale
    for step in range(1, halvings + 1):
        _multiply(k, squares[step - 1], squares[step - 1], squares[step])
        for a in range(k):  # or the rounding of a row's sum would double each time
            whole = spread(0.0)
            for pair in range(a * k, a * k + k):
                whole += squares[step, pair]
            for pair in range(a * k, a * k + k):
                squares[step, pair] /= whole


@kernel
def _fill(
    k: int,
    size: int,
    sets: Sets,
    theta: Lanes,
    powers: Lanes,
    weights: Lanes,
    work: Lanes,
    matrices: Lanes,
) -> None:
    squares = work[SQUARES:]
    for s in range(len(sets.x)):
        pace, fastest, _ = _prepare(k, sets, s, theta, powers, work[RATES])
        for at in range(sets.edges[s], sets.edges[s + 1]):
            case = sets.case[at]
            goes_on, time = _stretch(sets, case, fastest)
            halvings, terms = _plan(fastest * time, k)
            scale = _poisson(pace * (time / 2.0**halvings), weights[:terms])
            _exponential(k, sets.pairs, weights[:terms], scale, halvings, powers, squares)
            for pair in range(size):
                matrices[case, pair] = squares[halvings, pair]
            if goes_on or sets.entry[case]:
                last = matrices[sets.case[at - 1]] if goes_on else work[RATES]
                _multiply(k, squares[halvings], last, matrices[case])


@kernel
def _count(
    k: int,
    size: int,
    sets: Sets,
    theta: Lanes,
    powers: Lanes,
    weights: Lanes,
    work: Lanes,
    matrices: Lanes,
    counts: Lanes,
    sums: Lanes,
    slope: Lanes,
    information: Lanes,
) -> None:
    """`_fill` backwards. ``sums[n]`` gathers the slope in Bⁿ, and ``sums[0]`` that in the rates.

    The slope in a rate's logarithm comes out as the expected moves less the rate times the expected
    time at risk, which is its information.
    """
    rates, squares = work[RATES], work[SQUARES:]
    own, spare, carried = local(work, size), local(work, size), local(work, size)
    for s in range(len(sets.x)):
        pace, fastest, most = _prepare(k, sets, s, theta, powers, rates)
        for n in range(max(most, 2)):
            for pair in range(size):
                sums[n, pair] = spread(0.0)
        for pair in range(size):
            carried[pair] = spread(0.0)
        for at in range(sets.edges[s + 1] - 1, sets.edges[s] - 1, -1):
            case = sets.case[at]
            goes_on, time = _stretch(sets, case, fastest)
            halvings, terms = _plan(fastest * time, k)
            scale = _poisson(pace * (time / 2.0**halvings), weights[:terms])
            for pair in range(size):
                people, own[pair], carried[pair] = counts[case, pair], carried[pair], spread(0.0)
                if _any(people):
                    own[pair] += people / where(people > 0, matrices[case, pair], 1)
            products = halvings + (goes_on or sets.entry[case])
            if products:
                _exponential(k, sets.pairs, weights[:terms], scale, halvings, powers, squares)
            for step in range(products - 1, -1, -1):
                last, its_slope = squares[step], own
                if step == halvings:
                    last = matrices[sets.case[at - 1]] if goes_on else rates
                    its_slope = carried if goes_on else sums[0]
                for pair in range(size):
                    spare[pair], own[pair] = own[pair], spread(0.0)
                _add_back(k, spare, last, True, own)
                _add_back(k, spare, squares[step], False, its_slope)
            for pair in sets.pairs:
                scaled = own[pair] * scale
                for n in range(1, terms if _any(scaled) else 0):
                    sums[n, pair] += weights[n] * scaled
        for n in range(most - 1, 1, -1):
            _add_back(k, sums[n], powers[1], True, sums[n - 1])
            _add_back(k, sums[n], powers[n - 1], False, sums[1])
        for pair in range(size):
            at_risk = rates[pair] * sums[1, pair // k * (k + 1)] / pace
            excess = rates[pair] * (sums[1, pair] / pace + sums[0, pair]) - at_risk
            slope[sets.rates[s, pair]] += excess
            information[sets.rates[s, pair]] += at_risk
            for column in range(sets.x.shape[1]):
                x, effect = sets.x[s, column], sets.effects[pair, column]
                slope[effect] += x * excess
                information[effect] += x * x * at_risk
