"""Log-likelihoods from a forward pass, which puts back what that divided out.

A history's likelihood is the product of what its messages meet in, the divisors on its way, and
its emissions' peaks.
"""

import math
from typing import NamedTuple

import numpy as np

from ltabayes.exact.compiled import kernel
from ltabayes.exact.lanes import Lanes, frexp, log, spread
from ltabayes.exact.tree import Middles, Tree

LONGEST_RUN = 1_000
"""A product of this many numbers under 2 cannot overflow."""


class Powers(NamedTuple):
    """The factors ``order[edges[r]:edges[r + 1]]`` each apply to ``people[r]`` people."""

    order: np.ndarray
    edges: np.ndarray
    people: np.ndarray


def powers_of(people: np.ndarray) -> Powers:
    """Gather the factors that apply to equally many people."""
    order = people.argsort(kind="stable")
    is_first = np.diff(people[order], prepend=-1) != 0
    is_first[::LONGEST_RUN] = True
    edges = np.append(np.flatnonzero(is_first), len(order))
    return Powers(order.astype(np.uint32), edges, people[order[is_first]])


@kernel
def of_everybody(
    factors: Lanes, powers: Powers, peak: Lanes, answered: np.ndarray, value: Lanes
) -> None:
    """Σ people · log(factor) + Σ answered · peak, with one logarithm for each run of factors."""
    total = spread(0.0)
    for case in range(len(peak)):
        total += answered[case] * peak[case]
    for run in range(len(powers.people)):
        product, twos = spread(1.0), spread(0.0)
        for at in range(powers.edges[run], powers.edges[run + 1]):
            mantissa, exponent = frexp(factors[powers.order[at]])
            product, twos = product * mantissa, twos + exponent
        total += powers.people[run] * (log(product) + twos * math.log(2))
    value[0] = total


@kernel
def sum_divisors(
    tree: Tree, components: int, variants: int, peak: Lanes, divisor: Lanes, offset: Lanes
) -> None:
    """The logarithm of all that was divided out on the way to each of one component's nodes."""
    for node in range(0, len(offset), components):
        offset[node] = spread(0.0)
        if node >= tree.n_roots:
            case = tree.symbol[node] // np.uint32(variants)  # which is quicker without a sign
            offset[node] = offset[tree.parent[node]] + peak[case]
        if tree.rescaled[node]:
            offset[node] += log(divisor[tree.rescaled[node]])


@kernel
def of_each(
    likelihood: Lanes,
    middles: Middles,
    variants: int,
    peak: Lanes,
    early_offset: Lanes,
    late_offset: Lanes,
    log_likelihood: Lanes,
) -> None:
    """The log-likelihood of one person with each history."""
    for history in range(len(likelihood)):
        offset = early_offset[middles.early[history, 0]] + late_offset[middles.late[history, 0]]
        offset += peak[middles.symbol[history, 0] // np.uint32(variants)]
        log_likelihood[history] = log(likelihood[history]) + offset
